"""Finds the partitions on which Dagster disagrees with the store.

The rule: a finished document is green with its latest data version, a failed one is red, and nothing else is red.
A run over a partition restores it, because a run reports every key of its range. A finished document that is
older than the watermark need not be green.
"""

from datetime import UTC, datetime

import dagster as dg

from knowledge_pipeline.defs.events import DATA_VERSION
from knowledge_pipeline.defs.internals import latest_tags
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import watermark_of
from knowledge_pipeline.defs.runs import Status, find_runs
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue import activity
from knowledge_pipeline.store.queue.activity import START
from knowledge_pipeline.store.queue.tasks import TaskKind
from knowledge_pipeline.store.upkeep import consistency


def drifted_keys(
    instance: dg.DagsterInstance, store: Store, names: Names, kind: TaskKind, since: float | None = None
) -> list[str]:
    """Return the keys to run again, such as those of a cancelled run, a replaced file or another instance's runs.

    The kind's last asset is always compared. After the time `since`, so is any asset that failed in a run without it.
    """
    stage, watermark = STAGES.of_kind(kind)[-1].name, watermark_of(instance, store, names)
    known = instance.get_dynamic_partitions(names.partitions_name)
    with store.snapshot() as db:
        ended = activity.ended_after(db, watermark or START, store.settings.wave_size if watermark else None)
        keys = list(dict.fromkeys([*known, *(key for key, _ in ended), *activity.failed_keys(db)]))
        stored = consistency.task_states(db, keys, kind, stage, watermark or START)
    if not keys:
        return []

    def statuses_of(asset: dg.AssetKey) -> dict[str, str]:
        statuses = instance.get_status_by_partition(asset, keys, names.partitions) or {}
        return {key: status.name for key, status in statuses.items() if status}

    statuses, versions = statuses_of(names.key(stage)), latest_tags(instance, names.key(stage), DATA_VERSION)
    others = () if since is None else _failed_alone(instance, names, kind, since)
    red_elsewhere = {key for asset in others for key, status in statuses_of(asset).items() if status == "FAILED"}

    def has_drifted(key: str) -> bool:
        shown = statuses.get(key)
        state, version = stored.get(key, (None, None))
        if state == "owed" or shown == "IN_PROGRESS":  # a run will report it anyway
            return False
        if key in red_elsewhere and state != "failed":
            return True
        if state == "done":
            return shown != "MATERIALIZED" or version not in (None, versions.get(key))
        return (shown == "FAILED") != (state == "failed")

    return list(filter(has_drifted, keys))


def _failed_alone(instance: dg.DagsterInstance, names: Names, kind: TaskKind, since: float) -> set[dg.AssetKey]:
    """Reading an asset's statuses reads all of its events, so only the assets that can be red alone are compared."""
    *others, last = (names.key(stage.name) for stage in STAGES.of_kind(kind))
    failed = find_runs(instance, statuses=[Status.FAILURE], updated_after=datetime.fromtimestamp(since, UTC))
    selections = (run.asset_selection or frozenset() for run in failed)
    return {asset for selection in selections if last not in selection for asset in others if asset in selection}
