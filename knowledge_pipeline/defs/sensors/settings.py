"""The sensor that keeps our checks up to date, since Dagster cannot see a library's settings or refused files."""

import dagster as dg

from knowledge_pipeline.defs import checks
from knowledge_pipeline.defs.jobs import settings_job
from knowledge_pipeline.defs.names import WITHOUT_DEBUG, Names
from knowledge_pipeline.defs.runtime.backoff import backoff_of
from knowledge_pipeline.defs.runtime.runs import active_runs
from knowledge_pipeline.defs.runtime.session import session_of


def definitions(names: Names) -> dg.Definitions:
    check_settings = settings_job(names)

    @dg.sensor(
        name=names.of("settings_sensor"),
        required_resource_keys={names.session},
        job=check_settings,
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def settings_sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Launch `check_settings` when a check's result is out of date, as after a change of settings."""
        instance, store = context.instance, session_of(context, names).store
        if any(run.job_name == check_settings.name for run in active_runs(instance)):
            return dg.SkipReason("A run is already reporting.")
        backoff = backoff_of(instance, check_settings.name)
        if backoff.pause:
            return dg.SkipReason(backoff.pause)
        request = dg.RunRequest(job_name=check_settings.name, tags=backoff.tags, run_config=WITHOUT_DEBUG)
        if checks.misreported(store, 1) or checks.outdated_intake(instance, store, names):
            return request
        # Only a run that ends early leaves checks unevaluated, and looking for them reads every partition.
        ended_early = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED])
        if (count := str(instance.get_runs_count(ended_early))) != context.cursor:
            if checks.unevaluated(instance, names):
                return request
            context.update_cursor(count)
        return dg.SkipReason("Every check is up to date.")

    return dg.Definitions(sensors=[settings_sensor])
