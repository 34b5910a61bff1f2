"""Finds the partitions whose colour in Dagster disagrees with the store.

The rule: a finished document is green, a failed one is red, and no other partition is red. A run over a partition
restores it, because a run reports every key of its range.
"""

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store import consistency
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.tasks import TaskKind

# What a partition may show, by the state of its task. Work that is still owed gets a run in any case.
EXPECTED = {"done": "MATERIALIZED", "failed": "FAILED"}


def drifted_keys(instance: dg.DagsterInstance, store: Store, names: Names, kind: TaskKind) -> list[str]:
    """Return the keys to run again, such as those of a cancelled run, a replaced file or another instance's runs."""
    with store.transaction() as db:
        states = consistency.task_states(db, kind)
    keys = list(dict.fromkeys([*instance.get_dynamic_partitions(names.partitions_name), *states]))
    statuses = instance.get_status_by_partition(names.key(STAGES.of_kind(kind)[-1].name), keys, names.partitions) or {}
    shown = {key: status.name for key, status in statuses.items() if status}
    return [key for key in keys if _has_drifted(shown.get(key), states.get(key))]


def _has_drifted(shown: str | None, state: str | None) -> bool:
    if state is None:  # the version was replaced or deleted, or this kind of run does not apply to it
        return shown == "FAILED"
    return state in EXPECTED and shown not in (EXPECTED[state], "IN_PROGRESS")
