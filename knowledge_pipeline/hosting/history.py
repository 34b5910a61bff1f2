"""Removes old events and runs from our own instance's tables, since Dagster has no retention for them.

Only the pipeline's own per-document assets and its own jobs are touched.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import dagster as dg
import sqlalchemy as sa

from knowledge_pipeline.defs import checks
from knowledge_pipeline.defs.assets.documents import asset_keys
from knowledge_pipeline.defs.internals import Type, run_events
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runs import FINISHED, is_ours
from knowledge_pipeline.hosting.internals import CHECK_RESULTS, EVENT_TAGS, EVENTS, PARTITION_KEYS

MADE_OR_PLANNED = (Type.ASSET_MATERIALIZATION, Type.ASSET_MATERIALIZATION_PLANNED)
ASSET_EVENTS = (*MADE_OR_PLANNED, Type.ASSET_FAILED_TO_MATERIALIZE, Type.ASSET_OBSERVATION)
ROWS_AT_ONCE, RUNS_AT_ONCE = 10_000, 200


def drop_events(instance: Any, names: Names, keys: Sequence[str]) -> None:
    """Remove all events of these former partitions. Dagster reads every event of an asset whenever a key is added."""
    with instance.event_log_storage.index_connection() as db:
        _delete_events(db, sa.select(EVENTS.c.id).where(_of_our_assets(names), EVENTS.c.partition.in_(keys)))
        db.execute(CHECK_RESULTS.delete().where(_of_our_checks(names), CHECK_RESULTS.c.partition.in_(keys)))


def trim(instance: Any, names: Names, before: datetime) -> int:
    """Remove what is older than `before`, except each partition's latest state and its runs. Return how many runs."""
    with instance.event_log_storage.index_connection() as db:
        _delete_events(db, _outdated(_of_our_assets(names), EVENTS.c.timestamp, "dagster_event_type", names, before))
        results = _outdated(_of_our_checks(names), CHECK_RESULTS.c.create_timestamp, "check_name", names, before)
        db.execute(CHECK_RESULTS.delete().where(CHECK_RESULTS.c.id.in_(results)))
        with_results = set(db.scalars(sa.select(CHECK_RESULTS.c.run_id).distinct()))
    old = (run_id for run_id in _old_runs(instance, names, before) if run_id not in with_results)
    unneeded = [run_id for run_id in old if not run_events(instance, run_id, *ASSET_EVENTS, last=1)]
    for run_id in unneeded:
        instance.delete_run(run_id)
    return len(unneeded)


def _of_our_assets(names: Names) -> sa.ColumnElement[bool]:
    assets = sorted(key.to_string() for key in asset_keys(names))
    return sa.and_(
        EVENTS.c.asset_key.in_(assets), EVENTS.c.dagster_event_type.in_([each.value for each in ASSET_EVENTS])
    )


def _of_our_checks(names: Names) -> sa.ColumnElement[bool]:
    ours = [(spec.asset_key.to_string(), spec.name) for spec in checks.specs(names)]
    return sa.tuple_(CHECK_RESULTS.c.asset_key, CHECK_RESULTS.c.check_name).in_(ours)


def _outdated(
    ours: sa.ColumnElement[bool], time: sa.ColumnElement[datetime], kind: str, names: Names, before: datetime
) -> sa.Select[tuple[int]]:
    """Select the old rows that a later one of their asset, kind and partition has replaced, or whose key is gone."""
    row = time.table.c
    place = sa.func.row_number().over(partition_by=[row.asset_key, row[kind], row.partition], order_by=row.id.desc())
    rows = sa.select(row.id, row.partition, time.label("time"), place.label("place")).where(ours).subquery()
    is_key = sa.and_(
        PARTITION_KEYS.c.partitions_def_name == names.partitions_name, PARTITION_KEYS.c.partition == rows.c.partition
    )
    is_gone = sa.and_(rows.c.partition.is_not(None), PARTITION_KEYS.c.id.is_(None))
    is_old = rows.c.time < before.astimezone(UTC).replace(tzinfo=None)
    return sa.select(rows.c.id).outerjoin(PARTITION_KEYS, is_key).where(is_old, sa.or_(rows.c.place > 1, is_gone))


def _delete_events(db: sa.Connection, chosen: sa.Select[tuple[int]]) -> None:
    ids = db.scalars(chosen).all()
    for start in range(0, len(ids), ROWS_AT_ONCE):
        some = ids[start : start + ROWS_AT_ONCE]
        db.execute(EVENT_TAGS.delete().where(EVENT_TAGS.c.event_id.in_(some)))
        db.execute(EVENTS.delete().where(EVENTS.c.id.in_(some)))


def _old_runs(instance: dg.DagsterInstance, names: Names, before: datetime) -> list[str]:
    old, found, cursor = dg.RunsFilter(statuses=list(FINISHED), updated_before=before), [], None
    while runs := instance.get_runs(old, cursor, RUNS_AT_ONCE):
        found += [run.run_id for run in runs if is_ours(run, names)]
        cursor = runs[-1].run_id
    return found
