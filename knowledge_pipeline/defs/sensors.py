"""The sensors that keep documents moving: one admits the inbox's files, one turns waiting documents into runs."""

import time
from collections.abc import Iterator

import dagster as dg

from knowledge_pipeline.defs.assets import RUN_KINDS, RunKind, asset_keys, job_of
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import cover, keys_of, range_tags, register
from knowledge_pipeline.defs.resources import KnowledgeBase
from knowledge_pipeline.defs.runs import active_runs, end_orphans
from knowledge_pipeline.ingest.inbox import misplaced, sweep_inbox
from knowledge_pipeline.store import tasks
from knowledge_pipeline.store.database import Store

INTERVAL_SECONDS = 5
TICK_SECONDS = 30  # of the 60 that Dagster gives a tick
RUNS_AHEAD = 2  # queued for each slot; more would only fix ranges that could still grow


def definitions(names: Names) -> dg.Definitions:
    @dg.sensor(
        name=names.of("inbox_sensor"),
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def inbox_sensor(context: dg.SensorEvaluationContext, knowledge_base: KnowledgeBase) -> dg.SkipReason:
        """Admits the files that are dropped into `inbox/<library>/`."""
        deadline = time.monotonic() + TICK_SECONDS
        admitted, remarks = 0, []
        for arrival in sweep_inbox(knowledge_base.store):
            if arrival.refusal:
                remarks.append(f"Refused in {arrival.library}: {arrival.refusal.message}.")
                context.log.warning(remarks[-1])
            else:
                admitted += 1
            if time.monotonic() > deadline:
                break
        if strays := misplaced(knowledge_base.store):
            remarks.append(f"Not in a library's folder, so passed over: {', '.join(strays[:10])}.")
        return dg.SkipReason(" ".join([f"Admitted {admitted} files.", *remarks]))

    @dg.sensor(
        name=names.of("documents_sensor"),
        jobs=[job_of(run_kind, names) for run_kind in RUN_KINDS.values()],
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def documents_sensor(context: dg.SensorEvaluationContext, knowledge_base: KnowledgeBase) -> dg.SensorResult:
        """Gives admitted documents their partitions and runs, and takes up those whose run has died."""
        store = knowledge_base.store
        for run_id in end_orphans(context.instance, store, asset_keys(names)):
            context.log.warning("Run %s had died, and is now marked so.", run_id)
        requests = [
            request for kind in RUN_KINDS.values() for request in _requests(context.instance, store, names, kind)
        ]
        return dg.SensorResult(requests, skip_reason=None if requests else "No document is waiting for a run.")

    return dg.Definitions(sensors=[inbox_sensor, documents_sensor])


def _requests(instance: dg.DagsterInstance, store: Store, names: Names, run_kind: RunKind) -> Iterator[dg.RunRequest]:
    job, last_asset = names.of(run_kind.job), names.key(run_kind.kind.stages[-1].name)
    # Runs before tasks: a run that ends in between has by then settled its documents.
    runs = [run for run in active_runs(instance) if run.job_name == job or last_asset in (run.asset_selection or ())]
    most = store.settings.concurrent_runs * (1 + RUNS_AHEAD)
    with store.transaction() as db:
        waiting = tasks.waiting(db, run_kind.kind.name, most * run_kind.range_size)
    if not waiting or len(runs) >= most:
        return
    order = register(instance, store, names, (task.partition_key for task in waiting))
    taken = keys_of(runs, order)
    sizes = {task.partition_key: task.size for task in waiting if task.partition_key not in taken}
    for keys in cover(order, sizes, run_kind.range_size)[: most - len(runs)]:
        yield dg.RunRequest(job_name=job, tags=range_tags(keys))
