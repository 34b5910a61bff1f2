"""The asset `visual_index`."""

from knowledge_pipeline.ingest.intake.names import chunk_ids
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.visual_embeddings import visual_embeddings
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.ingest.versions.publish import publishing, withdraw
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.indexing import visual
from knowledge_pipeline.store.queue import tasks


def visual_index(work: Work) -> Output[None]:
    """A document's scan pages, published in one transaction. A pure scan becomes current here."""
    encoded = work.value(visual_embeddings)
    with publishing(work.attempt) as (db, library, document):
        if encoded and not document.is_current:
            withdraw(db, document)
            documents.make_current(db, document)
        elif not document.is_current:  # `visual` was turned off meanwhile, so there is nothing to wait for
            tasks.request(db, document.id, "text")
        if document.is_current or encoded:
            ids = chunk_ids(library.name, document.name_in_ids, (f"scan page {page}" for page in encoded))
            visual.publish(db, document, work.store.settings.visual_model, dict(zip(encoded, ids, strict=True)))
        tasks.end(db, work.attempt.task, "done")
    return Output(None, {"scan_pages": len(encoded)})
