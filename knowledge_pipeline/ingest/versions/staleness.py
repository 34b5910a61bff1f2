"""Finds the documents that a change of settings or code has made stale, and queues them for a backfill."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from knowledge_pipeline.errors import UsageError, spelling_hint
from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.stages.inputs import INDEX
from knowledge_pipeline.ingest.stages.stage import changed_inputs
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.ingest.versions.generations import is_wanted, wanted_generation_id
from knowledge_pipeline.settings import LibrarySettings, Settings
from knowledge_pipeline.store.catalog import documents, libraries, recipes
from knowledge_pipeline.store.catalog.documents import DocumentRow, Recipe
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.queue import activity, tasks
from knowledge_pipeline.store.queue.tasks import TaskKind

BATCH_SIZE = 1_000


@dataclass(frozen=True, slots=True)
class Outdated:
    """A stale or unfinished document, with the inputs that `changed` and the stages it may need to `recompute`."""

    document: DocumentRow
    changed: tuple[str, ...]
    recompute: tuple[str, ...]


def wanted_recipe(db: Db, library: LibraryRow, settings: Settings) -> Recipe:
    """Return the current value of every input. A document is fresh if its recipe is a subset of them."""
    return STAGES.inputs(library.settings, settings) | {INDEX: wanted_generation_id(db, library)}


def wanted_recipes(db: Db, settings: Settings) -> dict[int, Recipe]:
    """Return the wanted recipe of each library, by its id."""
    return {library.id: wanted_recipe(db, library, settings) for library in libraries.every(db)}


def changed_inputs_of(db: Db, library: LibraryRow, settings: Settings, document: DocumentRow) -> list[str]:
    return changed_inputs(document, wanted_recipe(db, library, settings))


def is_up_to_date(store: Store, library: LibraryRow) -> bool:
    """Tell whether the active index reflects the library's settings in full."""
    with store.snapshot() as db:
        stale = recipes.stale_ids(db, library.id, wanted_recipe(db, library, store.settings), 1)
        return not stale and is_wanted(generations.get(db, library.active_generation_id), library.settings)


def outdated(
    store: Store, library: str, force: Collection[str] = (), settings: LibrarySettings | None = None
) -> Iterator[Outdated]:
    """Yield the stale and unfinished documents, and those to which a stage in `force` applies.

    If `settings` are given, they are used in place of the library's own.
    """
    for name in set(force) - set(STAGES.by_name):
        raise UsageError(f"there is no stage {name!r}; {spelling_hint(name, list(STAGES.by_name))}")
    with store.snapshot() as db:
        found = libraries.get(db, library)
        wanted = wanted_recipe(db, replace(found, settings=settings or found.settings), store.settings)
        if force:
            ids = documents.live_ids(db, found.id)
        else:
            ids = sorted({*recipes.stale_ids(db, found.id, wanted), *activity.unfinished_ids(db, found.id)})
    text, visual = ([stage.name for stage in STAGES.of_kind(kind)] for kind in ("text", "visual"))
    for document in _live(store, ids):
        changed, awaits_scans = changed_inputs(document, wanted), document.visual_state in ("pending", "processing")
        forced = [name for name in force if STAGES.by_name[name].kind in _kinds_of(document)]
        if changed or forced or document.is_owed:
            has_scans = wanted["visual"] and document.summary and document.summary.scan_pages
            stale = {*STAGES.stale(document, wanted), *(visual if awaits_scans else ())} - {"blob"}
            due = {*stale.intersection(text + (visual if has_scans else [])), *forced}
            yield Outdated(document, tuple(changed), tuple(stage.name for stage in STAGES if stage.name in due))


def request_refresh(
    store: Store, library: str, lease_token: int | None = None, force: Collection[str] = ()
) -> list[Admission]:
    admitted = []
    for each in outdated(store, library, force):
        document = each.document
        kinds = {STAGES.by_name[name].kind for name in force} & _kinds_of(document)
        if each.changed:
            kinds.add("text")
        for kind in kinds:
            with store.transaction() as db:
                documents.lock_name(db, document.library_id, document.name)
                if any(still.is_live for still in documents.by_ids(db, [document.id])):
                    tasks.request(db, document.id, kind, lease_token)
        admitted.append(Admission(document.id, skipped=False))
    return admitted


def _live(store: Store, ids: Sequence[int]) -> Iterator[DocumentRow]:
    for start in range(0, len(ids), BATCH_SIZE):
        with store.transaction() as db:
            rows = documents.by_ids(db, ids[start : start + BATCH_SIZE])
        yield from (row for row in rows if row.is_live)


def _kinds_of(document: DocumentRow) -> set[TaskKind]:
    states: dict[TaskKind, object] = {"text": True, "visual": document.visual_state, "preview": document.preview_state}
    return {kind for kind, state in states.items() if state}
