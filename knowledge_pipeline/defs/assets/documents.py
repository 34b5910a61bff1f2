"""The per-document assets. Each kind of run is one multi-asset, with its own job, pool and size of range.

An ordinary asset marks a whole range materialized or a whole range failed. Here every document gets its own events,
so when the step fails only the documents without a materialization turn red.
"""

import inspect
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import dagster as dg

from knowledge_pipeline import retries
from knowledge_pipeline.defs import checks
from knowledge_pipeline.defs.events import PartitionEvents
from knowledge_pipeline.defs.internals import asset_graph, output_event, step_config
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.session import Session, session_of
from knowledge_pipeline.ingest.queue.attempts import Failed, inapplicable_reports, work_on
from knowledge_pipeline.ingest.queue.prefetch import prefetching
from knowledge_pipeline.ingest.queue.progress import Progress
from knowledge_pipeline.ingest.queue.runs import Run
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.queue.leases import token_of
from knowledge_pipeline.store.queue.tasks import Report, TaskKind

Event = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation | dg.DagsterEvent
RED_PARTITION_HINT = "A red partition has its reason under **View all historical events**, and in its panel of `blob`."
INTERRUPTED = "interrupted"  # a key in the metadata of a step's failure


@dataclass(frozen=True, slots=True)
class RunKind:
    """Each kind needs its own `range_size`. A backfill joins equal sizes in one run, where a failure stops the rest."""

    kind: TaskKind
    job: str
    range_size: int


RUN_KINDS = {
    "text": RunKind("text", "index_documents", 100),
    "visual": RunKind("visual", "index_scans", 10),
    "preview": RunKind("preview", "preview_office_files", 20),
}


def definitions(names: Names, is_pooled: bool = True) -> dg.Definitions:
    """Define the assets and their jobs. A command's runs take no slot of a pool, so uploads go on beside them."""
    return dg.Definitions(
        assets=[_multi_asset(run_kind, names, is_pooled) for run_kind in RUN_KINDS.values()],
        jobs=[job_of(run_kind, names) for run_kind in RUN_KINDS.values()],
    )


def asset_keys(names: Names) -> set[dg.AssetKey]:
    return {names.key(stage.name) for stage in STAGES}


@cache  # a sensor must name the same object that is defined
def job_of(run_kind: RunKind, names: Names) -> Any:
    keys = [names.key(stage.name) for stage in STAGES.of_kind(run_kind.kind)]
    our_checks = [spec.key for spec in checks.specs(names) if spec.asset_key in keys]
    # A user's checks on these assets take one document at a time, so `checks_sensor` runs them.
    selection = dg.AssetSelection.assets(*keys).without_checks() | dg.AssetSelection.checks(*our_checks)
    return dg.define_asset_job(selection=selection, **names.job(run_kind.job))


def _multi_asset(run_kind: RunKind, names: Names, is_pooled: bool) -> dg.AssetsDefinition:
    kind = run_kind.kind
    specs = [
        dg.AssetSpec(
            names.key(stage.name),
            deps=map(names.key, stage.parents),
            description=f"{inspect.getdoc(stage.function)}\n\n{RED_PARTITION_HINT}",
            code_version=STAGES.code_version(stage),
            group_name=names.of(kind),
            partitions_def=names.partitions,
            skippable=True,
        ).with_io_manager_key(names.io_manager)
        for stage in STAGES.of_kind(kind)
    ]
    stage_name = dg.Enum(f"{names.step(kind)}_stage", [dg.EnumValue(stage.name) for stage in STAGES.of_kind(kind)])
    force = dg.Field([stage_name], default_value=[], description="Stages to compute again in spite of their caches.")

    @dg.multi_asset(
        name=names.step(kind),
        required_resource_keys={names.session},
        specs=specs,
        config_schema={"force": force},
        check_specs=checks.specs(names) if kind == "text" else None,
        can_subset=True,
        pool=names.of(kind) if is_pooled else None,
        # A backfill joins assets with equal policies in one run. An odd size keeps a user's `multi_run(100)` apart.
        backfill_policy=dg.BackfillPolicy.multi_run(run_kind.range_size + 1),
        retry_policy=dg.RetryPolicy(retries.ATTEMPTS - 1, load_settings().retry_delay_seconds, dg.Backoff.EXPONENTIAL),
    )
    def stages(context: dg.AssetExecutionContext) -> Iterator[Event]:
        yield from _run_range(context, session_of(context, names), kind, names)

    return stages


