"""A dynamic partition per document row: adding keys, covering them with ranges, and removing those of old versions."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.resources import KnowledgeBase
from knowledge_pipeline.defs.runs import active_runs
from knowledge_pipeline.store import documents
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.leases import take_turn

RANGE_START, RANGE_END = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
MAX_GAP = 10  # passing over this many settled keys costs less than starting another run
RANGE_SECONDS = 900  # of estimated work, so that a new document does not wait long behind a backlog
SHORT_RANGE_SECONDS = 30  # below this, another run's start costs more than a finer cut gains
ADVISED_PARTITIONS = 100_000  # Dagster's own advice, for each asset
WARNED_PARTITIONS = 70_000
UNFINISHED_BACKFILL = ("REQUESTED", "CANCELING", "FAILING")


def register(instance: dg.DagsterInstance, store: Store, names: Names, keys: Iterable[str]) -> list[str]:
    """Append the keys that are new, and give all keys in Dagster's order, which is the order of ranges."""
    with store.transaction() as db:
        take_turn(db, "partitions")
        known = list(instance.get_dynamic_partitions(names.partitions_name))
        present = set(known)
        if new := [key for key in keys if key not in present]:
            instance.add_dynamic_partitions(names.partitions_name, new)
        return known + new


def partition_warning(instance: dg.DagsterInstance, names: Names) -> str | None:
    count = len(instance.get_dynamic_partitions(names.partitions_name))
    if count < WARNED_PARTITIONS:
        return None
    return (
        f"There are {count:,} partitions, and Dagster advises at most {ADVISED_PARTITIONS:,}: its UI and every run "
        "slow down. Run the job `prune_partitions`, and put further libraries into another installation."
    )


def cover(
    order: Sequence[str],
    costs: Mapping[str, float],
    range_size: int,
    can_pass_over: Callable[[Sequence[str]], bool] = lambda keys: False,
    budget: float = RANGE_SECONDS,
) -> list[list[str]]:
    """Contiguous ranges of `order` that hold the keys of `costs`, bounded in keys and in estimated seconds."""
    ranges: list[list[str]] = []
    last, load = 0, 0.0
    for position, key in enumerate(order):
        if key not in costs:
            continue
        gap = position - last - 1
        fits = ranges and gap <= MAX_GAP and len(ranges[-1]) + gap < range_size and load + costs[key] <= budget
        if fits and (not gap or can_pass_over(order[last + 1 : position])):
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
) -> list[list[str]]:
    """Ranges of the keys that no run has `taken`, in the order to start them, for `slots` runs at a time.

    They shrink with the backlog, so that the last ones end together. Once its end is in sight (`is_whole`) the
    costliest go first, since one long document that started last would keep the rest waiting.
    """
    fair_share = sum(costs.values()) / slots
    rounds = 2 if fair_share >= 2 * SHORT_RANGE_SECONDS else 1
    budget = fair_share / rounds if slots > 1 else RANGE_SECONDS
    free = {key: cost for key, cost in costs.items() if key not in taken}
    ranges = cover(order, free, range_size, budget=min(budget, RANGE_SECONDS))
    return sorted(ranges, key=lambda keys: -sum(free[key] for key in keys)) if is_whole and slots > 1 else ranges


def range_tags(keys: Sequence[str]) -> dict[str, str]:
    return {RANGE_START: keys[0], RANGE_END: keys[-1]}


def keys_of(runs: Collection[dg.DagsterRun], order: Sequence[str]) -> set[str]:
    position = {key: index for index, key in enumerate(order)}
    keys: set[str] = set()
    for run in runs:
        single = run.tags.get("dagster/partition", "")
        start, end = run.tags.get(RANGE_START, single), run.tags.get(RANGE_END, single)
        if start in position and end in position:
            keys.update(order[position[start] : position[end] + 1])
    return keys


def definitions(names: Names) -> dg.Definitions:
    @dg.op(name=names.of("remove_old_keys"))
    def remove_old_keys(context: dg.OpExecutionContext, knowledge_base: KnowledgeBase) -> None:
        instance, store = context.instance, knowledge_base.store
        known = instance.get_dynamic_partitions(names.partitions_name)
        with store.transaction() as db:
            old = set(known) - set(documents.live_keys(db))
        removed = 0
        for key in old:
            with store.transaction() as db:
                take_turn(db, "partitions")
                if _is_busy(instance, context.run_id):
                    break
                instance.delete_dynamic_partition(names.partitions_name, key)
                removed += 1
        context.log.info("Removed %d of %d old keys; any others wait for a time when nothing runs.", removed, len(old))

    @dg.job(**names.job("prune_partitions"))
    def prune_partitions() -> None:
        """Remove the partitions of superseded and deleted documents."""
        remove_old_keys()

    schedule = dg.ScheduleDefinition(
        job=prune_partitions, cron_schedule="30 3 * * *", default_status=dg.DefaultScheduleStatus.RUNNING
    )
    return dg.Definitions(jobs=[prune_partitions], schedules=[schedule])


def _is_busy(instance: dg.DagsterInstance, own_run_id: str) -> bool:
    """Removing a key aborts a backfill, and breaks a range that starts or ends on it."""
    has_runs = any(run.run_id != own_run_id for run in active_runs(instance))
    return has_runs or any(backfill.status.name in UNFINISHED_BACKFILL for backfill in instance.get_backfills())
