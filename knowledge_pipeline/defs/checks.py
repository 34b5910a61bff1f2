"""The asset checks: each document's quality and settings, refused files, stopped sources, and alarms."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping

import dagster as dg

from knowledge_pipeline.defs.events import PartitionEvents
from knowledge_pipeline.defs.internals import Type, latest_results, run_events
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import keys_of, watermark_of
from knowledge_pipeline.document import Finding
from knowledge_pipeline.ingest.versions.gaps import backfill_command, unread_message
from knowledge_pipeline.ingest.versions.staleness import changed_inputs_of, wanted_recipes
from knowledge_pipeline.quality import CHECK_OF, CHECKS
from knowledge_pipeline.store.catalog import documents, libraries, recipes
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.intake import seen, sources
from knowledge_pipeline.store.queue import activity, dagster_state, tasks
from knowledge_pipeline.store.queue.tasks import Report
from knowledge_pipeline.store.upkeep.changes import alarms

SETTINGS_CURRENT = "settings_current"
NO_UNREAD_PAGES = "no_unread_pages"
# `inbox_sensor` stores the names of stray files under this key, since a run may not see the inbox.
MISPLACED = "misplaced_in_inbox"
MOST_FAULTS_SHOWN = 20


def _refused_files(db: Db) -> list[str]:
    """No file in the inbox or in a source was refused, or lies outside a library's folder."""
    remedy = "is not in a library's folder, so nothing reads it; move it into one, such as inbox/default/"
    strays = [f"inbox/{name} {remedy}" for name in dagster_state.load(db, MISPLACED) or ()]
    refused = ((library.name, file.error) for library in libraries.every(db) for file in seen.refused(db, library.id))
    return strays + [f"{library}: {error.message}" for library, error in refused if error]


def _stopped_sources(db: Db) -> list[str]:
    """Every source could be listed, and no listing is held because it would delete most of its documents."""
    followed = (source for library in libraries.every(db) for source in sources.of_library(db, library.id))
    return [f"{source.library}: {source.error.message}" for source in followed if source.error]


# A refused file has no partition, so these are unpartitioned checks on `blob`. Each function returns the faults.
INTAKE: Mapping[str, Callable[[Db], list[str]]] = {
    "files_accepted": _refused_files,
    "sources_current": _stopped_sources,
}
SCORES = "library_scores"
# The checks on that asset, each with the kind of alarm that it shows.
ALARMS = {
    "changes_passed": ("change", "No change of settings is held, or has made its library's search clearly worse."),
    "no_clear_fall": ("fall", "No library's score has clearly fallen since its last change of settings."),
    "models_unchanged": ("drift", "Each library's model still gives the vectors that are stored."),
}


def alarm_specs(names: Names) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(check, asset=names.key(SCORES), description=text) for check, (_, text) in ALARMS.items()]


def _faults(db: Db, check: str) -> list[str]:
    return INTAKE[check](db) if check in INTAKE else [a.message for a in alarms(db) if a.kind == ALARMS[check][0]]


def specs(names: Names) -> list[dg.AssetCheckSpec]:
    described = [("quality_report", check, description) for check, description in CHECKS.items()]
    described.append(("chunks", SETTINGS_CURRENT, "It was indexed under its library's present settings."))
    described.append(("index", NO_UNREAD_PAGES, "Every page that shows something was read, and can be found."))
    # pyproject.toml bounds Dagster's version, so a feature in preview cannot change unseen.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        partitioned = [
            dg.AssetCheckSpec(check, asset=names.key(asset), description=description, partitions_def=names.partitions)
            for asset, check, description in described
        ]
    return partitioned + [
        dg.AssetCheckSpec(check, asset=names.key("blob"), description=faults.__doc__)
        for check, faults in INTAKE.items()
    ]


def evaluations(
    store: Store, events: PartitionEvents, key: str, selected: Collection[str], reports: Mapping[str, Report]
) -> Iterator[dg.AssetCheckEvaluation]:
    """Evaluate the selected checks for one partition. An empty partition passes them all."""
    if not selected:
        return
    with store.transaction() as db:
        document = next((found for found in documents.by_keys(db, [key]) if found.is_live), None)
    if (findings := _findings(document, reports.get("quality_report"))) is not None:
        for check in (check for check in CHECKS if check in selected):
            faults = [f"{f.severity}: {f.message}" for f in findings if CHECK_OF[f.check] == check]
            yield events.evaluation("quality_report", check, faults)
    if NO_UNREAD_PAGES in selected and (document is None or document.summary):
        unread = document and unread_message(document)
        yield events.evaluation("index", NO_UNREAD_PAGES, [f"unread_pages: {unread}"] if unread else [])
    if SETTINGS_CURRENT in selected:
        faults = _stale_faults(store, events.names, document)
        yield events.evaluation("chunks", SETTINGS_CURRENT, faults)
        # This is stored after the event, so if the run dies in between, the sensor reports it again.
        with store.transaction() as db:
            recipes.record_reported(db, key, bool(faults))


