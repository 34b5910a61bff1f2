"""Runs a range of partitions in one step, and reports each partition separately.

An ordinary asset marks a whole range materialized or a whole range failed. Here every document gets its own events,
so when the step fails only the documents without a materialization turn red.
"""

from collections.abc import Generator, Iterator
from typing import Any

import dagster as dg

from knowledge_pipeline.defs import checks
from knowledge_pipeline.defs.internals import output_event
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime.events import PartitionEvents
from knowledge_pipeline.defs.runtime.session import Session
from knowledge_pipeline.errors import Fault
from knowledge_pipeline.ingest.queue.attempts import Failed, work_on
from knowledge_pipeline.ingest.queue.prefetch import prefetching
from knowledge_pipeline.ingest.queue.progress import Progress
from knowledge_pipeline.ingest.queue.runs import Run
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store.leases import token_of
from knowledge_pipeline.store.tasks import Report, TaskKind

Event = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation | dg.DagsterEvent
INTERRUPTED = "The run was interrupted. What it had finished is kept."


class DocumentsPendingError(Exception):
    """An ordinary error, which the retry policy answers with another attempt."""


def run_range(context: dg.AssetExecutionContext, session: Session, kind: TaskKind, names: Names) -> Iterator[Event]:
    def on_progress(progress: Progress) -> None:
        session.on_progress(progress)
        if progress.total:
            context.log.info("%s: %s %d of %d", progress.name, progress.step, progress.done, progress.total)

    selected = [stage.name for stage in STAGES.of_kind(kind) if names.key(stage.name) in context.selected_asset_keys]
    keys, force, outcomes = (
        _partition_keys(context, names),
        context.op_execution_context.op_config["force"],
        session.outcomes[kind],
    )
    if unselected := [stage for stage in force if stage not in selected]:
        raise dg.Failure(f"`force` names {unselected[0]}, which this run does not select.", allow_retries=False)
    if not context.retry_number:
        yield from checks.standing_evaluations(session.store, context.selected_asset_check_keys)
    holder, is_retry = token_of(context.run.run_id), context.retry_number > 0
    try:
        with prefetching(session.store, keys if "pages" in selected and "pages" not in force else ()) as prefetched:
            run = Run(session.store, holder, selected, is_retry, on_progress, prefetched, force)
            for key in keys:
                before = outcomes.get(key)
                if key not in outcomes or (before and not before.is_final):  # a retry comes with the whole range
                    outcomes[key] = yield from _run_one(context, run, kind, names, key)
    except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
        raise dg.Failure(INTERRUPTED, allow_retries=False) from None  # the retry policy would start it again

    failures = {key: failed for key, failed in outcomes.items() if failed}
    summary = "\n".join(f"{key}: {failed.fault.message}" for key, failed in failures.items())
    if not all(failed.is_final for failed in failures.values()):
        raise DocumentsPendingError(summary)
    if failures:
        causes = {key: failed.fault.code for key, failed in failures.items()}
        raise dg.Failure(summary, metadata={"failed": dg.MetadataValue.json(causes)}, allow_retries=False)
    yield from _release_later_steps(context, is_single=len(keys) == 1)


def _partition_keys(context: dg.AssetExecutionContext, names: Names) -> list[str]:
    """Read the keys once, since each access loads them all. Checks that are run with no partition cover every one."""
    if context.has_partition_key or context.has_partition_key_range:
        return list(context.partition_keys)
    if context.selected_asset_keys:
        raise dg.Failure("These assets are partitioned by document. Choose the partitions to run.", allow_retries=False)
    is_partitioned = any(check.name not in checks.INTAKE for check in context.selected_asset_check_keys)
    return list(context.instance.get_dynamic_partitions(names.partitions_name)) if is_partitioned else []


def _release_later_steps(context: dg.AssetExecutionContext, is_single: bool) -> Iterator[dg.DagsterEvent]:
    """Produce the outputs that other steps of this run wait for. Dagster would otherwise skip those steps."""
    ours, graph = context.selected_asset_keys, context.job_def.asset_layer.asset_graph
    needed = {parent for key in graph.executable_asset_keys - ours for parent in graph.get(key).parent_keys}
    their_checks = graph.asset_check_keys - context.selected_asset_check_keys
    checked = {check.asset_key for check in their_checks} & ours
    if is_single:
        needed |= checked
    elif checked - needed:  # in a range, Dagster would record one result for all documents, with no partition
        context.log.info("The project's own checks are skipped in this range. They run for each document afterwards.")
    for asset in sorted(needed & ours):
        yield output_event(context, asset)


def _run_one(
    context: dg.AssetExecutionContext, run: Run, kind: TaskKind, names: Names, key: str
) -> Generator[Event, None, Failed | None]:
    events = PartitionEvents(context.instance, context.run.run_id, names, key)
    reports: dict[str, Report] = {}
    failed = None
    for outcome in work_on(run, kind, key) if run.stages else ():
        if isinstance(outcome, Failed):
            failed = outcome
            context.log.warning("%s", outcome.fault.message)
            for stage in (stage for stage in run.stages if stage not in reports):
                yield events.observation(stage, outcome.fault.message, _fault_metadata(outcome.stage, outcome.fault))
        else:
            reports[outcome.stage] = outcome.report
            yield events.materialization(STAGES.by_name[outcome.stage], outcome.report, _metadata(run, outcome.report))
    if not failed or failed.is_final:  # Dagster keeps one result for each check and partition in a run
        selected = {check.name for check in context.selected_asset_check_keys}
        yield from checks.evaluations(run.store, events, key, selected, reports)
    return failed


def _metadata(run: Run, report: Report) -> dict[str, Any]:
    facts = {name: value for name, value in report.facts.items() if value not in ([], {})}
    if document_id := facts.pop("document_id", None):
        facts["inspector"] = dg.MetadataValue.url(f"{run.store.settings.service_url}/#/documents/{document_id}")
    return facts


def _fault_metadata(stage: str, fault: Fault) -> dict[str, Any]:
    return {"error": fault.message, "code": str(fault.code), "failed_in": stage, "retryable": fault.retryable}
