"""The asset `sparse_embeddings`."""

from knowledge_pipeline.analysis.packed_terms import PackedTerms, pack
from knowledge_pipeline.analysis.terms import term_counts
from knowledge_pipeline.ingest.stages.chunks import chunks
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work


def sparse_embeddings(work: Work) -> Output[list[PackedTerms]]:
    """Term counts per chunk, for BM25."""
    texts = (chunk.indexed_text for chunk in work.value(chunks).cut.chunks)
    packed = work.cached(sparse_embeddings, list[str], lambda: [pack(term_counts(text)) for text in texts]).value
    terms = list(map(PackedTerms, packed))
    return Output(terms, {"terms": sum(map(len, terms))})
