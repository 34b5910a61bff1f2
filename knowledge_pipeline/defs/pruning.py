"""Removes partition keys: those of replaced and deleted versions and, past `max_partitions`, of finished documents.

A key stays while a run or a project's sensor needs it, since its removal would break a range or skip an asset.
"""

import json
import math
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any

import dagster as dg

from knowledge_pipeline.defs.drift import drifted_keys
from knowledge_pipeline.defs.host import host_of
from knowledge_pipeline.defs.internals import InstigatorState, has_unfinished_backfill, latest_ticks, running_sensors
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import keys_of, most_keys, raise_watermark, watermark_of
from knowledge_pipeline.defs.runs import FINISHED, active_runs, find_runs
from knowledge_pipeline.ingest.versions.staleness import wanted_recipes
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue import activity
from knowledge_pipeline.store.queue.activity import START, Mark
from knowledge_pipeline.store.queue.leases import advisory_lock

SENSOR = "partitions_sensor"
CHECKS_SENSOR = "checks_sensor"
ASSET_SENSOR_TYPES = ("AUTO_MATERIALIZE", "AUTOMATION", "ASSET", "MULTI_ASSET")
GONE_SECONDS = 3_600  # a sensor that is this late for its tick was removed from its project
TICKS_READ = 5
KEYS_AT_ONCE = 500  # an upload waits while a batch is removed


def is_due(instance: dg.DagsterInstance, store: Store, names: Names) -> bool:
    """Tell whether a whole wave of documents has finished, or the keys leave no room for another."""
    if (watermark := watermark_of(instance, store, names)) is None:
        return False
    with store.transaction() as db:
        has_settled = bool(activity.ended_after(db, watermark, 1, offset=2 * store.settings.wave_size - 1))
    return has_settled or not has_room(instance, store, names)


def has_room(instance: dg.DagsterInstance, store: Store, names: Names) -> bool:
    most = most_keys(instance, store, names)
    keys = instance.get_dynamic_partitions(names.partitions_name)
    return most is None or len(keys) + store.settings.wave_size <= most


def prune(instance: dg.DagsterInstance, store: Store, names: Names, seconds: float = math.inf) -> tuple[int, int]:
    """Remove the keys that no document or run needs. Return how many went, and how many are left for lack of time."""
    keys = instance.get_dynamic_partitions(names.partitions_name)
    needed = needed_keys(instance, names, keys)
    if watermark := watermark_of(instance, store, names):
        watermark = _raised(instance, store, names, watermark, set(keys) - needed)
    live, kept = _live_and_kept(store, keys, watermark)
    spare = [key for key in keys if key not in kept and key not in needed]
    removed, deadline = 0, time.monotonic() + seconds
    for start in range(0, len(spare), KEYS_AT_ONCE):
        if time.monotonic() > deadline:
            return removed, len(spare) - start
        with store.transaction() as db:
            advisory_lock(db, "partitions")
            needed = needed_keys(instance, names, keys)
            some = [key for key in spare[start : start + KEYS_AT_ONCE] if key not in needed]
            for key in some:
                instance.delete_dynamic_partition(names.partitions_name, key)
            host_of(instance).drop_events(names, [key for key in some if key in live])
        removed += len(some)
    return removed, 0


def _raised(instance: dg.DagsterInstance, store: Store, names: Names, watermark: Mark, free: set[str]) -> Mark:
    """Raise the watermark past the documents that Dagster shows correctly and no run needs. The last wave stays."""
    wave = store.settings.wave_size
    with store.transaction() as db:
        ended = activity.ended_after(db, watermark, store.settings.max_partitions + wave)[:-wave]
    if ended and ended[0][0] in free:
        shown = free - set(drifted_keys(instance, store, names, "text"))
        if passed := list(takewhile(lambda each: each[0] in shown, ended)):
            raise_watermark(instance, store, names, watermark := passed[-1][1])
    return watermark


def _live_and_kept(store: Store, keys: Sequence[str], watermark: Mark | None) -> tuple[set[str], set[str]]:
    """Documents that await work keep at most half of the keys, or no wave would have room to start."""
    with store.snapshot() as db:
        live = activity.describe(db, keys, wanted_recipes(db, store.settings), watermark or START)
    awaiting = sorted(
        (each for each in live if each.is_owed or each.is_stale), key=lambda each: (not each.is_held, not each.is_owed)
    )
    kept = [each for each in live if watermark is None or each.has_failed or each.is_recent]
    kept += awaiting[: store.settings.max_partitions // 2]
    return {each.partition_key for each in live}, {each.partition_key for each in kept}


def needed_keys(instance: dg.DagsterInstance, names: Names, order: Sequence[str]) -> set[str]:
    """Return the keys of the runs that are active, or that a downstream sensor has not seen yet.

    A backfill aborts if one of its keys is removed, and does not tell which they are, so it needs them all.
    """
    seen_until = min([*_sensor_positions(instance, names), time.time()])  # before the runs, or new ones could be missed
    if has_unfinished_backfill(instance):
        return set(order)
    since = datetime.fromtimestamp(seen_until, UTC)
    return keys_of(active_runs(instance) + find_runs(instance, statuses=list(FINISHED), updated_after=since), order)


def followers(instance: dg.DagsterInstance, names: Names) -> Iterator[tuple[InstigatorState, int, dict[str, int]]]:
    """Yield each sensor that has ever followed the assets here, even one whose daemon is down now.

    With it come its interval and, for `checks_sensor`, the cursor of each check.
    """
    for state in running_sensors(instance):
        data: Any = state.sensor_instigator_data
        cursors = json.loads(data.cursor or "{}") if state.instigator_name == names.of(CHECKS_SENSOR) else {}
        if cursors or (data.sensor_type and data.sensor_type.name in ASSET_SENSOR_TYPES):
            yield state, data.min_interval or 0, cursors


def _sensor_positions(instance: dg.DagsterInstance, names: Names) -> Iterator[float]:
    """Yield, for each downstream sensor, the time up to which it has requested its runs."""
    for state, interval, cursors in followers(instance, names):
        ticks = latest_ticks(instance, state, TICKS_READ)
        if ticks and ticks[0].timestamp < time.time() - interval - GONE_SECONDS:
            continue
        yield next((tick.timestamp for tick in ticks if tick.status.name in ("SUCCESS", "SKIPPED")), 0)
        for check, storage_id in cursors.items():  # `checks_sensor` takes only a few documents in a tick
            asset = dg.AssetCheckKey.from_user_string(check).asset_key
            later = dg.AssetRecordsFilter(asset, after_storage_id=storage_id)
            yield from (each.timestamp for each in instance.fetch_materializations(later, 1, ascending=True).records)
