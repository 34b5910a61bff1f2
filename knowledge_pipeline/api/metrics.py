"""What a monitor asks: whether the store answers, and figures in Prometheus's format."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue.workload import workloads

# Each gauge, the field of a workload that it shows, and its description.
GAUGES = (
    ("kp_backlog_documents", "backlog", "Documents that wait or are under way"),
    ("kp_backlog_oldest_seconds", "oldest_seconds", "How long the oldest of them has waited"),
    ("kp_failed_documents", "failed", "Documents that have failed"),
    ("kp_finished_documents_per_second", "finished_per_second", "Documents finished, over the last five minutes"),
)
SEARCH_SECONDS = Histogram("kp_search_seconds", "Time that this process took to answer a search", registry=None)


class _Workloads(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._store.transaction() as db:
            found = workloads(db)
        for name, field, description in GAUGES:
            gauge = GaugeMetricFamily(name, description, labels=["kind"])
            for workload in found:
                gauge.add_metric([workload.kind], getattr(workload, field))
            yield gauge


def exposition(store: Store) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Workloads(store))
    registry.register(SEARCH_SECONDS)
    return generate_latest(registry)


def is_ready(store: Store) -> bool:
    try:
        with store.transaction():
            return True
    except IngestError:
        return False
