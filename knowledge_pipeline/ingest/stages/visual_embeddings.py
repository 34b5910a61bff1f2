"""The asset `visual_embeddings`: encodes pictures of scan pages, so that they can be found by their looks."""

from knowledge_pipeline.embedding.visual import visual_encoder
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.parsing.render import render_page
from knowledge_pipeline.store.caches.artefacts import key_of
from knowledge_pipeline.store.caches.revisions import Revisions
from knowledge_pipeline.store.indexing import visual
from knowledge_pipeline.store.queue import tasks


def visual_embeddings(work: Work) -> Output[tuple[int, ...]]:
    """A multi-vector per scan page. Each is saved as it is made, so that a retry resumes."""
    document, store = work.document, work.store
    wanted, model = _wanted_pages(work), store.settings.visual_model
    with store.transaction() as db:
        saved = set() if work.is_forced(visual_embeddings) else visual.saved_pages(db, document.blob_sha, model)
    if missing := sorted(set(wanted) - saved):
        encoder = visual_encoder(store.settings, Revisions(store))
        with store.blobs.local_path(document.blob_sha) as path:
            for done, page in enumerate(missing, 1):
                patches = encoder.encode_page(render_page(path, document.name, page))
                with store.transaction() as db:
                    visual.save_page(db, document.blob_sha, model, page, patches)
                    tasks.record_saved(db, work.attempt.task, 1)
                    work.attempt.advance(db, "visual_embeddings", done, len(missing))
    facts = {"model": model, "encoded": len(missing), "reused": len(wanted) - len(missing)}
    return Output(wanted, facts, key_of("visual", document.blob_sha, model, wanted))


def _wanted_pages(work: Work) -> tuple[int, ...]:
    document, settings = work.document, work.settings
    found = document.summary.scan_pages if document.summary and settings.visual else ()
    if len(found) > settings.max_scan_pages:
        reason = f"has {len(found)} scanned pages, and at most {settings.max_scan_pages} are encoded"
        remedy = "split it, or raise the library's max_scan_pages and run `kp backfill`"
        raise IngestError(ErrorCode.TOO_MANY_SCAN_PAGES, f"{document.name} {reason}; {remedy}")
    return found
