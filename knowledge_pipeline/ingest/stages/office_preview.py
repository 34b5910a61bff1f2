"""The asset `office_preview`: gives an Office file pages to show, and its chunks boxes on those pages."""

from knowledge_pipeline.chunking import boxes_of_each
from knowledge_pipeline.document import Placement
from knowledge_pipeline.errors import ErrorCode, Fault
from knowledge_pipeline.ingest.stages.pages import pages
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.ingest.versions.publish import publishing
from knowledge_pipeline.parsing.formats import format_of, parser_for
from knowledge_pipeline.parsing.office.preview import convert_to_pdf, libreoffice, locate_blocks
from knowledge_pipeline.store.caches import artefacts
from knowledge_pipeline.store.caches.artefacts import key_of
from knowledge_pipeline.store.catalog.documents import Summary
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing import index
from knowledge_pipeline.store.queue import tasks

BoxesByBlock = dict[int, Placement]
NO_LIBREOFFICE = Fault(
    ErrorCode.MISSING_DEPENDENCY, "skipped, since LibreOffice is not installed; `kp doctor` says how"
)


def office_preview(work: Work) -> Output[None]:
    """A PDF of a Word, Excel or PowerPoint file, with each block found on it. Its failure costs only the boxes."""
    found = None if work.is_forced(office_preview) else work.cache.load(boxes_key(work), BoxesByBlock)
    if found is None and libreoffice() is None:
        with work.store.transaction() as db:
            tasks.end(db, work.attempt.task, "done", NO_LIBREOFFICE)
        return Output(None, {"note": NO_LIBREOFFICE.message}, "empty")

    if found is None and _is_disguised_text(work):
        with work.store.transaction() as db:
            tasks.end(db, work.attempt.task, "done")
        return Output(None, {"note": "skipped, since the file is a web page or a text table"}, "empty")

    boxes = found.value if found else _convert_and_locate(work)
    with publishing(work.attempt) as (db, _, document):
        # Chunks from an earlier parser number their blocks differently; they get these boxes when they are cut again.
        if document.summary and document.summary.artefacts["pages"] == work.key(pages):
            chunks = index.parts_by_chunk(db, document.id)
            index.set_boxes(db, dict(zip(chunks, boxes_of_each((chunk.parts for chunk in chunks), boxes), strict=True)))
        tasks.end(db, work.attempt.task, "done")
    return Output(None, {"blocks": work.output(pages).facts["blocks"], "located": len(boxes)}, boxes_key(work))


def boxes_key(work: Work) -> str:
    """Return the cache key of the boxes. It depends on the pages only, so the boxes outlive a change of strategy."""
    return work.stages.key("office_preview", work.document, work.inputs, [work.key(pages), work.data_version(pages)])


def preview_key(pages_key: str) -> str:
    return key_of("preview", pages_key)


def preview_page_count(db: Db, summary: Summary) -> int | None:
    """Return the number of pages in a document's preview, or None if it has none."""
    return artefacts.load(db, key_of("preview_page_count", summary.artefacts["pages"]), int)


def _is_disguised_text(work: Work) -> bool:
    declared = format_of(work.document.name)
    with work.store.blobs.local_path(work.document.blob_sha) as path:
        return parser_for(declared, path) is not declared.parser


def _convert_and_locate(work: Work) -> BoxesByBlock:
    import pymupdf

    document, store, pages_key = work.document, work.store, work.key(pages)
    with store.transaction() as db:
        pdf = None if work.is_forced(office_preview) else artefacts.load_bytes(db, preview_key(pages_key))
    if pdf is None:
        with store.blobs.local_path(document.blob_sha) as path:
            suffix = format_of(document.name).suffixes[0]
            pdf = convert_to_pdf(path, document.name, suffix, store.settings.preview_timeout_seconds)
    boxes, key = locate_blocks(work.value(pages), pdf), boxes_key(work)
    with pymupdf.open(stream=pdf) as preview, store.transaction() as db:
        artefacts.save(db, key_of("preview_page_count", pages_key), "preview", document.blob_sha, preview.page_count)
        artefacts.save_bytes(db, preview_key(pages_key), "preview", document.blob_sha, pdf)
        artefacts.save(db, key, "preview_boxes", document.blob_sha, boxes)
    return boxes
