"""Finds the documents that a change of settings or code has made stale, and queues them for a backfill."""

from collections.abc import Iterator
from dataclasses import dataclass

from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.stages.inputs import INDEX
from knowledge_pipeline.ingest.stages.stage import changed_inputs
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.ingest.versions.generations import wanted_generation_id
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store import documents, libraries, tasks
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.documents import DocumentRow, Recipe
from knowledge_pipeline.store.libraries import LibraryRow

UNFINISHED = ("pending", "processing")


@dataclass(frozen=True, slots=True)
class Outdated:
    """A document that is stale or unfinished, with the inputs that `changed` and the most it needs to `recompute`."""

    document: DocumentRow
    changed: tuple[str, ...]
    recompute: tuple[str, ...]


def wanted_recipe(db: Db, library: LibraryRow, settings: Settings) -> Recipe:
    """Return today's inputs. A document is fresh if they contain its recipe."""
    return STAGES.inputs(library.settings, settings) | {INDEX: wanted_generation_id(db, library)}


def changes(db: Db, library: LibraryRow, settings: Settings, document: DocumentRow) -> list[str]:
    return changed_inputs(document, wanted_recipe(db, library, settings))


def outdated(store: Store, library: str) -> Iterator[Outdated]:
    with store.snapshot() as db:
        found = libraries.get(db, library)
        wanted, live = wanted_recipe(db, found, store.settings), documents.live(db, found.id)
    text, visual = ([stage.name for stage in STAGES.of_kind(kind)] for kind in ("text", "visual"))
    for document in live:
        changed, awaits_scans = changed_inputs(document, wanted), document.visual_state in UNFINISHED
        if changed or awaits_scans or document.text_state in UNFINISHED:
            has_scans = wanted["visual"] and document.summary and document.summary.scan_pages
            stale = {*STAGES.stale(document, wanted), *(visual if awaits_scans else ())} - {"blob"}
            recompute = (name for name in text + (visual if has_scans else []) if name in stale)
            yield Outdated(document, tuple(changed), tuple(recompute))


def request_refresh(store: Store, library: str, holder: int | None = None) -> list[Admission]:
    due = list(outdated(store, library))
    for document in (each.document for each in due if each.changed):
        with store.transaction() as db:
            documents.lock_name(db, document.library_id, document.name)
            if any(still.is_live for still in documents.by_ids(db, [document.id])):
                tasks.request(db, document.id, "text", holder)
    return [Admission(each.document.id, skipped=False) for each in due]
