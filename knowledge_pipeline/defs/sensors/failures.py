"""The sensor that posts each failed run to the webhook, with the failed documents and their errors."""

import json
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from knowledge_pipeline import retries
from knowledge_pipeline.defs.host import Outcome
from knowledge_pipeline.defs.internals import Type, add_to_log, run_events
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import keys_of
from knowledge_pipeline.defs.runs import FAILED_STARTS, failed_starts, is_ours
from knowledge_pipeline.defs.sensors import define
from knowledge_pipeline.errors import ErrorCode, Fault
from knowledge_pipeline.ingest.intake.names import split_partition_key
from knowledge_pipeline.store.database import Store

Notice = dict[str, Any]
ASSET_EVENTS = {Type.ASSET_MATERIALIZATION_PLANNED, Type.ASSET_MATERIALIZATION, Type.ASSET_OBSERVATION}
UNFINISHED = Fault(ErrorCode.RUN_KILLED.value, "the run ended before it had finished this document", retryable=True)
INTERVAL_SECONDS = 5
FAILED_STARTS_FOR_ALARM = 3  # fewer in a row may be a transient fault, such as a busy machine
MOST_DOCUMENTS_NAMED = 5
MAX_ERROR_LENGTH = 1_000
RUNS_PER_TICK = 100  # a tick examines this many failed runs, and posts at most one notice


def definitions(names: Names) -> dg.Definitions:
    return define(failure_webhook, names, INTERVAL_SECONDS, "There is no failure to post, or no KP_WEBHOOK_URL.")


