"""The asset `index`: swaps a document's chunks and search rows in one transaction, and queues its later work."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from knowledge_pipeline.chunking import boxes_of_each
from knowledge_pipeline.editions.catalog import place
from knowledge_pipeline.ingest.intake.names import chunk_ids
from knowledge_pipeline.ingest.stages.chunks import chunks
from knowledge_pipeline.ingest.stages.context import context_of
from knowledge_pipeline.ingest.stages.dating import dating
from knowledge_pipeline.ingest.stages.dense_embeddings import dense_embeddings
from knowledge_pipeline.ingest.stages.inputs import FELL_BACK, INDEX, kinds_that_apply
from knowledge_pipeline.ingest.stages.office_preview import BoxesByBlock, boxes_key
from knowledge_pipeline.ingest.stages.pages import pages
from knowledge_pipeline.ingest.stages.quality_report import quality_report
from knowledge_pipeline.ingest.stages.sparse_embeddings import sparse_embeddings
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.ingest.versions.contents import missing_sections
from knowledge_pipeline.ingest.versions.generations import (
    generation_key,
    open_generation,
    score_before_refresh,
    settings_of,
    switch_if_ready,
    wanted_generation_id,
)
from knowledge_pipeline.ingest.versions.masking import remove_unmasked
from knowledge_pipeline.ingest.versions.publish import publishing
from knowledge_pipeline.quality import is_private, mask_text
from knowledge_pipeline.store.caches import artefacts
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow, Recipe, Summary
from knowledge_pipeline.store.catalog.labels import Labels
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing import generations, visual
from knowledge_pipeline.store.indexing.context import Context
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.indexing.index import IndexEntry, replace_entries
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline.store.queue.tasks import OvertakenError


def index(work: Work) -> Output[None]:
    """The document's chunks and search rows, published in one transaction that also retires its earlier version."""
    targets = {generation.id: (generation, entries) for generation, entries in _targets(work)}
    summary, has_figures = _summary(work), bool(work.value(pages).figure_pages)
    if work.document.is_indexed:
        score_before_refresh(work.store, work.attempt.library)
    with publishing(work.attempt) as (db, library, document):
        wanted = work.inputs | {INDEX: wanted_generation_id(db, library)}
        needed = {wanted[INDEX]} if document.is_indexed else {wanted[INDEX], library.active_generation_id}
        if not needed <= targets.keys():  # the library switched generations since the entries were prepared
            raise OvertakenError
        recipe = work.stages.recipe(document, wanted, bool(summary.scan_pages), has_figures)
        if work.value(chunks).cut.provisional:  # this value never matches, so the next backfill tries again
            recipe["chunks stage"] = FELL_BACK
        history = documents.versions(db, library.id, document.name)
        documents.save_summary(db, document.id, summary, recipe)
        if (contents := work.value(chunks).contents) != document.contents:  # carried over from an earlier version
            documents.save_contents(db, document.id, contents)
        awaits_scans = _request_visual(db, work, document, wanted, recipe)
        is_searchable = bool(summary.chunks) or document.is_current or not awaits_scans
        if is_searchable:
            _write_entries(db, work, document, [targets[each] for each in sorted(targets.keys() & needed)])
            if not document.is_current:
                visual.withdraw(db, document.name_id)
            documents.make_current(db, document)
        tasks.end(db, work.attempt.task, "done", is_provisional=work.value(chunks).cut.provisional)
        if work.settings.pii_mask:
            remove_unmasked(db, history, work.value(dense_embeddings).keys)
        if is_searchable:
            place(db, document, document.given.over(Labels(summary.metadata)).metadata, *work.value(dating))
    switch_if_ready(work.store, library.name)
    encoded = work.value(dense_embeddings).computed
    facts = {"pages": summary.pages, "chunks": summary.chunks, "searchable": is_searchable}
    return Output(None, facts | {"encoded": encoded, "reused": summary.chunks - encoded})