class DocumentsPendingError(Exception):
    """Some documents failed with a retryable error. Raising this makes the `RetryPolicy` run the step again."""


def _run_range(context: dg.AssetExecutionContext, session: Session, kind: TaskKind, names: Names) -> Iterator[Event]:
    def on_progress(progress: Progress) -> None:
        session.on_progress(progress)
        if progress.total:
            context.log.info("%s: %s %d of %d", progress.name, progress.step, progress.done, progress.total)

    selected = [stage.name for stage in STAGES.of_kind(kind) if names.key(stage.name) in context.selected_asset_keys]
    keys, outcomes = _partition_keys(context, names), session.outcomes[kind]
    force = step_config(context)["force"]
    if unselected := [stage for stage in force if stage not in selected]:
        raise dg.Failure(f"`force` names {unselected[0]}, which this run does not select.", allow_retries=False)
    if not context.retry_number:
        yield from checks.unpartitioned_evaluations(session.store, context.selected_asset_check_keys)
    lease_token, is_retry = token_of(context.run.run_id), context.retry_number > 0
    try:
        with prefetching(session.store, keys if "pages" in selected and "pages" not in force else ()) as prefetched:
            run = Run(session.store, lease_token, selected, is_retry, on_progress, prefetched, force)
            for key in keys:
                before = outcomes.get(key)
                if key not in outcomes or (before and not before.is_final):  # a retry comes with the whole range
                    outcomes[key] = yield from _run_one(context, run, kind, names, key)
    except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
        reason = "The run was interrupted. What it had finished is kept."
        raise dg.Failure(reason, {INTERRUPTED: True}, allow_retries=False) from None  # or Dagster would retry it

    failures = {key: failed for key, failed in outcomes.items() if failed}
    summary = "\n".join(f"{key}: {failed.explanation}" for key, failed in failures.items())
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
    ours, graph = context.selected_asset_keys, asset_graph(context)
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
            context.log.warning("%s", failed.explanation)
            # A partition's panel shows observations only beside a materialization, which `blob` usually has.
            for stage in (stage for stage in run.stages if stage not in reports or stage == "blob"):
                yield dg.AssetObservation(names.key(stage), failed.explanation, _fault_metadata(failed), key)
        else:
            reports[outcome.stage] = outcome.report
            yield events.materialization(STAGES.by_name[outcome.stage], outcome.report, _metadata(run, outcome.report))
            if outcome.stage == "index":
                for each in inapplicable_reports(run.store, key):  # or they would stay missing
                    yield events.materialization(STAGES.by_name[each.stage], each.report, each.report.facts)
    if not failed or failed.is_final:  # Dagster keeps one result for each check and partition in a run
        selected = {check.name for check in context.selected_asset_check_keys}
        yield from checks.evaluations(run.store, events, key, selected, reports)
    return failed


def _metadata(run: Run, report: Report) -> dict[str, Any]:
    facts = {name: value for name, value in report.facts.items() if value not in ([], {})}
    if document_id := facts.pop("document_id", None):
        facts["inspector"] = dg.MetadataValue.url(f"{run.store.settings.service_url}/#/documents/{document_id}")
    return facts


def _fault_metadata(failed: Failed) -> dict[str, Any]:
    fault, remedy = failed.fault, {"remedy": failed.remedy} if failed.remedy else {}
    facts = {"error": fault.message, "code": str(fault.code), "failed_in": failed.stage, "retryable": fault.retryable}
    return facts | remedy
