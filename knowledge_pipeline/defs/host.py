"""Hooks that only the pipeline's own instance implements. On any other instance these defaults apply."""

from collections.abc import Callable, Sequence
from datetime import datetime

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.store.database import Store

Outcome = dg.SensorResult | dg.RunRequest | dg.SkipReason | None  # None if a sensor has nothing to do


class Host:
    def tick(
        self, context: dg.SensorEvaluationContext, store: Store, poll: Callable[[], Outcome], interval: float, *on: str
    ) -> Outcome:
        """Evaluate a sensor. A host may poll again every `interval` seconds, and when a channel in `on` is notified."""
        return poll()

    def count_slots(self, store: Store, kind: str) -> int:
        """Return how many runs of this kind can execute at a time."""
        return store.settings.concurrent_runs

    def end_lost_runs(self, store: Store) -> None:
        """Fail the runs that never reached a worker."""

    def drop_events(self, names: Names, keys: Sequence[str]) -> None:
        """Remove the events of partitions that were retired."""

    def trim_history(self, names: Names, before: datetime) -> int:
        """Remove old events and runs, and return how many runs."""
        return 0


def host_of(instance: dg.DagsterInstance) -> Host:
    return instance if isinstance(instance, Host) else Host()
