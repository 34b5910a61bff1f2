"""Removes partition keys: those of replaced and deleted versions and, past `max_partitions`, of settled documents."""

import math
import time
from collections.abc import Sequence
from itertools import takewhile

import dagster as dg

from knowledge_pipeline.defs.history import drop_events
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime.drift import drifted_keys
from knowledge_pipeline.defs.runtime.followers import needed_keys
from knowledge_pipeline.defs.runtime.horizon import advance, horizon_of, most_keys
from knowledge_pipeline.ingest.versions.staleness import wanted_recipes
from knowledge_pipeline.store import activity
from knowledge_pipeline.store.activity import START, Mark
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.leases import take_turn

SENSOR = "partitions_sensor"
KEYS_AT_ONCE = 500  # an upload waits for as long as they take


def is_due(instance: dg.DagsterInstance, store: Store, names: Names) -> bool:
    """Tell whether a whole wave of documents has settled, or the keys leave no room for another."""
    if (horizon := horizon_of(instance, store, names)) is None:
        return False
    with store.transaction() as db:
        has_settled = bool(activity.ended_after(db, horizon, 1, offset=2 * store.settings.wave_size - 1))
    return has_settled or not has_room(instance, store, names)


def has_room(instance: dg.DagsterInstance, store: Store, names: Names) -> bool:
    most = most_keys(instance, store, names)
    return (
        most is None or len(instance.get_dynamic_partitions(names.partitions_name)) + store.settings.wave_size <= most
    )


def prune(instance: dg.DagsterInstance, store: Store, names: Names, seconds: float = math.inf) -> tuple[int, int]:
    """Remove the keys that no document or run needs. Return how many went, and how many are left for lack of time."""
    keys = instance.get_dynamic_partitions(names.partitions_name)
    needed = needed_keys(instance, names, keys)
    if horizon := horizon_of(instance, store, names):
        horizon = _advanced(instance, store, names, horizon, set(keys) - needed)
    live, kept = _live_and_kept(store, keys, horizon)
    spare = [key for key in keys if key not in kept and key not in needed]
    removed, deadline = 0, time.monotonic() + seconds
    for start in range(0, len(spare), KEYS_AT_ONCE):
        if time.monotonic() > deadline:
            return removed, len(spare) - start
        with store.transaction() as db:
            take_turn(db, "partitions")
            needed = needed_keys(instance, names, keys)
            some = [key for key in spare[start : start + KEYS_AT_ONCE] if key not in needed]
            for key in some:
                instance.delete_dynamic_partition(names.partitions_name, key)
            drop_events(instance, names, [key for key in some if key in live])
        removed += len(some)
    return removed, 0


def _advanced(instance: dg.DagsterInstance, store: Store, names: Names, horizon: Mark, free: set[str]) -> Mark:
    """Move the horizon over the documents that Dagster shows rightly and has done with, but not the latest wave."""
    wave = store.settings.wave_size
    with store.transaction() as db:
        ended = activity.ended_after(db, horizon, store.settings.max_partitions + wave)[:-wave]
    if ended and ended[0][0] in free:
        shown = free - set(drifted_keys(instance, store, names, "text"))
        if passed := list(takewhile(lambda each: each[0] in shown, ended)):
            advance(instance, store, names, horizon := passed[-1][1])
    return horizon


def _live_and_kept(store: Store, keys: Sequence[str], horizon: Mark | None) -> tuple[set[str], set[str]]:
    """Documents that await work keep at most half of the keys, or no wave would have room to start."""
    with store.snapshot() as db:
        live = activity.standings(db, keys, wanted_recipes(db, store.settings), horizon or START)
    awaiting = sorted(
        (each for each in live if each.is_owed or each.is_stale), key=lambda each: (not each.is_held, not each.is_owed)
    )
    kept = [each for each in live if horizon is None or each.has_failed or each.is_recent]
    kept += awaiting[: store.settings.max_partitions // 2]
    return {each.partition_key for each in live}, {each.partition_key for each in kept}
