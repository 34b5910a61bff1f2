"""Gives each version of a document a dynamic partition, and groups the keys into ranges.

Past `max_partitions` documents, each Dagster instance has a watermark: it has seen every task that ended before that.
A finished document older than the watermark can lose its partition, and gets it back when it has work.
"""

import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.queue import activity, dagster_state
from knowledge_pipeline.store.queue.activity import START, Mark
from knowledge_pipeline.store.queue.leases import advisory_lock

RANGE_START, RANGE_END = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
PARTITION = "dagster/partition"
HYSTERESIS = 0.9  # retired keys return only below this share of the limit, and not after a single deletion
INSTANCE_ID = "knowledge_pipeline_instance"  # Dagster has no public id of an instance, so we store one as a key
MAX_GAP = 10  # skipping this many finished keys costs less than starting another run
RANGE_SECONDS = 900  # the most estimated work in a range
SINGLE_SLOT_RANGE_SECONDS = 180  # with one slot, an upload waits for the range that is running
SHORT_RANGE_SECONDS = 30  # a shorter range would not repay the start of another run


def register(
    instance: dg.DagsterInstance, store: Store, names: Names, keys: Iterable[str], if_room: Sequence[str] = ()
) -> list[str]:
    """Add the new `keys`, and as many of `if_room` as fit. Return all keys in Dagster's order, which ranges follow."""
    most = most_keys(instance, store, names) if if_room else None
    with store.transaction() as db:
        advisory_lock(db, "partitions")
        known = list(instance.get_dynamic_partitions(names.partitions_name))
        present = set(known)
        new = [key for key in keys if key not in present]
        room = None if most is None else max(most - len(known) - len(new), 0)
        new += [key for key in if_room if key not in present][:room]
        instance.add_dynamic_partitions(names.partitions_name, new)
        return known + new


def most_keys(instance: dg.DagsterInstance, store: Store, names: Names) -> int | None:
    """Return the number of keys at which imports and backfills wait: the limit, plus one for each failed document."""
    if watermark_of(instance, store, names) is None:
        return None
    with store.transaction() as db:
        return store.settings.max_partitions + len(activity.failed_keys(db))


def watermark_of(instance: dg.DagsterInstance, store: Store, names: Names) -> Mark | None:
    """Return the watermark, or None while every document is a partition."""
    name, limit = _watermark_name(instance, names), store.settings.max_partitions
    with store.transaction() as db:
        count, stored = activity.count_live(db), _load_mark(db, name)
        if count > limit or (stored and count > HYSTERESIS * limit):
            return stored or START
        if stored:
            dagster_state.save(db, name, None)
    return None


def raise_watermark(instance: dg.DagsterInstance, store: Store, names: Names, mark: Mark) -> None:
    with store.transaction() as db:
        advisory_lock(db, "partitions")
        if not instance.get_dynamic_partitions(INSTANCE_ID):
            instance.add_dynamic_partitions(INSTANCE_ID, [uuid.uuid4().hex])
        if mark > (_load_mark(db, name := _watermark_name(instance, names)) or START):
            dagster_state.save(db, name, [mark.since.isoformat(), mark.document_id])


def _watermark_name(instance: dg.DagsterInstance, names: Names) -> str:
    return "/".join(["watermark", names.partitions_name, *instance.get_dynamic_partitions(INSTANCE_ID)[:1]])


def _load_mark(db: Db, name: str) -> Mark | None:
    stored = dagster_state.load(db, name)
    return Mark(datetime.fromisoformat(stored[0]), stored[1]) if stored else None


def cover(
    order: Sequence[str],
    costs: Mapping[str, float],
    range_size: int,
    can_bridge: Callable[[Sequence[str]], bool] = lambda keys: False,
    budget: float = RANGE_SECONDS,
) -> list[list[str]]:
    """Return contiguous ranges of `order` that hold the keys of `costs`, limited in size and estimated seconds.

    A range may include a few other keys between two of those, if `can_bridge` accepts them.
    """
    ranges: list[list[str]] = []
    last, load = 0, 0.0
    for position, key in enumerate(order):
        if key not in costs:
            continue
        gap = position - last - 1
        fits = ranges and gap <= MAX_GAP and len(ranges[-1]) + gap < range_size and load + costs[key] <= budget
        if fits and (not gap or can_bridge(order[last + 1 : position])):
            ranges[-1] += order[last + 1 : position + 1]
        else:
            ranges.append([key])
            load = 0
        last, load = position, load + costs[key]
    return ranges


def share_out(
    order: Sequence[str],
    costs: Mapping[str, float],
    taken: Collection[str],
    range_size: int,
    slots: int,
    is_whole: bool,
    can_bridge: Callable[[Sequence[str]], bool] = lambda keys: False,
) -> list[list[str]]:
    """Return ranges of the keys that no run has `taken`, in starting order, for `slots` runs at a time.

    Ranges shrink with the backlog, so that the last runs end together. If `costs` is the whole backlog (`is_whole`),
    the costliest range goes first, since a long document that started last would delay the end.
    """
    fair_share = sum(costs.values()) / slots
    rounds = 2 if fair_share >= 2 * SHORT_RANGE_SECONDS else 1
    budget = fair_share / rounds if slots > 1 else SINGLE_SLOT_RANGE_SECONDS
    free = {key: cost for key, cost in costs.items() if key not in taken}
    ranges = cover(order, free, range_size, can_bridge, min(budget, RANGE_SECONDS))
    return sorted(ranges, key=lambda keys: -sum(free.get(key, 0) for key in keys)) if is_whole and slots > 1 else ranges


def range_tags(keys: Sequence[str]) -> dict[str, str]:
    return {RANGE_START: keys[0], RANGE_END: keys[-1]}


def keys_of(runs: Collection[dg.DagsterRun], order: Sequence[str]) -> set[str]:
    position = {key: index for index, key in enumerate(order)}
    keys: set[str] = set()
    for run in runs:
        single = run.tags.get(PARTITION, "")
        start, end = run.tags.get(RANGE_START, single), run.tags.get(RANGE_END, single)
        if start in position and end in position:
            keys.update(order[position[start] : position[end] + 1])
    return keys
