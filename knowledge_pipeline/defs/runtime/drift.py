"""Finds the partitions on which Dagster disagrees with the store.

The rule: a finished document is green with its latest data version, a failed one is red, and nothing else is red.
A run over a partition restores it, because a run reports every key of its range. Behind the horizon, a finished
document need not be green.
"""

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime.events import DATA_VERSION
from knowledge_pipeline.defs.runtime.horizon import horizon_of
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store import activity, consistency
from knowledge_pipeline.store.activity import START
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.tasks import TaskKind


def drifted_keys(instance: dg.DagsterInstance, store: Store, names: Names, kind: TaskKind) -> list[str]:
    """Return the keys to run again, such as those of a cancelled run, a replaced file or another instance's runs."""
    stage, horizon = STAGES.of_kind(kind)[-1].name, horizon_of(instance, store, names)
    known = instance.get_dynamic_partitions(names.partitions_name)
    with store.snapshot() as db:
        ended = activity.ended_after(db, horizon or START, store.settings.wave_size if horizon else None)
        keys = list(dict.fromkeys([*known, *(key for key, _ in ended), *activity.failed_keys(db)]))
        stored = consistency.task_states(db, keys, kind, stage, horizon or START)
    if not keys:
        return []
    asset, made = names.key(stage), dg.DagsterEventType.ASSET_MATERIALIZATION
    statuses = instance.get_status_by_partition(asset, keys, names.partitions) or {}
    tags = instance.event_log_storage.get_latest_tags_by_partition(asset, made, [DATA_VERSION])

    def has_drifted(key: str) -> bool:
        shown = status.name if (status := statuses.get(key)) else "MISSING"
        state, version = stored.get(key, (None, None))
        if state == "owed" or shown == "IN_PROGRESS":  # a run will report it anyway
            return False
        if state == "done":
            return shown != "MATERIALIZED" or version not in (None, tags.get(key, {}).get(DATA_VERSION))
        return (shown == "FAILED") != (state == "failed")

    return list(filter(has_drifted, keys))
