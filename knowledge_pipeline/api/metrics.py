"""The readiness probe, and metrics in Prometheus's format."""

from prometheus_client import CollectorRegistry, Gauge, Histogram, generate_latest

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


def exposition(store: Store) -> bytes:
    registry = CollectorRegistry()
    with store.transaction() as db:
        found = workloads(db)
    for name, field, description in GAUGES:
        gauge = Gauge(name, description, ["kind"], registry=registry)
        for workload in found:
            gauge.labels(workload.kind).set(getattr(workload, field))
    registry.register(SEARCH_SECONDS)
    return generate_latest(registry)


def is_ready(store: Store) -> bool:
    try:
        with store.transaction():
            return True
    except IngestError:
        return False