def unpartitioned_evaluations(
    store: Store, selected: Collection[dg.AssetCheckKey]
) -> Iterator[dg.AssetCheckEvaluation]:
    """Evaluate the selected checks that have no partition."""
    for check in sorted(check for check in selected if check.name in INTAKE or check.name in ALARMS):
        with store.transaction() as db:
            faults = _faults(db, check.name)
        more = [f"and {len(faults) - MOST_FAULTS_SHOWN} more"] if len(faults) > MOST_FAULTS_SHOWN else []
        description = "\n\n".join(faults[:MOST_FAULTS_SHOWN] + more) or None
        yield dg.AssetCheckEvaluation(
            check.asset_key, check.name, not faults, {"faults": len(faults)}, description=description
        )


def outdated_unpartitioned(instance: dg.DagsterInstance, store: Store, names: Names) -> list[dg.AssetCheckEvaluation]:
    """Return the present results of the unpartitioned checks that differ from what Dagster shows."""
    keys = [dg.AssetCheckKey(names.key("blob"), check) for check in INTAKE]
    keys += [spec.key for spec in alarm_specs(names)]
    latest = latest_results(instance, keys)

    def has_ended(run_id: str) -> bool:
        run = instance.get_run_by_id(run_id)
        return not run or run.is_finished

    def is_outdated(present: dg.AssetCheckEvaluation) -> bool:
        shown = latest.get(present.asset_check_key)
        if shown is None:
            return not present.passed
        if not isinstance(shown.evaluation, dg.AssetCheckEvaluation):  # it is only planned
            return has_ended(shown.run_id)
        if present.passed or present.description != shown.evaluation.description:
            return present.description != shown.evaluation.description
        # The UI hides a result that is older than its asset's last materialization, unless both are of one run.
        last = instance.fetch_materializations(present.asset_key, limit=1).records
        later = [made for made in last if made.timestamp > shown.create_timestamp and made.run_id != shown.run_id]
        return any(has_ended(made.run_id) for made in later)

    return list(filter(is_outdated, unpartitioned_evaluations(store, keys)))


def misreported(instance: dg.DagsterInstance, store: Store, names: Names, limit: int) -> list[str]:
    """Return the keys of documents that have turned stale or fresh since Dagster was last told.

    Past `max_partitions`, existing keys go first. Retired ones are included only while no document is queued and the
    partitions fill less than half of the limit.
    """
    with store.transaction() as db:
        wanted = wanted_recipes(db, store.settings)
        keys = [
            key for library_id, recipe in wanted.items() for key in recipes.misreported(db, library_id, recipe, limit)
        ]
    if not keys or not (watermark := watermark_of(instance, store, names)):
        return keys[:limit]
    known = instance.get_dynamic_partitions(names.partitions_name)
    with store.transaction() as db:
        shown = [each.partition_key for each in activity.describe(db, known, wanted, watermark) if each.is_misreported]
        room = 0 if tasks.waiting(db, "text", 1) else max(store.settings.max_partitions // 2 - len(known), 0)
    return (shown or keys[:room])[:limit]


def unevaluated(instance: dg.DagsterInstance, names: Names, run: dg.DagsterRun) -> set[str]:
    """Return the keys whose checks a run planned but did not evaluate. The UI shows no result for them any more."""
    check = dg.AssetCheckKey(names.key("chunks"), SETTINGS_CURRENT)
    if check not in planned_checks(instance, run.run_id):
        return set()
    records = run_events(instance, run.run_id, Type.ASSET_CHECK_EVALUATION)
    results = (record.event_log_entry.get_dagster_event().asset_check_evaluation_data for record in records)
    evaluated = {result.partition for result in results if result.asset_check_key == check}
    return keys_of([run], instance.get_dynamic_partitions(names.partitions_name)) - evaluated


def planned_checks(instance: dg.DagsterInstance, run_id: str) -> set[dg.AssetCheckKey]:
    records = run_events(instance, run_id, Type.ASSET_CHECK_EVALUATION_PLANNED)
    return {record.event_log_entry.get_dagster_event().asset_check_planned_data.asset_check_key for record in records}


def _findings(document: DocumentRow | None, report: Report | None) -> list[Finding] | None:
    """Return None for a document that has not been assessed, whose quality checks can neither pass nor fail."""
    if report is not None:
        return [Finding(*finding) for finding in report.facts.get("findings", ())]
    if document is None:
        return []
    return list(document.summary.quality.findings) if document.summary else None


def _stale_faults(store: Store, names: Names, document: DocumentRow | None) -> list[str]:
    if not (document and document.is_current):
        return []
    with store.transaction() as db:
        library = libraries.find(db, document.library)
        changed = changed_inputs_of(db, library, store.settings, document) if library else []
    remedy = f"Run `{backfill_command(document.library)}`, or the job `{names.of('refresh_library')}`"
    return [f"changed since it was indexed: {', '.join(changed)}. {remedy}"] if changed else []
