"""Real chunks to encode, with the queries that they answer, from the BEIR sets of a corpus."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from statistics import fmean

import numpy as np

from knowledge_pipeline.chunking import chunk_document
from knowledge_pipeline.evaluation.beir import read_beir
from knowledge_pipeline.evaluation.metrics import ndcg
from knowledge_pipeline.evaluation.questions import Document, Question, QuestionSet
from knowledge_pipeline.settings import ChunkSettings, Limits

DOCUMENTS_PER_SET = 100


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A part of a labelled set. `owners` has the document of each text."""

    name: str
    texts: list[str]
    owners: list[str]
    queries: list[Question]

    def ndcg(self, text_vectors: np.ndarray, query_vectors: np.ndarray) -> float:
        """By an exact scan, with each document ranked by its best chunk."""
        orders = np.argsort(-query_vectors @ text_vectors.T)
        rankings = (list(dict.fromkeys(self.owners[row] for row in order)) for order in orders)
        return fmean(ndcg(ranking, query.documents) for ranking, query in zip(rankings, self.queries, strict=True))


def sample_chunks(corpus: Path, count: int) -> list[str]:
    """Chunks drawn from each set in turn, so that no long one decides the mix."""
    shuffler = random.Random(0)
    by_set = [
        [text for document in collection.corpus[:DOCUMENTS_PER_SET] for text in _texts(document)]
        for _, collection in _sets(corpus)
    ]
    shuffled = [shuffler.sample(texts, len(texts)) for texts in by_set]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*shuffled))), count))


def excerpts(corpus: Path, chunks: int) -> Iterator[Excerpt]:
    """Of each set, as many relevant documents as fit in so many chunks, and the queries that need no others."""
    for name, collection in _sets(corpus):
        relevant = {document for query in collection.questions for document in query.documents}
        texts, owners = [], []
        for document in (document for document in collection.corpus if document.id in relevant):
            if len(texts) + len(own := _texts(document)) <= chunks:
                texts += own
                owners += [document.id] * len(own)
        kept = set(owners)
        if len(kept) >= DOCUMENTS_PER_SET // 2:  # among fewer, nearly any encoder scores well
            yield Excerpt(
                name, texts, owners, [query for query in collection.questions if query.documents.keys() <= kept]
            )


def _sets(corpus: Path) -> Iterator[tuple[str, QuestionSet]]:
    folders = sorted(file.parent for file in corpus.rglob("corpus.jsonl"))
    if not folders:
        raise SystemExit(f"there is no BEIR set below {corpus}")
    return ((folder.name, read_beir(folder, None, Limits())) for folder in folders)


def _texts(document: Document) -> list[str]:
    return [chunk.indexed_text for chunk in chunk_document(document.parsed, ChunkSettings()).chunks]
