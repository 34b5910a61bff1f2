"""Finds the active runs, and ends those whose process has died."""

import time

import dagster as dg

from knowledge_pipeline.defs.assets.documents import RUN_KINDS, asset_keys
from knowledge_pipeline.defs.names import OUR_RUN, Names
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.leases import abandoned, token_of

Status = dg.DagsterRunStatus
UNFINISHED = (Status.NOT_STARTED, Status.QUEUED, Status.STARTING, Status.STARTED, Status.CANCELING)
FINISHED = (Status.SUCCESS, Status.FAILURE, Status.CANCELED)
IN_PROCESS = "knowledge_pipeline/in_process"  # a tag: the command that runs it took its lease before creating it
OF_LIBRARIES = ("library_report", "library_export", "strategy_evaluation")
LEASE_GRACE_SECONDS = 10  # a launched run is started a moment before it takes its lease
# Another project's executor may give each step its own process. No lease is held between steps, or in a user's check.
BETWEEN_STEPS_GRACE_SECONDS = 300
BETWEEN_STEPS = (dg.DagsterEventType.STEP_UP_FOR_RETRY, dg.DagsterEventType.STEP_WORKER_STARTING)


def active_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    return list(instance.get_runs(dg.RunsFilter(statuses=list(UNFINISHED))))


def end_orphans(instance: dg.DagsterInstance, store: Store, names: Names) -> list[str]:
    """End our runs whose process has died, so that they free their pool slots. Return their ids."""
    dead = orphans(instance, store, names)
    for run in dead:
        end_orphan(instance, run)
    return [run.run_id for run in dead]


def orphans(instance: dg.DagsterInstance, store: Store, names: Names) -> list[dg.DagsterRun]:
    running = {
        token_of(run.run_id): run.run_id
        for run in active_runs(instance)
        if is_ours(run, names) and (IN_PROCESS in run.tags or run.status in (Status.STARTED, Status.CANCELING))
    }
    with store.transaction() as db:
        leaseless = abandoned(db, running)
    suspects = (instance.get_run_by_id(running[token]) for token in leaseless)  # some have finished meanwhile
    return [
        run
        for run in suspects
        if run and not run.is_finished and (IN_PROCESS in run.tags or _has_gone_quiet(instance, run, names))
    ]


def is_ours(run: dg.DagsterRun, names: Names) -> bool:
    """Tell whether the run is of one of our jobs, or selects only our assets. Another prefix's runs are not ours."""
    if OUR_RUN in run.tags:
        return names.of(run.tags[OUR_RUN]) == run.job_name
    ours = asset_keys(names) | set(map(names.key, OF_LIBRARIES))
    return bool(run.asset_selection and run.asset_selection <= ours)


def kind_of(run: dg.DagsterRun) -> str | None:
    """Return the kind of a documents' run: that of its job or, for a run from the UI, of its first asset."""
    selected = [*(run.asset_selection or ()), *(check.asset_key for check in run.asset_check_selection or ())]
    assets = {key.path[-1] for key in selected}
    if assets.intersection(OF_LIBRARIES):
        return None
    for kind, run_kind in RUN_KINDS.items():
        if run.tags.get(OUR_RUN) == run_kind.job or any(
            stage.name in assets for stage in STAGES.of_kind(run_kind.kind)
        ):
            return kind
    return None


def end_orphan(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    if run.status == Status.CANCELING:
        instance.report_run_canceled(run)
    else:
        instance.report_run_failed(run, "The run's process died. Its documents will be retried.")


def _has_gone_quiet(instance: dg.DagsterInstance, run: dg.DagsterRun, names: Names) -> bool:
    our_steps = {None, *map(names.step, RUN_KINDS)}
    for record in instance.get_records_for_run(run.run_id, limit=1, ascending=False).records:
        event = record.event_log_entry
        is_leased = OUR_RUN in run.tags or event.step_key in our_steps
        is_between_steps = event.dagster_event_type in BETWEEN_STEPS or not is_leased
        return time.time() - record.timestamp > (
            BETWEEN_STEPS_GRACE_SECONDS if is_between_steps else LEASE_GRACE_SECONDS
        )
    return True
