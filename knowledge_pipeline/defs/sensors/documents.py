"""The sensor that requests runs for waiting documents. An upload goes first, and libraries take turns.

Waiting documents form lanes: one for all small uploads, and for each library one of new documents and one of the rest.
A lane queues only its next range, and Dagster starts queued runs in order, so the lanes alternate.
"""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import dagster as dg

from knowledge_pipeline.defs import pruning
from knowledge_pipeline.defs.assets.documents import RUN_KINDS, RunKind, job_of
from knowledge_pipeline.defs.drift import drifted_keys
from knowledge_pipeline.defs.host import Outcome, host_of
from knowledge_pipeline.defs.names import WITHOUT_DEBUG, Names
from knowledge_pipeline.defs.partitions import cover, keys_of, range_tags, register, share_out
from knowledge_pipeline.defs.runs import active_runs, end_orphans, start_backoff
from knowledge_pipeline.defs.sensors import define
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.queue.costs import estimated_seconds
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue import tasks, wakeups
from knowledge_pipeline.store.queue.tasks import TaskKind, Waiting

INTERVAL_SECONDS = 5
MOST_REQUESTS = 20  # per kind and tick, since the daemon has to plan each run
DRIFT_CHECK_SECONDS = 30
DRIFT_CHECK_SHARE = 0.02  # a check reads every partition, so it gets at most this share of the time
LANE, UPLOADS = "knowledge_pipeline/lane", "uploads"
SMALL_UPLOAD = 20  # more new documents than this are an import, which has no priority
RANGES_AHEAD = 3  # the sensor plans this many for each lane and slot


def definitions(names: Names) -> dg.Definitions:
    jobs, idle = [job_of(run_kind, names) for run_kind in RUN_KINDS.values()], "No document is waiting for a run."
    return define(documents_sensor, names, INTERVAL_SECONDS, idle, wakeups.TASKS, jobs=jobs)


def documents_sensor(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome:
    """Add partitions and request runs for waiting documents, and fail runs whose process has died."""
    instance = context.instance
    end_orphans(instance, store, names)
    try:
        host_of(instance).end_lost_runs(store)
    except IngestError as error:  # a run that was requested now would only fail to launch
        context.log.warning("%s", error.message)
        return dg.SkipReason(f"Documents wait, because {error.message}")
    times: dict[str, float] = json.loads(context.cursor or "{}")
    planned = [each for run_kind in RUN_KINDS.values() for each in _plan(instance, store, names, run_kind, times)]
    context.update_cursor(json.dumps(times))
    if requests := [each for each in planned if isinstance(each, dg.RunRequest)]:
        return dg.SensorResult(requests)
    return dg.SkipReason(" ".join(map(str, planned))) if planned else None


def _plan(
    instance: dg.DagsterInstance, store: Store, names: Names, run_kind: RunKind, times: dict[str, float]
) -> Iterator[dg.RunRequest | str]:
    """Yield the runs to request, or the reason why documents must wait."""
    kind, job, last_asset = run_kind.kind, names.of(run_kind.job), names.key(STAGES.of_kind(run_kind.kind)[-1].name)
    # Read runs before tasks, so that a run that ends in between has already updated its tasks.
    runs = [run for run in active_runs(instance) if run.job_name == job or last_asset in (run.asset_selection or ())]
    slots = host_of(instance).count_slots(store, kind)
    with store.transaction() as db:
        tasks.revive_due(db, kind)
        waiting = tasks.waiting(db, kind, _window(run_kind, slots))
    if not slots:
        yield from [f"No worker takes {kind} runs; start one with `kp worker --queue {kind}`."] if waiting else []
        return
    backoff = start_backoff(instance, job)
    if backoff.reason:
        yield backoff.reason
        return
    planned = list(_next_runs(instance, store, names, run_kind, waiting, runs, slots))
    if not planned and not runs:
        drifted = _drifted(instance, store, names, kind, times)[: _window(run_kind, slots)]
        order = register(instance, store, names, drifted) if drifted else []
        planned = list(map(range_tags, cover(order, dict.fromkeys(drifted, 0), run_kind.range_size)))
        if waiting and not planned:
            yield f"Documents wait for the next wave, until `{names.of(pruning.SENSOR)}` has retired some partitions."
    most = MOST_REQUESTS if backoff.failed_starts < 2 else 0 if runs else 1  # while runs fail to start, try one
    for tags in planned[:most]:
        yield dg.RunRequest(job_name=job, tags=tags | backoff.tags, run_config=WITHOUT_DEBUG)


def _drifted(
    instance: dg.DagsterInstance, store: Store, names: Names, kind: TaskKind, times: dict[str, float]
) -> list[str]:
    """Compare the partitions with the store if that is due, and note in `times` when to do so again."""
    started = time.time()
    if started < times.get(kind, 0):
        return []
    keys = drifted_keys(instance, store, names, kind, since=times.get(f"{kind} agreed", 0))
    if not keys:
        times[f"{kind} agreed"] = started - DRIFT_CHECK_SECONDS  # the margin is for another machine's clock
    times[kind] = started + max(DRIFT_CHECK_SECONDS, (time.time() - started) / DRIFT_CHECK_SHARE)
    return keys


def _next_runs(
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
    lanes = {lane: members for lane, members in _lanes(waiting).items() if queued[lane] < slots}
    if not lanes:
        return
    uploads = [task.partition_key for task in lanes.get(UPLOADS, ())]
    others = [task.partition_key for lane, members in lanes.items() if lane != UPLOADS for task in members]
    order = register(instance, store, names, uploads, others)
    taken, owed = keys_of(runs, order), {task.partition_key for task in waiting}

    def can_join(keys: Sequence[str]) -> bool:
        """Let the range include waiting documents of other lanes, which would otherwise split it."""
        return all(key in owed and key not in taken for key in keys)

    for lane, members in lanes.items():
        if all(task.partition_key in taken for task in members):
            continue
        with store.transaction() as db:
            rows = documents.by_ids(db, [task.document_id for task in members])
        costs = {row.partition_key: estimated_seconds(row, run_kind.kind) for row in rows}
        is_whole = len(members) < _window(run_kind, slots)
        ranges = share_out(order, costs, taken, run_kind.range_size, slots, is_whole, can_join)
        for keys in ranges[: slots - queued[lane]]:
            taken.update(keys)
            yield range_tags(keys) | {LANE: lane, "dagster/priority": str(int(lane == UPLOADS))}


def _window(run_kind: RunKind, slots: int) -> int:
    """Return how many documents of each lane a plan looks at."""
    return max(slots, 1) * RANGES_AHEAD * run_kind.range_size


def _lanes(waiting: Sequence[Waiting]) -> Mapping[str, list[Waiting]]:
    new = Counter(task.library_id for task in waiting if task.is_new)
    lanes: defaultdict[str, list[Waiting]] = defaultdict(list, {UPLOADS: []})
    for task in waiting:
        is_upload = task.is_new and new[task.library_id] <= SMALL_UPLOAD
        lanes[UPLOADS if is_upload else f"{'import' if task.is_new else 'refresh'} {task.library_id}"].append(task)
    return {lane: members for lane, members in lanes.items() if members}
