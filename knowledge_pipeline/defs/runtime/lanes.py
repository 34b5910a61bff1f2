"""Decides which waiting documents get the next runs: an upload goes first, and libraries take turns.

Waiting documents form lanes: one for all small uploads, and for each library one of new documents and one of the rest.
A lane queues only its next range, and Dagster starts queued runs in order, so the lanes alternate.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import dagster as dg

from knowledge_pipeline.defs.assets.documents import RunKind
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import keys_of, range_tags, register, share_out
from knowledge_pipeline.defs.runtime.horizon import most_keys
from knowledge_pipeline.ingest.queue.costs import estimated_seconds
from knowledge_pipeline.store import documents
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.tasks import Waiting

LANE, UPLOADS = "knowledge_pipeline/lane", "uploads"
SMALL_UPLOAD = 20  # documents; more is an import, which takes its turn
RANGES_IN_SIGHT = 3  # of each lane, for each slot


def window(run_kind: RunKind, slots: int) -> int:
    """Return how many documents of each lane a plan looks at."""
    return max(slots, 1) * RANGES_IN_SIGHT * run_kind.range_size


def next_runs(
    instance: dg.DagsterInstance,
    store: Store,
    names: Names,
    run_kind: RunKind,
    waiting: Sequence[Waiting],
    runs: Sequence[dg.DagsterRun],
    slots: int,
) -> Iterator[dict[str, str]]:
    """Yield the tags of the runs to request. `runs` are those of this kind that are queued or under way."""
    queued = Counter(run.tags.get(LANE) for run in runs if run.status != dg.DagsterRunStatus.STARTED)
    lanes = {lane: tasks for lane, tasks in _lanes(waiting).items() if queued[lane] < slots}
    if not lanes:
        return
    uploads = [task.partition_key for task in lanes.get(UPLOADS, ())]
    others = [task.partition_key for lane, tasks in lanes.items() if lane != UPLOADS for task in tasks]
    order = register(instance, store, names, uploads, others, most_keys(instance, store, names))
    taken, owed = keys_of(runs, order), {task.partition_key for task in waiting}

    def can_join(keys: Sequence[str]) -> bool:
        """Take along another lane's documents between two of this one's, which would otherwise split the range."""
        return all(key in owed and key not in taken for key in keys)

    for lane, tasks in lanes.items():
        if all(task.partition_key in taken for task in tasks):
            continue
        with store.transaction() as db:
            rows = documents.by_ids(db, [task.document_id for task in tasks])
        costs = {row.partition_key: estimated_seconds(row, run_kind.kind) for row in rows}
        is_whole = len(tasks) < window(run_kind, slots)
        ranges = share_out(order, costs, taken, run_kind.range_size, slots, is_whole, can_join)
        for keys in ranges[: slots - queued[lane]]:
            taken.update(keys)
            yield range_tags(keys) | {LANE: lane, "dagster/priority": str(int(lane == UPLOADS))}


def _lanes(waiting: Sequence[Waiting]) -> Mapping[str, list[Waiting]]:
    new = Counter(task.library_id for task in waiting if task.is_new)
    lanes: defaultdict[str, list[Waiting]] = defaultdict(list, {UPLOADS: []})
    for task in waiting:
        is_upload = task.is_new and new[task.library_id] <= SMALL_UPLOAD
        lanes[UPLOADS if is_upload else f"{'import' if task.is_new else 'refresh'} {task.library_id}"].append(task)
    return {lane: tasks for lane, tasks in lanes.items() if tasks}
