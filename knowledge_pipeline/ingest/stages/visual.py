"""The assets that make scan pages findable by their looks."""

from knowledge_pipeline.embedding.visual import visual_encoder
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.names import chunk_ids
from knowledge_pipeline.ingest.queue.attempts import Attempt, Kind, Stage
from knowledge_pipeline.ingest.versions.publish import publishing, withdraw
from knowledge_pipeline.parsing.render import render_page
from knowledge_pipeline.store import documents, tasks, visual
from knowledge_pipeline.store.artefacts import key_of
from knowledge_pipeline.store.tasks import Report


def visual_embeddings(attempt: Attempt) -> Report:
    """A multi-vector per scan page. Each is saved as it is made, so that a retry resumes."""
    document, store = attempt.document, attempt.store
    wanted, model = _scan_pages(attempt), store.settings.visual_model
    with store.transaction() as db:
        missing = sorted(set(wanted) - visual.saved_pages(db, document.blob_sha, model))
    if missing:
        encoder = visual_encoder(store.settings)
        with store.blobs.local_path(document.blob_sha) as path:
            for done, page in enumerate(missing, 1):
                patches = encoder.encode_page(render_page(path, document.name, page))
                with store.transaction() as db:
                    visual.save_page(db, document.blob_sha, model, page, patches)
                    tasks.record_saved(db, attempt.task, 1)
                    attempt.advance(db, "visual_embeddings", done, len(missing))
    facts = {"model": model, "encoded": len(missing), "reused": len(wanted) - len(missing)}
    return Report(key_of("visual", document.blob_sha, model, wanted), facts)


def visual_index(attempt: Attempt) -> Report:
    """A document's scan pages, published in one transaction. A pure scan becomes current here."""
    encoded = visual_embeddings(attempt)  # nothing to do, unless this asset was selected alone
    wanted = _scan_pages(attempt)
    with publishing(attempt) as (db, library, document):
        if wanted and not document.is_current:
            withdraw(db, document)
            documents.make_current(db, document)
        elif not document.is_current:  # `visual` was turned off meanwhile, so there is nothing to wait for
            tasks.request(db, document.id, "text")
        if document.is_current or wanted:
            ids = chunk_ids(library.name, document.name, (f"scan page {page}" for page in wanted))
            visual.publish(db, document, attempt.store.settings.visual_model, dict(zip(wanted, ids, strict=True)))
        tasks.end(db, attempt.task, "done")
    return Report(encoded.data_version, {"scan_pages": len(wanted)})


def _scan_pages(attempt: Attempt) -> tuple[int, ...]:
    document, settings = attempt.document, attempt.library.settings
    found = document.summary.scan_pages if document.summary and settings.visual else ()
    if len(found) > settings.max_scan_pages:
        reason = f"has {len(found)} scanned pages, and at most {settings.max_scan_pages} are encoded"
        remedy = "split it, or raise the library's max_scan_pages and run `kp backfill`"
        raise IngestError(ErrorCode.TOO_MANY_SCAN_PAGES, f"{document.name} {reason}; {remedy}")
    return found


VISUAL: Kind[Attempt] = Kind(
    "visual",
    lambda attempt: attempt,
    (Stage(visual_embeddings, ("scan_pages",)), Stage(visual_index, ("visual_embeddings",))),
    lambda store, db, document, library: True,  # a change of settings reaches it through the text's recipe
)
