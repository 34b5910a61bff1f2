"""Finds the keys that runs or a project's sensors still need. Removing one would break a range, or skip an asset."""

import json
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import dagster as dg

from knowledge_pipeline.defs.internals import InstigatorState
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import keys_of
from knowledge_pipeline.defs.runtime.runs import FINISHED, active_runs

CHECKS_SENSOR = "checks_sensor"
FOLLOWING = ("AUTO_MATERIALIZE", "AUTOMATION", "ASSET", "MULTI_ASSET")  # the kinds of sensor that watch assets
UNFINISHED_BACKFILL = ("REQUESTED", "CANCELING", "FAILING")
GONE_SECONDS = 3_600  # a sensor that is this late for its tick was removed from its project
TICKS_IN_SIGHT = 5


def needed_keys(instance: dg.DagsterInstance, names: Names, order: Sequence[str]) -> set[str]:
    """Return the keys of the runs that are active, or that ended after a following sensor last looked.

    A backfill aborts if one of its keys is removed, and does not tell which they are, so it needs them all.
    """
    seen_until = min([*_looks(instance, names), time.time()])  # first, as a tick requests its runs before it ends
    if any(backfill.status.name in UNFINISHED_BACKFILL for backfill in instance.get_backfills()):
        return set(order)
    active = active_runs(instance)
    unseen = dg.RunsFilter(statuses=list(FINISHED), updated_after=datetime.fromtimestamp(seen_until, UTC))
    return keys_of([*active, *instance.get_runs(unseen)], order)


def has_sensors(instance: dg.DagsterInstance, names: Names) -> bool:
    """Tell whether a sensor has ever followed the assets here, even one whose daemon is down now."""
    return any(_follows(state, names) for state in instance.all_instigator_state())


def _follows(state: InstigatorState, names: Names) -> bool:
    data = state.sensor_instigator_data
    if not data or not state.is_running:
        return False
    if state.instigator_name == names.of(CHECKS_SENSOR):
        return bool(json.loads(data.cursor or "{}"))
    return bool(data.sensor_type and data.sensor_type.name in FOLLOWING)


def _looks(instance: dg.DagsterInstance, names: Names) -> Iterator[float]:
    """Yield the times up to which the following sensors have requested their runs."""
    for state in instance.all_instigator_state():
        if not (data := state.sensor_instigator_data) or not _follows(state, names):
            continue
        ticks = instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=TICKS_IN_SIGHT)
        if ticks and ticks[0].timestamp < time.time() - (data.min_interval or 0) - GONE_SECONDS:
            continue
        yield next((tick.timestamp for tick in ticks if tick.status.name in ("SUCCESS", "SKIPPED")), 0)
        if state.instigator_name == names.of(CHECKS_SENSOR):  # it takes only a few documents in a tick
            for check, storage_id in json.loads(data.cursor or "{}").items():
                later = dg.AssetRecordsFilter(
                    dg.AssetCheckKey.from_user_string(check).asset_key, after_storage_id=storage_id
                )
                yield from (
                    each.timestamp for each in instance.fetch_materializations(later, 1, ascending=True).records
                )
