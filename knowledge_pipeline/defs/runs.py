"""Finds our runs, ends those whose process has died, and pauses a job whose runs fail before they do any work."""

import time
from typing import Any, NamedTuple

import dagster as dg

from knowledge_pipeline import retries
from knowledge_pipeline.defs.assets.documents import RUN_KINDS, asset_keys
from knowledge_pipeline.defs.internals import Type, end_run, run_events
from knowledge_pipeline.defs.names import OUR_RUN, Names
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue.leases import abandoned, token_of

Status = dg.DagsterRunStatus
UNFINISHED = (Status.NOT_STARTED, Status.QUEUED, Status.STARTING, Status.STARTED, Status.CANCELING)
FINISHED = (Status.SUCCESS, Status.FAILURE, Status.CANCELED)
IN_PROCESS = "knowledge_pipeline/in_process"  # tags a command's run, which has its lease before it is created
LIBRARY_ASSETS = ("library_report", "library_export", "library_scores", "strategy_evaluation")
LEASE_GRACE_SECONDS = 10  # a launched run is started a moment before it takes its lease
# Another project's executor may give each step its own process. No lease is held between steps, or in a user's check.
BETWEEN_STEPS_GRACE_SECONDS = 300
BETWEEN_STEPS = (Type.STEP_UP_FOR_RETRY, Type.STEP_WORKER_STARTING)
DIED = "The run's process died. Its documents will be retried."
FAILED_STARTS = "knowledge_pipeline/failed_starts"  # a tag: how many runs in a row failed to start before this one
FAILURES_READ = 16  # the delay is at its longest by then


class StartBackoff(NamedTuple):
    """Counts the runs in a row that failed before they did any work. With a `reason`, none is to be requested now."""

    failed_starts: int = 0
    reason: str | None = None

    @property
    def tags(self) -> dict[str, str]:
        return {FAILED_STARTS: str(self.failed_starts)}


def find_runs(instance: dg.DagsterInstance, **filters: Any) -> list[dg.DagsterRun]:
    return [record.dagster_run for record in instance.get_run_records(dg.RunsFilter(**filters))]


def active_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    return find_runs(instance, statuses=list(UNFINISHED))


def end_orphans(instance: dg.DagsterInstance, store: Store, names: Names) -> list[str]:
    """End our runs whose process has died, so that they free their pool slots. Return their ids."""
    dead = orphans(instance, store, names)
    for run in dead:
        end_run(instance, run, DIED)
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
    unfinished = (run for run in suspects if run and not run.is_finished)
    return [run for run in unfinished if IN_PROCESS in run.tags or _is_past_grace_period(instance, run, names)]


def is_ours(run: dg.DagsterRun, names: Names) -> bool:
    """Tell whether the run is of one of our jobs, or selects only our assets. Another prefix's runs are not ours."""
    if OUR_RUN in run.tags:
        return names.of(run.tags[OUR_RUN]) == run.job_name
    ours = asset_keys(names) | set(map(names.key, LIBRARY_ASSETS))
    return bool(run.asset_selection and run.asset_selection <= ours)


def start_backoff(instance: dg.DagsterInstance, job: str) -> StartBackoff:
    """Derive the backoff from the job's last runs. A single failed start is retried at once."""
    ended = dg.RunsFilter(job_name=job, statuses=[Status.SUCCESS, Status.FAILURE])
    last = instance.get_run_records(ended, limit=1)
    if (count := failed_starts(instance, last[0].dagster_run) if last else 0) < 2:
        return StartBackoff(count)
    ends = [record.end_time or 0 for record in instance.get_run_records(ended, limit=min(count, FAILURES_READ))]
    left = ends[0] + (retries.SENSOR_BACKOFF.delay(ends[0] - ends[-1]) or 0) - time.time()
    reason = f"The last {count} runs of {job} failed before they did any work; see run {last[0].dagster_run.run_id}."
    return StartBackoff(count, f"{reason} The next is due in {left:.0f} s." if left > 0 else None)


def failed_starts(instance: dg.DagsterInstance, run: dg.DagsterRun) -> int:
    """Count a sensor's runs in a row, ending with this one, that failed without reporting on any asset."""
    if not run.is_failure or FAILED_STARTS not in run.tags:
        return 0
    has_worked = run_events(instance, run.run_id, Type.ASSET_MATERIALIZATION, Type.ASSET_OBSERVATION, last=1)
    return 0 if has_worked else int(run.tags[FAILED_STARTS]) + 1


def _is_past_grace_period(instance: dg.DagsterInstance, run: dg.DagsterRun, names: Names) -> bool:
    our_steps = {None, *map(names.step, RUN_KINDS)}
    for record in run_events(instance, run.run_id, last=1):
        event = record.event_log_entry
        is_leased = OUR_RUN in run.tags or event.step_key in our_steps
        is_between_steps = event.dagster_event_type in BETWEEN_STEPS or not is_leased
        grace = BETWEEN_STEPS_GRACE_SECONDS if is_between_steps else LEASE_GRACE_SECONDS
        return time.time() - record.timestamp > grace
    return True
