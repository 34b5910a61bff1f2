"""The sensor that retires the keys of settled documents, once there are more documents than `max_partitions`."""

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime import pruning
from knowledge_pipeline.defs.runtime.long_ticks import Outcome, until_news
from knowledge_pipeline.defs.runtime.session import session_of
from knowledge_pipeline.store.database import Store

INTERVAL_SECONDS = 10
TICK_SECONDS = 25  # of the 60 that Dagster gives a tick
UNFINISHED = "unfinished"  # the cursor, after a tick that ran out of time


def definitions(names: Names) -> dg.Definitions:
    @dg.sensor(
        name=names.of(pruning.SENSOR),
        required_resource_keys={names.session},
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def partitions_sensor(context: dg.SensorEvaluationContext) -> Outcome:
        """Retire the partitions of settled documents, if there are more documents than KP_MAX_PARTITIONS."""
        store, idle = session_of(context, names).store, "No partition is due to be retired."
        return until_news(context, store, lambda: _look(context, store, names), INTERVAL_SECONDS, idle)

    return dg.Definitions(sensors=[partitions_sensor])


def _look(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome | None:
    if context.cursor != UNFINISHED and not pruning.is_due(context.instance, store, names):
        return None
    removed, left = pruning.prune(context.instance, store, names, TICK_SECONDS)
    context.update_cursor(UNFINISHED if left else "")
    waits = "The oldest partitions are still needed by a run, a backfill or a sensor that follows the assets."
    return dg.SkipReason(f"Retired {removed:,} partitions." if removed else waits)