def _write_entries(
    db: Db, work: Work, document: DocumentRow, targets: Sequence[tuple[Generation, list[IndexEntry]]]
) -> None:
    boxes = _preview_boxes(db, work)
    is_forced = "index" in work.stages.with_descendants(work.attempt.run.force)
    for generation, entries in targets:
        context = context_in_index(work, document, entries)
        if is_forced:  # clear first, since unchanged rows would otherwise be kept
            replace_entries(db, generation, document.name_id, document.id, [])
        replace_entries(db, generation, document.name_id, document.id, _with_boxes(entries, boxes), context)


def _targets(work: Work) -> Iterator[tuple[Generation, list[IndexEntry]]]:
    """Yield the generations to write to: the wanted one and, for a new version during a move, the active one too."""
    wanted, entries = _target(work, generation_key(work.settings))
    yield wanted, entries
    with work.store.transaction() as db:
        library = libraries.find(db, work.document.library)
        active = generations.get(db, library.active_generation_id if library else None)
    if active and active.id != wanted.id and not work.document.is_indexed:
        yield _target(Work(work.stages, work.attempt, settings_of(active, work.settings)), active.key)


def _target(work: Work, key: str) -> tuple[Generation, list[IndexEntry]]:
    entries = entries_of(work)
    return open_generation(work.store, work.attempt.library, key, len(entries[0].vector) if entries else None), entries


def entries_of(work: Work) -> list[IndexEntry]:
    mapped, dense = work.value(chunks).mapped, work.value(dense_embeddings)
    ids = chunk_ids(work.document.library, work.document.name_in_ids, (chunk.content for chunk in mapped))
    return list(map(IndexEntry, ids, mapped, dense.keys, dense.vectors, work.value(sparse_embeddings)))


def context_in_index(work: Work, document: DocumentRow, entries: Sequence[IndexEntry]) -> Context:
    contents = work.value(chunks).contents
    return context_of(
        document.name,
        document.metadata,
        work.value(pages),
        [entry.chunk for entry in entries],
        page_offset=contents.page_offset if contents else 0,
        is_masked=work.settings.pii_mask,
    )


def _request_visual(db: Db, work: Work, document: DocumentRow, wanted: Recipe, recipe: Recipe) -> bool:
    """Queue the document's scan pages for the visual model if they need it, and return whether they do."""
    if not recipe.get("visual"):
        tasks.withdraw(db, document.id, "visual")
        if document.is_current:
            visual.withdraw(db, document.name_id)
        return False
    if (
        document.visual_state == "done"
        and document.is_current
        and "visual_index" not in work.stages.stale(document, wanted)
    ):
        return False
    tasks.request(db, document.id, "visual")
    return True


def _preview_boxes(db: Db, work: Work) -> BoxesByBlock:
    """Return the boxes that an Office file's preview gave its blocks, and queue a preview if it has none."""
    if "preview" not in kinds_that_apply(work.document, has_scans=False):
        return {}
    boxes = artefacts.load(db, boxes_key(work), BoxesByBlock)
    if boxes is None or work.document.preview_state is None:
        tasks.request(db, work.document.id, "preview")
    return boxes or {}


def _with_boxes(entries: Sequence[IndexEntry], boxes: BoxesByBlock) -> Sequence[IndexEntry]:
    if not boxes:
        return entries
    found = zip(entries, boxes_of_each((entry.chunk.parts for entry in entries), boxes), strict=True)
    return [replace(entry, chunk=replace(entry.chunk, boxes=its_boxes)) for entry, its_boxes in found]


def _summary(work: Work) -> Summary:
    parsed, cut, settings = work.value(pages), work.value(chunks).cut, work.settings
    return Summary(
        page_kind=parsed.page_kind,
        pages=len(parsed.pages),
        scan_pages=parsed.scan_pages,
        chunks=len(cut.chunks),
        chunk_strategy=cut.strategy,
        embedding_model=settings.embedding_profile.model,
        notes=parsed.notes + cut.notes + missing_sections(work.value(chunks).contents),
        quality=work.value(quality_report),
        artefacts=work.cache_keys,
        unread_pages=parsed.unread_pages,
        metadata={key: mask_text(text) if settings.pii_mask else text for key, text in parsed.metadata.items()},
        url="" if settings.pii_mask and is_private(parsed.url) else parsed.url,
    )
