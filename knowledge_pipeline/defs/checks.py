"""The checks on each document's partition: its quality findings, and whether its settings are current."""

import warnings
from collections.abc import Collection, Iterator, Mapping

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime.events import PartitionEvents
from knowledge_pipeline.document import Finding
from knowledge_pipeline.ingest.versions.staleness import changes, wanted_recipe
from knowledge_pipeline.quality import CHECK_OF, CHECKS
from knowledge_pipeline.store import documents, libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.tasks import Report

SETTINGS_CURRENT = "settings_current"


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
    """Evaluate the selected checks for one partition. An empty partition passes them all."""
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
        yield from settings_current(store, events, document)


def _findings(document: DocumentRow | None, report: Report | None) -> list[Finding]:
    if report is not None:
        return [Finding(*finding) for finding in report.facts.get("findings", ())]
    return list(document.summary.quality.findings) if document and document.summary else []


def settings_current(
    store: Store, events: PartitionEvents, document: DocumentRow | None
) -> Iterator[dg.AssetCheckEvaluation]:
    changed: list[str] = []
    if document and document.is_current:
        with store.transaction() as db:
            library = libraries.find(db, document.library)
            changed = changes(db, library, store.settings, document) if library else []
    faults = [f"changed since it was indexed: {', '.join(changed)}. Backfill this partition"] if changed else []
    yield events.evaluation("chunks", SETTINGS_CURRENT, faults)
    if document:  # after the event, and from the same reading, so that the sensor notices if either is outdated
        with store.transaction() as db:
            documents.record_reported(db, document.id, bool(changed))


def misreported(store: Store, limit: int) -> list[DocumentRow]:
    with store.transaction() as db:
        return [
            document
            for library in libraries.every(db)
            for document in documents.misreported(db, library.id, wanted_recipe(db, library, store.settings), limit)
        ][:limit]
