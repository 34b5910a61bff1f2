"""The sensor that requests runs for waiting documents, including those whose run died."""

import json
import time
from collections.abc import Iterator

import dagster as dg

from knowledge_pipeline.defs.assets.documents import RUN_KINDS, RunKind, job_of
from knowledge_pipeline.defs.names import WITHOUT_DEBUG, Names
from knowledge_pipeline.defs.partitions import cover, range_tags, register
from knowledge_pipeline.defs.runtime import pruning
from knowledge_pipeline.defs.runtime.backoff import backoff_of
from knowledge_pipeline.defs.runtime.drift import drifted_keys
from knowledge_pipeline.defs.runtime.lanes import next_runs, window
from knowledge_pipeline.defs.runtime.long_ticks import Outcome, until_news
from knowledge_pipeline.defs.runtime.runs import active_runs, end_orphans
from knowledge_pipeline.defs.runtime.session import session_of
from knowledge_pipeline.defs.workers import count_workers
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store import tasks, wakeups
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.tasks import TaskKind

INTERVAL_SECONDS = 5
MOST_REQUESTS = 20  # of one kind in one tick, each of which makes the daemon plan a run
COMPARE_SECONDS = 30  # between two comparisons of Dagster's partitions with the store
COMPARE_SHARE = 0.02  # of the time, at most; a comparison reads every partition


def definitions(names: Names) -> dg.Definitions:
    @dg.sensor(
        name=names.of("documents_sensor"),
        required_resource_keys={names.session},
        jobs=[job_of(run_kind, names) for run_kind in RUN_KINDS.values()],
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def documents_sensor(context: dg.SensorEvaluationContext) -> Outcome:
        """Add partitions and request runs for waiting documents, and fail runs whose process has died."""
        store, idle = session_of(context, names).store, "No document is waiting for a run."
        return until_news(context, store, lambda: _look(context, store, names), INTERVAL_SECONDS, idle, wakeups.TASKS)

    return dg.Definitions(sensors=[documents_sensor])


def _look(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome | None:
    instance = context.instance
    for run_id in end_orphans(instance, store, names):
        context.log.warning("Run %s had died, and was marked as failed.", run_id)
    try:
        for run_id in _end_lost_runs(instance, store):
            context.log.warning("Run %s never reached a worker, and was marked as failed.", run_id)
    except IngestError as error:  # a run that was requested now would only fail to launch
        context.log.warning("%s", error.message)
        return dg.SkipReason(f"Documents wait, because {error.message}")
    due: dict[str, float] = json.loads(context.cursor or "{}")
    planned = [each for run_kind in RUN_KINDS.values() for each in _plan(instance, store, names, run_kind, due)]
    context.update_cursor(json.dumps(due))
    if requests := [each for each in planned if isinstance(each, dg.RunRequest)]:
        return dg.SensorResult(requests)
    return dg.SkipReason(" ".join(map(str, planned))) if planned else None


def _end_lost_runs(instance: dg.DagsterInstance, store: Store) -> list[str]:
    if not store.settings.broker_url:
        return []
    from knowledge_pipeline.defs.workers.launcher import WorkerRunLauncher

    launcher = instance.run_launcher
    return launcher.end_lost_runs(store) if isinstance(launcher, WorkerRunLauncher) else []


def _plan(
    instance: dg.DagsterInstance, store: Store, names: Names, run_kind: RunKind, due: dict[str, float]
) -> Iterator[dg.RunRequest | str]:
    """Yield the runs to request, or the reason why documents must wait."""
    kind, job, last_asset = run_kind.kind, names.of(run_kind.job), names.key(STAGES.of_kind(run_kind.kind)[-1].name)
    # Read runs before tasks, so that a run that ends in between has already updated its tasks.
    runs = [run for run in active_runs(instance) if run.job_name == job or last_asset in (run.asset_selection or ())]
    with store.transaction() as db:
        slots = count_workers(db, kind) if store.settings.broker_url else store.settings.concurrent_runs
        tasks.revive_due(db, kind)
        waiting = tasks.waiting(db, kind, window(run_kind, slots))
    if not slots:
        yield from [f"No worker takes {kind} runs; start one with `kp worker --queue {kind}`."] if waiting else []
        return
    backoff = backoff_of(instance, job)
    if backoff.pause:
        yield backoff.pause
        return
    planned = list(next_runs(instance, store, names, run_kind, waiting, runs, slots))
    if not planned and not runs:
        drifted = _drifted(instance, store, names, kind, due)[: window(run_kind, slots)]
        order = register(instance, store, names, drifted) if drifted else []
        planned = list(map(range_tags, cover(order, dict.fromkeys(drifted, 0), run_kind.range_size)))
        if waiting and not planned:
            yield f"Documents wait for the next wave, until `{names.of(pruning.SENSOR)}` has retired some partitions."
    most = MOST_REQUESTS if backoff.failed_starts < 2 else 0 if runs else 1  # one run at a time tests a fault
    for tags in planned[:most]:
        yield dg.RunRequest(job_name=job, tags=tags | backoff.tags, run_config=WITHOUT_DEBUG)


def _drifted(
    instance: dg.DagsterInstance, store: Store, names: Names, kind: TaskKind, due: dict[str, float]
) -> list[str]:
    """Compare the partitions with the store if that is due, and note in `due` when to do so again."""
    started = time.time()
    if started < due.get(kind, 0):
        return []
    keys = drifted_keys(instance, store, names, kind)
    due[kind] = started + max(COMPARE_SECONDS, (time.time() - started) / COMPARE_SHARE)
    return keys
