"""Plans a change of a library's settings, lists past ones, and accepts or rolls back the latest."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from knowledge_pipeline.api.libraries import check_storable
from knowledge_pipeline.api.tokens import OPERATOR, Grant
from knowledge_pipeline.ingest.libraries import shown_changes
from knowledge_pipeline.ingest.queue.progress import OnProgress, ignore_progress
from knowledge_pipeline.rollout import decisions
from knowledge_pipeline.rollout.decisions import accept
from knowledge_pipeline.rollout.gate import review
from knowledge_pipeline.rollout.plan import Plan, plan_of
from knowledge_pipeline.rollout.watch import watch
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.upkeep import changes
from knowledge_pipeline.store.upkeep.changes import Alarm, ChangeRow, Comparison

__all__ = ["Plan", "accept"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangeInfo:
    """`changes` has `{"from": ..., "to": ...}` for each setting. `scores` compares before and after."""

    id: int
    time: datetime
    changes: dict[str, dict[str, Any]]
    state: str
    is_rollback: bool
    is_undone: bool
    scores: dict[str, Comparison]


def plan(
    store: Store,
    library: str,
    settings: Mapping[str, object],
    grant: Grant = OPERATOR,
    is_scored: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Plan:
    """With no settings, plan the backfill that is due now. Scores are the operator's: they cover every document."""
    check_storable(settings)
    groups = grant.groups_in(library)
    return plan_of(store, library, settings, groups, is_scored and groups is None, on_progress)


def history(store: Store, library: str) -> list[ChangeInfo]:
    """Return the changes, oldest first."""
    with store.snapshot() as db:
        return list(map(_info, reversed(changes.history(db, libraries.get(db, library).id))))


def roll_back(store: Store, library: str) -> ChangeInfo:
    """Undo a change of settings, and return it. A backfill then brings the earlier chunks back."""
    return _info(decisions.roll_back(store, library))


def alarms(store: Store, library: str) -> list[Alarm]:
    with store.transaction() as db:
        return changes.alarms(db, libraries.get(db, library).id)


def recheck_alarms(store: Store, library: str, before: list[Alarm], did_work: bool) -> None:
    """After a backfill, test whether the alarms from `before` it still apply, and show the outcome in Dagster."""
    kinds = {alarm.kind for alarm in before}
    review(store, library, again="change" in kinds)
    if did_work and kinds & {"fall", "drift"}:
        watch(store, library)
    if before or alarms(store, library):
        show_in_dagster(store)


def show_in_dagster(store: Store) -> None:
    """Bring the checks up to date now, since no sensor may be running."""
    from knowledge_pipeline.hosting.commands import report_checks

    report_checks(store)


def _info(row: ChangeRow) -> ChangeInfo:
    return ChangeInfo(
        id=row.id,
        time=row.made_at,
        changes=shown_changes(row.before, row.after),
        state=row.state,
        is_rollback=row.is_rollback,
        is_undone=row.is_undone,
        scores=row.comparisons,
    )
