"""Slows a sensor down while its runs fail before they do any work, as when a run cannot load its code."""

import time
from dataclasses import dataclass

import dagster as dg

FAILED_STARTS = "knowledge_pipeline/failed_starts"  # a tag: how many runs in a row did so before this one
ALARM_AT = 3  # fewer may be a passing fault, such as a busy machine
FIRST_DELAY_SECONDS, LONGEST_DELAY_SECONDS = 30, 3_600
Status, Type = dg.DagsterRunStatus, dg.DagsterEventType


@dataclass(frozen=True, slots=True)
class Backoff:
    """`pause` is the reason to request no run now, if there is one."""

    failed_starts: int = 0
    pause: str | None = None

    @property
    def tags(self) -> dict[str, str]:
        return {FAILED_STARTS: str(self.failed_starts)}


def backoff_of(instance: dg.DagsterInstance, job: str) -> Backoff:
    """Judge by the job's last run. The first failure is retried at once, and each later one after twice the delay."""
    ended = dg.RunsFilter(job_name=job, statuses=[Status.SUCCESS, Status.FAILURE])
    for record in instance.get_run_records(ended, limit=1):
        if (count := failed_starts(instance, record.dagster_run)) < 2:
            return Backoff(count)
        delay = min(FIRST_DELAY_SECONDS * 2 ** (count - 2), LONGEST_DELAY_SECONDS)
        left = (record.end_time or 0) + delay - time.time()
        reason = f"The last {count} runs of {job} failed before they did any work; see run {record.dagster_run.run_id}."
        return Backoff(count, f"{reason} The next is due in {left:.0f} s." if left > 0 else None)
    return Backoff()


def failed_starts(instance: dg.DagsterInstance, run: dg.DagsterRun) -> int:
    """Count a sensor's runs in a row, ending with this one, that failed without reporting on any asset."""
    if not run.is_failure or FAILED_STARTS not in run.tags:
        return 0
    work = {Type.ASSET_MATERIALIZATION, Type.ASSET_OBSERVATION}
    has_worked = instance.get_records_for_run(run.run_id, of_type=work, limit=1).records
    return 0 if has_worked else int(run.tags[FAILED_STARTS]) + 1
