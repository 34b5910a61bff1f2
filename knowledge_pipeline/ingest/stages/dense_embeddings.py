"""The asset `dense_embeddings`."""

from knowledge_pipeline.ingest.stages.chunks import chunks
from knowledge_pipeline.ingest.stages.encoding import Encoded, encode_passages, encoder_of
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.store.database import Db


def dense_embeddings(work: Work) -> Output[Encoded]:
    """A vector per chunk, encoded only if that exact text has none under the library's profile."""

    def on_batch(db: Db, size: int, done: int, total: int) -> None:
        work.attempt.record_saved(db, size)
        work.attempt.advance(db, "dense_embeddings", done, total)

    profile, passages = work.settings.embedding_profile, [chunk.passage for chunk in work.value(chunks).cut.chunks]
    is_forced = work.is_forced(dense_embeddings)
    with work.attempt.run.breaker.guard(encoder_of(work.store, profile)):
        dense = encode_passages(work.store, profile, passages, work.document.name_id, on_batch, is_forced)
    return Output(dense, {"model": profile.model, "encoded": dense.computed, "reused": len(passages) - dense.computed})
