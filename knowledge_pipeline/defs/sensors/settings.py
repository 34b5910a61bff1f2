"""The sensor that has `settings_current` evaluated again, since Dagster cannot see a library's settings."""

import dagster as dg

from knowledge_pipeline.defs.checks import misreported
from knowledge_pipeline.defs.jobs import settings_job
from knowledge_pipeline.defs.names import Names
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
        """Launch `check_settings` when documents turn stale or fresh."""
        if not misreported(session_of(context, names).store, 1):
            return dg.SkipReason("Every partition's check is up to date.")
        if any(run.job_name == check_settings.name for run in active_runs(context.instance)):
            return dg.SkipReason("A run is already reporting.")
        return dg.RunRequest()

    return dg.Definitions(sensors=[settings_sensor])
