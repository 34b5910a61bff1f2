"""The checks on each document's partition: its quality findings, and whether its settings are current."""

import warnings
from collections.abc import Collection, Iterator, Mapping

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.provenance import PartitionEvents
from knowledge_pipeline.defs.resources import KnowledgeBase
from knowledge_pipeline.defs.runs import active_runs
from knowledge_pipeline.document import Finding
from knowledge_pipeline.ingest.versions import recipe
from knowledge_pipeline.quality import CHECK_OF, CHECKS
from knowledge_pipeline.store import documents, libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.tasks import Report

SETTINGS_CURRENT = "settings_current"
REPORTED_PER_RUN = 2_000


def specs(names: Names) -> list[dg.AssetCheckSpec]:
    described = [("quality_report", check, description) for check, description in CHECKS.items()]
    described.append(("chunks", SETTINGS_CURRENT, "It was indexed under its library's present settings."))
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # Dagster's version is bounded for this
        return [
            dg.AssetCheckSpec(check, asset=names.key(asset), description=description, partitions_def=names.partitions)
            for asset, check, description in described
        ]


def evaluations(
    store: Store, events: PartitionEvents, key: str, selected: Collection[str], reports: Mapping[str, Report]
) -> Iterator[dg.AssetCheckEvaluation]:
    """The selected checks of one partition. One that holds nothing passes them."""
    if not selected:
        return
    with store.transaction() as db:
        document = next((found for found in documents.by_keys(db, [key]) if found.is_live), None)
    findings = _findings(document, reports.get("quality_report"))
    for check in CHECKS:
        if check in selected:
            faults = [f"{f.severity}: {f.message}" for f in findings if CHECK_OF[f.check] == check]
            yield events.evaluation("quality_report", check, faults)
    if SETTINGS_CURRENT in selected:
        yield from _settings_current(store, events, document)


def definitions(names: Names) -> dg.Definitions:
    """Dagster cannot see a library's settings, so a sensor launches a job to say which partitions are stale."""

    @dg.op(name=names.of("report_staleness"), out={})
    def report_staleness(
        context: dg.OpExecutionContext, knowledge_base: KnowledgeBase
    ) -> Iterator[dg.AssetCheckEvaluation]:
        store = knowledge_base.store
        for document in _misreported(store, REPORTED_PER_RUN):
            yield from _settings_current(
                store, PartitionEvents(context.instance, names, document.partition_key), document
            )

    @dg.job(**names.job("check_settings"))
    def check_settings() -> None:
        """Fail `settings_current` for the documents that a change of settings left stale."""
        report_staleness()

    @dg.sensor(
        name=names.of("settings_sensor"),
        job=check_settings,
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def settings_sensor(
        context: dg.SensorEvaluationContext, knowledge_base: KnowledgeBase
    ) -> dg.RunRequest | dg.SkipReason:
        """Notices when documents turn stale or fresh."""
        if not _misreported(knowledge_base.store, 1):
            return dg.SkipReason("Every partition's check is up to date.")
        if any(run.job_name == check_settings.name for run in active_runs(context.instance)):
            return dg.SkipReason("A run is already reporting.")
        return dg.RunRequest()

    return dg.Definitions(jobs=[check_settings], sensors=[settings_sensor])


def _findings(document: DocumentRow | None, report: Report | None) -> list[Finding]:
    if report is not None:
        return [Finding(*finding) for finding in report.facts.get("findings", ())]
    return list(document.summary.quality.findings) if document and document.summary else []


def _settings_current(
    store: Store, events: PartitionEvents, document: DocumentRow | None
) -> Iterator[dg.AssetCheckEvaluation]:
    changed: list[str] = []
    if document and document.is_current:
        with store.transaction() as db:
            library = libraries.find(db, document.library)
            changed = recipe.changes(document, recipe.wanted(db, library, store.settings)) if library else []
    faults = [f"changed since it was indexed: {', '.join(changed)}. Backfill this partition"] if changed else []
    yield events.evaluation("chunks", SETTINGS_CURRENT, faults)
    if document:  # after the event, and from the same reading, so that the sensor notices if either is outdated
        with store.transaction() as db:
            documents.record_reported(db, document.id, bool(changed))


def _misreported(store: Store, limit: int) -> list[DocumentRow]:
    with store.transaction() as db:
        return [
            document
            for library in libraries.every(db)
            for document in documents.misreported(db, library.id, recipe.wanted(db, library, store.settings), limit)
        ][:limit]
