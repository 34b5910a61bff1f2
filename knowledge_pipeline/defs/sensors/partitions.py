"""The sensor that retires the keys of finished documents, once there are more documents than `max_partitions`."""

import dagster as dg

from knowledge_pipeline.defs import pruning
from knowledge_pipeline.defs.host import Outcome
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.sensors import define
from knowledge_pipeline.store.database import Store

INTERVAL_SECONDS = 10
TICK_SECONDS = 25  # Dagster gives a tick 60
UNFINISHED = "unfinished"  # the cursor, after a tick that ran out of time


def definitions(names: Names) -> dg.Definitions:
    return define(partitions_sensor, names, INTERVAL_SECONDS, "No partition is due to be retired.")


def partitions_sensor(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome:
    """Retire the partitions of finished documents, if there are more documents than KP_MAX_PARTITIONS."""
    if context.cursor != UNFINISHED and not pruning.is_due(context.instance, store, names):
        return None
    removed, left = pruning.prune(context.instance, store, names, TICK_SECONDS)
    context.update_cursor(UNFINISHED if left else "")
    waits = "The oldest partitions are still needed by a run, a backfill or a sensor that follows the assets."
    return dg.SkipReason(f"Retired {removed:,} partitions." if removed else waits)
