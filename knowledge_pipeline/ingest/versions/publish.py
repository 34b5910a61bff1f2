"""The transactions that change what search sees: publishing a version, and taking a name out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from knowledge_pipeline.chunking import boxes_of_each
from knowledge_pipeline.document import Box, Note
from knowledge_pipeline.ingest.queue.attempts import Attempt
from knowledge_pipeline.ingest.stages.derivation import Derivation
from knowledge_pipeline.ingest.versions import recipe
from knowledge_pipeline.ingest.versions.generations import open_generation, settings_of, switch_if_ready
from knowledge_pipeline.parsing.formats import OFFICE_SUFFIXES, suffix_of
from knowledge_pipeline.store import artefacts, documents, generations, index, libraries, tasks, visual
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import DocumentRow, Recipe, Summary
from knowledge_pipeline.store.generations import Generation
from knowledge_pipeline.store.index import Entry
from knowledge_pipeline.store.libraries import LibraryRow
from knowledge_pipeline.store.tasks import OvertakenError

BoxesByBlock = dict[int, tuple[Box, ...]]


@contextmanager
def publishing(attempt: Attempt) -> Iterator[tuple[Db, LibraryRow, DocumentRow]]:
    """Lock the name, and check again for a deletion, a newer version, a later attempt and changed settings."""
    with attempt.store.transaction() as db:
        library = libraries.find(db, attempt.library.name, lock="share")
        documents.lock_name(db, attempt.library.id, attempt.document.name)
        tasks.advance(db, attempt.task, "publishing")
        document = documents.get(db, attempt.document.id)
        if library is None or (library.settings, document.contents) != (
            attempt.library.settings,
            attempt.document.contents,
        ):
            raise OvertakenError
        yield db, library, document


def publish_text(work: Derivation) -> bool:
    """Publish a document's chunks. Says False of a pure scan, which waits for its pages' vectors instead."""
    attempt = work.attempt
    targets = {generation.id: (generation, entries) for generation, entries in _targets(work)}
    summary = _summary(work)
    with publishing(attempt) as (db, library, document):
        wanted = recipe.wanted(db, library, work.store.settings)
        needed = {wanted[recipe.INDEX]} if document.is_current else {wanted[recipe.INDEX], library.active_generation_id}
        if not needed <= targets.keys():
            raise OvertakenError
        made_with = recipe.used(wanted, document.name, work.parsed, work.chunking)
        documents.save_summary(db, document.id, summary, made_with)
        awaits_pages = _owe_visual(db, document, made_with)
        is_searchable = bool(work.chunks) or document.is_current or not awaits_pages
        if is_searchable:
            boxes = _preview_boxes(db, attempt, work.pages_key)
            for generation_id in sorted(targets.keys() & needed):
                generation, entries = targets[generation_id]
                index.replace_entries(db, generation, document.name_id, document.id, _with_boxes(entries, boxes))
            if not document.is_current:
                visual.withdraw(db, document.name_id)
            documents.make_current(db, document)
        tasks.end(db, attempt.task, "done")
    switch_if_ready(work.store, library.name)
    return is_searchable


def withdraw(db: Db, document: DocumentRow) -> None:
    """Take a name out of search, in every generation. The caller holds its lock."""
    for generation in generations.of_library(db, document.library_id):
        index.replace_entries(db, generation, document.name_id, document.id, [])
    visual.withdraw(db, document.name_id)


def preview_key(pages_key: str) -> str:
    return artefacts.key_of("preview", pages_key)


def preview_boxes_key(pages_key: str) -> str:
    return artefacts.key_of("preview_boxes", pages_key)


def _targets(work: Derivation) -> Iterator[tuple[Generation, list[Entry]]]:
    """The wanted generation; and for a new version, while the library moves, also the one that answers."""
    wanted = _open(work)
    yield wanted, work.entries
    with work.store.transaction() as db:
        library = libraries.find(db, work.document.library)
        active = generations.get(db, library.active_generation_id if library else None)
    if active and active.id != wanted.id and not work.document.is_current:
        earlier = Derivation(work.attempt, settings_of(active, work.settings))
        yield _open(earlier, active.key), earlier.entries


def _open(work: Derivation, key: str | None = None) -> Generation:
    dimension = len(work.entries[0].vector) if work.entries else None
    return open_generation(work.store, work.attempt.library, key or recipe.generation_key(work.settings), dimension)


def _owe_visual(db: Db, document: DocumentRow, made_with: Recipe) -> bool:
    if not made_with.get("visual"):
        tasks.withdraw(db, document.id, "visual")
        if document.is_current:
            visual.withdraw(db, document.name_id)
        return False
    before = document.recipe or {}
    deciding = (*recipe.VISUAL, *recipe.PARSING)
    if (
        document.visual_state == "done"
        and document.is_current
        and all(before.get(k) == made_with.get(k) for k in deciding)
    ):
        return False
    tasks.request(db, document.id, "visual")
    return True


def _preview_boxes(db: Db, attempt: Attempt, pages_key: str) -> BoxesByBlock:
    """The boxes that an Office file's preview gave its blocks; if it has none yet, it is owed one."""
    if suffix_of(attempt.document.name) not in OFFICE_SUFFIXES:
        return {}
    boxes = artefacts.load(db, preview_boxes_key(pages_key), BoxesByBlock)
    if boxes is None or attempt.document.preview_state is None:
        tasks.request(db, attempt.document.id, "preview")
    return boxes or {}


def _with_boxes(entries: Sequence[Entry], boxes: Mapping[int, Sequence[Box]]) -> Sequence[Entry]:
    if not boxes:
        return entries
    found = zip(entries, boxes_of_each((entry.chunk.parts for entry in entries), boxes), strict=True)
    return [replace(entry, chunk=replace(entry.chunk, boxes=its_boxes)) for entry, its_boxes in found]


def _summary(work: Derivation) -> Summary:
    parsed, settings = work.parsed, work.settings
    notes = parsed.notes + work.chunking.notes
    if parsed.scan_pages and not (settings.visual or settings.ocr):
        remedy = f"run `kp library set {work.document.library} ocr=true` (or visual=true), then `kp backfill`"
        notes += (Note("scans_not_searchable", f"{len(parsed.scan_pages)} scanned pages cannot be found; {remedy}"),)
    return Summary(
        page_kind=parsed.page_kind,
        pages=len(parsed.pages),
        scan_pages=parsed.scan_pages,
        chunks=len(work.chunks),
        chunk_strategy=work.chunking.strategy,
        embedding_model=settings.embedding_profile.model,
        notes=notes,
        quality=work.quality,
        artefacts=work.keys,
    )