def failure_webhook(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome:
    """Post each failed run and alarm to KP_WEBHOOK_URL, if that is set. A failed delivery is tried again."""
    from knowledge_pipeline.rollout.alarms import post_alarms

    told = post_alarms(store)
    return _post_next_run(context, store.settings.webhook_url, names) or (dg.SkipReason(told) if told else None)


def _post_next_run(context: dg.SensorEvaluationContext, url: str | None, names: Names) -> Outcome:
    instance = context.instance
    if not context.cursor:  # start from now on
        newest = instance.fetch_run_status_changes(Type.RUN_FAILURE, limit=1).records
        context.update_cursor(json.dumps({"record_id": newest[0].storage_id if newest else -1}))
    cursor = json.loads(context.cursor or "")
    if time.time() < cursor.get("retry_at", 0):
        return dg.SkipReason(cursor["reason"])
    after = dg.RunStatusChangeRecordsFilter(Type.RUN_FAILURE, after_storage_id=cursor["record_id"])
    for failure in instance.fetch_run_status_changes(after, RUNS_PER_TICK, ascending=True).records:
        run = instance.get_run_by_id(failure.run_id)
        if url and run and is_ours(run, names) and (notice := _notice(instance, names, run, failure)):
            return dg.SkipReason(_deliver(context, url, run, failure, notice))
        context.update_cursor(json.dumps({"record_id": failure.storage_id}))
    return None


def _deliver(
    context: dg.SensorEvaluationContext, url: str, run: dg.DagsterRun, failure: dg.EventLogRecord, notice: Notice
) -> str:
    """Post the notice and return the tick's message. The cursor advances unless the notice is to be sent again."""
    from knowledge_pipeline.reports.webhook import post

    refusal, age = post(url, notice), time.time() - failure.timestamp
    if refusal and refusal.is_retryable and (delay := retries.WEBHOOK_BACKOFF.delay(age)):
        reason = f"The notice of run {run.run_id} will be sent again: {refusal.reason}."
        retry_at = time.time() + delay
        context.update_cursor(json.dumps({"record_id": failure.storage_id - 1, "retry_at": retry_at, "reason": reason}))
        return reason
    context.update_cursor(json.dumps({"record_id": failure.storage_id}))
    if not refusal:
        return f"Told the webhook of run {run.run_id}."
    reason = f"The webhook was not told of run {run.run_id}: {refusal.reason}."
    context.log.error(reason)
    add_to_log(context.instance, run, reason)
    return reason


def _notice(
    instance: dg.DagsterInstance, names: Names, run: dg.DagsterRun, failure: dg.EventLogRecord
) -> Notice | None:
    """Build the notice from the run's events, since the store may differ. Return None for a repeated failure."""
    starts, causes = failed_starts(instance, run), _causes(instance, names, run)
    if starts not in (0, FAILED_STARTS_FOR_ALARM) or (
        FAILED_STARTS in run.tags and _is_repeat_failure(instance, run, causes)
    ):
        return None
    error = _error_of(instance, failure)[:MAX_ERROR_LENGTH]
    lines = [f"{key}: {fault.code}" for key, fault in causes.items()][:MOST_DOCUMENTS_NAMED]
    if len(causes) > MOST_DOCUMENTS_NAMED:
        lines.append(f"and {len(causes) - MOST_DOCUMENTS_NAMED} more")
    if starts:
        lines = [f"The last {starts} runs failed before they did any work. More follow at growing intervals.", error]
    text = "\n".join([f"Run {run.run_id} of {run.job_name} failed.", *(lines or [error])])
    failed_at = datetime.fromtimestamp(failure.timestamp, UTC).isoformat(timespec="seconds")
    return {
        "event": "run_failed",
        "text": text.replace("<", "‹").replace(">", "›"),  # in a chat, a name must not become a link or a mention
        "run": {"id": run.run_id, "job": run.job_name, "failed_at": failed_at, "error": error},
        "documents": [_document(key, fault) for key, fault in causes.items()],
    }


def _is_repeat_failure(instance: dg.DagsterInstance, run: dg.DagsterRun, causes: Mapping[str, Fault]) -> bool:
    """Tell whether every document failed as it had in its last run, which is what an automatic retry often does."""
    records = run_events(instance, run.run_id, Type.ASSET_OBSERVATION)
    first = {(record.partition_key, record.asset_key): record.storage_id for record in reversed(records)}

    def is_repeat(key: str, asset: dg.AssetKey) -> bool:
        before = dg.AssetRecordsFilter(asset, [key], before_storage_id=first[key, asset])
        for earlier in instance.fetch_observations(before, limit=1).records:
            since = dg.AssetRecordsFilter(asset, [key], after_storage_id=earlier.storage_id)
            its_run, observed = instance.get_run_by_id(earlier.run_id), earlier.asset_observation
            is_same = observed and "code" in observed.metadata and observed.metadata["code"].value == causes[key].code
            return bool(
                is_same and its_run and its_run.is_failure and not instance.fetch_materializations(since, 1).records
            )
        return False

    repeats = (any(is_repeat(key, asset) for own, asset in first if own == key and asset) for key in causes)
    return bool(causes) and all(repeats)


def _error_of(instance: dg.DagsterInstance, failure: dg.EventLogRecord) -> str:
    """Return the innermost error message of the failed step or, if no step failed, of the run."""
    failures = run_events(instance, failure.run_id, Type.STEP_FAILURE, Type.RESOURCE_INIT_FAILURE)
    for record in [*reversed(failures), failure]:
        error = getattr(record.event_log_entry.get_dagster_event().event_specific_data, "error", None)
        while error and error.cause:
            error = error.cause
        if error:
            return str(error.message).strip()
    return failure.event_log_entry.get_dagster_event().message or "The run failed."


def _causes(instance: dg.DagsterInstance, names: Names, run: dg.DagsterRun) -> dict[str, Fault]:
    """Return the error of each partition for which the run did not materialize every planned asset."""
    planned: defaultdict[str | None, set[dg.AssetKey | None]] = defaultdict(set)
    made: defaultdict[str | None, set[dg.AssetKey | None]] = defaultdict(set)
    observed: dict[str, Fault] = {}
    for record in run_events(instance, run.run_id, *ASSET_EVENTS):
        if record.event_type == Type.ASSET_MATERIALIZATION_PLANNED:
            planned[record.partition_key].add(record.asset_key)
        elif record.event_type == Type.ASSET_MATERIALIZATION:
            made[record.partition_key].add(record.asset_key)
        elif (observation := record.asset_observation) and observation.partition:
            facts: dict[str, Any] = {name: entry.value for name, entry in observation.metadata.items()}
            observed[observation.partition] = Fault(facts["code"], facts["error"], facts["retryable"])
    in_range = keys_of([run], instance.get_dynamic_partitions(names.partitions_name))  # Dagster+ plans no single keys
    keys = sorted(key for key in in_range | planned.keys() | observed.keys() if key)
    return {key: observed.get(key, UNFINISHED) for key in keys if not (planned[key] | planned[None]) <= made[key]}


def _document(key: str, fault: Fault) -> dict[str, Any]:
    library, name, version = split_partition_key(key)
    return {"library": library, "name": name, "version": version, "partition": key, "error": asdict(fault)}
