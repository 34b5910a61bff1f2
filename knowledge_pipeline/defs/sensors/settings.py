"""The sensor that keeps our checks up to date, since Dagster cannot see a library's settings or refused files."""

import dagster as dg

from knowledge_pipeline.defs import checks
from knowledge_pipeline.defs.jobs import settings_job
from knowledge_pipeline.defs.names import WITHOUT_DEBUG, Names
from knowledge_pipeline.defs.runtime.backoff import backoff_of
from knowledge_pipeline.defs.runtime.long_ticks import Outcome, until_news
from knowledge_pipeline.defs.runtime.runs import active_runs
from knowledge_pipeline.defs.runtime.session import session_of
from knowledge_pipeline.store.database import Store

INTERVAL_SECONDS = 10


def definitions(names: Names) -> dg.Definitions:
    @dg.sensor(
        name=names.of("settings_sensor"),
        required_resource_keys={names.session},
        job=settings_job(names),
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def settings_sensor(context: dg.SensorEvaluationContext) -> Outcome:
        """Launch `check_settings` when a check's result is out of date, as after a change of settings."""
        store, idle = session_of(context, names).store, "Every check is up to date."
        return until_news(context, store, lambda: _look(context, store, names), INTERVAL_SECONDS, idle)

    return dg.Definitions(sensors=[settings_sensor])


def _look(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome | None:
    instance, job = context.instance, settings_job(names).name
    if any(run.job_name == job for run in active_runs(instance)):
        return dg.SkipReason("A run is already reporting.")
    backoff = backoff_of(instance, job)
    if backoff.pause:
        return dg.SkipReason(backoff.pause)
    request = dg.RunRequest(job_name=job, tags=backoff.tags, run_config=WITHOUT_DEBUG)
    if checks.misreported(instance, store, names, 1) or checks.outdated_standing(instance, store, names):
        return request
    # Only a run that ends early leaves checks unevaluated, and looking for them reads every partition.
    ended_early = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED])
    if (count := str(instance.get_runs_count(ended_early))) != context.cursor:
        if checks.unevaluated(instance, names):
            return request
        context.update_cursor(count)
    return None
