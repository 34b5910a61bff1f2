"""The sensor that posts each failed run to the webhook, with the failed documents and their errors."""

import warnings
from collections import defaultdict
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import keys_of
from knowledge_pipeline.defs.runtime.runs import is_ours
from knowledge_pipeline.defs.runtime.session import session_of
from knowledge_pipeline.errors import ErrorCode, Fault
from knowledge_pipeline.ingest.intake.names import split_partition_key

Type = dg.DagsterEventType
OF_ASSETS = {Type.ASSET_MATERIALIZATION_PLANNED, Type.ASSET_MATERIALIZATION, Type.ASSET_OBSERVATION}
UNFINISHED = Fault(ErrorCode.RUN_KILLED.value, "the run ended before it had finished this document", retryable=True)
NAMED_IN_TEXT = 5
MAX_ERROR_LENGTH = 1_000

# Dagster's run status sensor passes this argument itself, and then warns every user about it.
warnings.filterwarnings("ignore", "Parameter `owners` of initializer `SensorDefinition.__init__`", dg.BetaWarning)


def definitions(names: Names) -> dg.Definitions:
    def failure_webhook(context: dg.RunStatusSensorContext) -> dg.SkipReason:
        """Post one notice. Returning a reason ends the tick, which has no time for a second one."""
        from knowledge_pipeline.reports.webhook import post

        run, url = context.dagster_run, session_of(context, names).store.settings.webhook_url
        if not url:
            return dg.SkipReason("KP_WEBHOOK_URL is not set.")
        if not is_ours(run, names):
            return dg.SkipReason(f"Run {run.run_id} is another project's.")
        if refusal := post(url, _notice(context.for_run_failure(), names)):
            message = f"The webhook was not told of run {run.run_id}: {refusal}."
            context.log.error(message)
            context.instance.report_engine_event(message, run)
            return dg.SkipReason(message)
        return dg.SkipReason(f"Told the webhook of run {run.run_id}.")

    sensor = dg.RunStatusSensorDefinition(
        names.of("failure_webhook"),
        dg.DagsterRunStatus.FAILURE,
        failure_webhook,
        description="Post each failed run to KP_WEBHOOK_URL, if that is set.",
        monitor_all_code_locations=True,  # a run of `kp ingest` belongs to none
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys={names.session},
    )
    return dg.Definitions(sensors=[sensor])


def _notice(context: dg.RunFailureSensorContext, names: Names) -> dict[str, Any]:
    """Build the notice from the run's events, since the store may have changed after the run."""
    run, error = context.dagster_run, _error_of(context)[:MAX_ERROR_LENGTH]
    documents = [_document(key, fault) for key, fault in _causes(context.instance, run, names).items()]
    lines = [f"{document['partition']}: {document['error']['code']}" for document in documents[:NAMED_IN_TEXT]]
    if len(documents) > NAMED_IN_TEXT:
        lines.append(f"and {len(documents) - NAMED_IN_TEXT} more")
    text = "\n".join([f"Run {run.run_id} of {run.job_name} failed.", *(lines or [error])])
    ended = context.instance.get_run_stats(run.run_id).end_time
    return {
        "event": "run_failed",
        "text": text.replace("<", "‹").replace(">", "›"),  # in a chat, a name must not become a link or a mention
        "run": {
            "id": run.run_id,
            "job": run.job_name,
            "failed_at": ended and datetime.fromtimestamp(ended, UTC).isoformat(timespec="seconds"),
            "error": error,
        },
        "documents": documents,
    }


def _error_of(context: dg.RunFailureSensorContext) -> str:
    """Return the innermost error message of the failed step, or the run's message if no step failed."""
    for event in reversed(context.get_step_failure_events()):
        error = event.step_failure_data.error
        while error and error.cause:
            error = error.cause
        if error:
            return error.message.strip()
    return context.failure_event.message or "The run failed."


def _causes(instance: dg.DagsterInstance, run: dg.DagsterRun, names: Names) -> dict[str, Fault]:
    """Return the error of each partition for which the run did not materialize every planned asset."""
    planned: set[dg.AssetKey | None] = set()
    made: defaultdict[str | None, set[dg.AssetKey | None]] = defaultdict(set)
    observed: dict[str, Fault] = {}
    for record in instance.get_records_for_run(run.run_id, of_type=OF_ASSETS).records:
        if record.event_type == Type.ASSET_MATERIALIZATION_PLANNED:
            planned.add(record.asset_key)
        elif record.event_type == Type.ASSET_MATERIALIZATION:
            made[record.partition_key].add(record.asset_key)
        elif (observation := record.asset_observation) and observation.partition:
            facts: dict[str, Any] = {name: entry.value for name, entry in observation.metadata.items()}
            observed[observation.partition] = Fault(facts["code"], facts["error"], facts["retryable"])
    keys = keys_of([run], instance.get_dynamic_partitions(names.partitions_name)) | observed.keys()
    return {key: observed.get(key, UNFINISHED) for key in sorted(keys) if not planned <= made[key]}


def _document(key: str, fault: Fault) -> dict[str, Any]:
    library, name, version = split_partition_key(key)
    return {"library": library, "name": name, "version": version, "partition": key, "error": asdict(fault)}
