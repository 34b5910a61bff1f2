"""The asset `sparse_embeddings`."""

from knowledge_pipeline.embedding.sparse import term_counts
from knowledge_pipeline.ingest.stages.chunks import chunks
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work


def sparse_embeddings(work: Work) -> Output[list[dict[int, int]]]:
    """Term counts per chunk, for BM25."""
    texts = [chunk.indexed_text for chunk in work.value(chunks).cut.chunks]
    terms = work.cached(sparse_embeddings, list[dict[int, int]], lambda: list(map(term_counts, texts))).value
    return Output(terms, {"terms": sum(map(len, terms))})
