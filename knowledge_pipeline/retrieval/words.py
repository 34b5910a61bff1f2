"""Scores chunks and pages by a query's words, as a share of the highest BM25 score that the query allows."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.analysis.terms import BM25_B, BM25_K1
from knowledge_pipeline.retrieval.bm25 import MAX_TERMS, SparseQuery, idf
from knowledge_pipeline.retrieval.identity import Naming
from knowledge_pipeline.store.evidence import ChunkEvidence, PageEvidence

Numbers = NDArray[np.float64]

CHUNK_B = 0.2  # lower than the sparse leg's, since the longest chunks are tables, whose length is mostly figures
PAGE_K1, PAGE_B = 1.2, 0.75  # the textbook values: pages differ in length far more than chunks do
WITHIN_DOCUMENT = 0.5  # of a term's weight comes from its rarity in the document, and the rest from the library's
PRIOR_PAGES = 10  # a document's own counts are trusted once it has more pages than this
SPENT = 0.9  # of the weight of a word that named the document no longer tells its passages apart
MOST_GAIN = 1.5  # of the other words' weight; one weak word beside a long name is little to go by


class Words:
    """The weights of a query's terms: the library's, or a document's own once `weigh_within` has seen its pages."""

    def __init__(self, query: SparseQuery) -> None:
        absent = [term for term in query.weights if term not in query.frequencies]
        self.terms = [*query.bm25.weights, *absent[:MAX_TERMS]]
        self.ceiling = query.ceiling
        self._query = query
        self._asked = np.array([query.weights[term] for term in self.terms])
        self._required = np.array([term not in query.optional for term in self.terms])
        self._frequencies = np.array([query.frequencies.get(term, 0) for term in self.terms])
        self._idf = np.array([idf(query.rows, frequency) for frequency in self._frequencies])
        self._library = self._asked * self._idf / (query.ceiling or 1)
        self._within: dict[int, Numbers] = {}
        self._page_length: float | None = None

    def weigh_within(self, pages: Sequence[PageEvidence]) -> None:
        """Weigh the terms anew for each of these documents. A word on most of its pages tells none of them apart."""
        self._page_length = float(np.mean([page.length for page in pages])) or 1
        chunks_per_page = max(self._page_length / self._query.mean_length, 1)
        expected = 1 - (1 - self._frequencies / self._query.rows) ** chunks_per_page
        for name, own in groupby(sorted(pages, key=lambda page: page.name_id), lambda page: page.name_id):
            held = self._counts(list(own)) > 0
            total, frequencies = len(held) + PRIOR_PAGES, held.sum(axis=0) + PRIOR_PAGES * expected
            local = np.array([idf(total, frequency) for frequency in frequencies]) / idf(total, 0)
            weights = self._asked * (
                WITHIN_DOCUMENT * local + (1 - WITHIN_DOCUMENT) * self._idf / idf(self._query.rows, 0)
            )
            self._within[name] = self._as_shares(weights)

    def weights_in(self, name_id: int, naming: Naming | None) -> Numbers:
        """Return the weights for a document's passages. The words that named it hand their weight to the others."""
        weights = self._within.get(name_id, self._library)
        if naming and naming.terms:
            left = weights * (1 - SPENT * np.array([term in naming.terms for term in self.terms]))
            weights = np.minimum(self._as_shares(left), MOST_GAIN * left)
        return weights

    def bm25(self, chunks: Sequence[ChunkEvidence]) -> Numbers:
        """Return the plain BM25 score of each chunk, which is the sparse leg's."""
        scores: Numbers = (self._matched(chunks, BM25_K1, BM25_B, self._query.mean_length) * self._library).sum(axis=1)
        return scores * self._query.ceiling

    def chunk_shares(self, chunks: Sequence[ChunkEvidence], named: Mapping[int, Naming]) -> Numbers:
        return self._shares(chunks, self._matched(chunks, BM25_K1, CHUNK_B, self._query.mean_length), named)

    def page_shares(self, pages: Sequence[PageEvidence], named: Mapping[int, Naming]) -> Numbers:
        mean_length = self._page_length or float(np.mean([page.length for page in pages])) or 1
        return self._shares(pages, self._matched(pages, PAGE_K1, PAGE_B, mean_length), named)

    def telling_weights(self, name_id: int, naming: Naming | None) -> dict[int, float]:
        """Return the weights of the terms that tell a document's passages apart: all but those that named it."""
        weights = zip(self.terms, self.weights_in(name_id, naming).tolist(), strict=True)
        return {term: weight for term, weight in weights if not (naming and term in naming.terms)}

    def _shares(
        self, rows: Sequence[ChunkEvidence | PageEvidence], matched: Numbers, named: Mapping[int, Naming]
    ) -> Numbers:
        names = np.array([row.name_id for row in rows])
        shares: Numbers = matched @ self._library
        for name in (named.keys() | self._within.keys()) & set(names.tolist()):
            shares[names == name] = matched[names == name] @ self.weights_in(name, named.get(name))
        return shares

    def _as_shares(self, weights: Numbers) -> Numbers:
        return weights / float(weights[self._required].sum() or weights.sum())

    def _matched(self, rows: Sequence[ChunkEvidence | PageEvidence], k1: float, b: float, mean: float) -> Numbers:
        counts, lengths = self._counts(rows), np.array([row.length for row in rows])
        matched: Numbers = counts / (counts + k1 * (1 - b + b * lengths[:, None] / mean))
        return matched

    def _counts(self, rows: Sequence[ChunkEvidence | PageEvidence]) -> Numbers:
        return np.array([row.counts for row in rows], dtype=float).reshape(len(rows), len(self.terms))
