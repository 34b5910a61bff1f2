"""The asset that gives Office files pages to show, and their chunks boxes on those pages."""

from knowledge_pipeline.chunking import boxes_of_each
from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import ErrorCode, Fault
from knowledge_pipeline.ingest.queue.attempts import Kind, Stage
from knowledge_pipeline.ingest.stages.derivation import Derivation
from knowledge_pipeline.ingest.versions.publish import BoxesByBlock, preview_boxes_key, preview_key, publishing
from knowledge_pipeline.parsing.office.preview import convert_to_pdf, libreoffice, locate_blocks
from knowledge_pipeline.store import artefacts, index, tasks
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import Summary
from knowledge_pipeline.store.tasks import Report

NO_LIBREOFFICE = Fault(
    ErrorCode.MISSING_DEPENDENCY, "skipped, since LibreOffice is not installed; `kp doctor` says how"
)


def office_preview(work: Derivation) -> Report:
    """A PDF of a Word, Excel or PowerPoint file, with each block found on it. Its failure costs only the boxes."""
    attempt = work.attempt
    boxes = work.stored.load(preview_boxes_key(work.pages_key), BoxesByBlock)
    if boxes is None and libreoffice() is None:
        with work.store.transaction() as db:
            tasks.end(db, attempt.task, "done", NO_LIBREOFFICE)
        return Report("empty", {"note": NO_LIBREOFFICE.message})

    if boxes is None:
        boxes = _convert_and_locate(work, work.parsed)
    with publishing(attempt) as (db, _, document):
        # Chunks from an earlier parser number their blocks differently; they get these boxes when they are cut again.
        if document.summary and document.summary.artefacts["pages"] == work.pages_key:
            chunks = index.parts_by_chunk(db, document.id)
            found = boxes_of_each((chunk.parts for chunk in chunks), boxes)
            index.set_boxes(db, dict(zip(chunks, found, strict=True)))
        tasks.end(db, attempt.task, "done")
    return Report(preview_key(work.pages_key), {"blocks": sum(1 for _ in work.parsed.blocks()), "located": len(boxes)})


def preview_page_count(db: Db, summary: Summary) -> int | None:
    """None if the document has no preview."""
    return artefacts.load(db, _page_count_key(summary.artefacts["pages"]), int)


def _page_count_key(pages_key: str) -> str:
    return artefacts.key_of("preview_page_count", pages_key)


def _convert_and_locate(work: Derivation, parsed: ParsedDocument) -> BoxesByBlock:
    import pymupdf

    document, store = work.document, work.store
    with store.blobs.local_path(document.blob_sha) as path:
        pdf = convert_to_pdf(path, document.name, store.settings.preview_timeout_seconds)
    boxes = locate_blocks(parsed, pdf)
    with pymupdf.open(stream=pdf) as pages, store.transaction() as db:
        artefacts.save(db, _page_count_key(work.pages_key), "preview", document.blob_sha, pages.page_count)
        artefacts.save_bytes(db, preview_key(work.pages_key), "preview", document.blob_sha, pdf)
        artefacts.save(db, preview_boxes_key(work.pages_key), "preview_boxes", document.blob_sha, boxes)
    return boxes


PREVIEW = Kind(
    "preview",
    Derivation,
    (Stage(office_preview, ("index",)),),
    lambda store, db, document, library: document.preview_error is None,
)
