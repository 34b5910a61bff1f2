"""BM25 over the libraries in scope, taken as one collection so that their scores can be compared."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from knowledge_pipeline.analysis.terms import BM25_B, BM25_K1, QueryTerms
from knowledge_pipeline.analysis.typos import Corrections, corrections
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.search.evidence import Reader
from knowledge_pipeline.store.search.legs import Bm25, Rows

CORRECTED = 0.75  # the share of a mistyped word's weight that goes to its correction
MAX_TERMS = 256  # if a whole page is pasted as the query, only its rarest terms are used


@dataclass(frozen=True)
class SparseQuery:
    """`bm25` has the query's terms that occur in some row, the heaviest first. `weights` has all, before IDF."""

    bm25: Bm25
    weights: Mapping[int, float]
    rows: int
    corrected: Corrections

    @cached_property
    def terms(self) -> list[int]:
        """The terms in the order of a candidate's `counts`."""
        return [*self.bm25.weights, *[term for term in self.weights if term not in self.bm25.frequencies][:MAX_TERMS]]

    def weight(self, term: int) -> float:
        return self.weights[term] * idf(self.rows, self.bm25.frequencies.get(term, 0))


def weigh(db: Db, scope: Sequence[Rows], terms: QueryTerms) -> SparseQuery:
    """Correct the query's unknown words, and give each term its IDF."""
    rows = sum(each.generation.row_count for each in scope)
    mean_length = sum(each.generation.total_length for each in scope) / max(rows, 1) or 1

    def frequencies_of(asked: Collection[int]) -> dict[int, int]:
        return dict(sum((Counter(each.frequencies(db, asked)) for each in scope), Counter()))

    frequencies, weights = frequencies_of(terms.weights), dict(terms.weights)
    unknown = {term: word for term, word in terms.words.items() if term not in frequencies}
    corrected = corrections(unknown, frequencies_of)
    names = {row.term_id for each in scope for row in Reader(db, each.generation, each.filter).identities(corrected, 1)}
    corrected = {term: each for term, each in corrected.items() if term not in names}  # a folder's name is no typo
    for term, each in corrected.items():
        weights = dict.fromkeys(each.terms, weights[term] * CORRECTED / len(each.terms)) | weights
        weights[term] *= 1 - CORRECTED
        frequencies |= frequencies_of(each.terms)
    scored = {term: weight * idf(rows, frequencies.get(term, 0)) for term, weight in weights.items()}
    present = sorted(frequencies, key=lambda term: (-scored[term], term))[:MAX_TERMS]
    flat, per_length = BM25_K1 * (1 - BM25_B), BM25_K1 * BM25_B / mean_length
    bm25 = Bm25({term: scored[term] for term in present}, frequencies, flat, per_length)
    return SparseQuery(bm25, weights, rows, corrected)


def idf(rows: float, frequency: float) -> float:
    return math.log(1 + (rows - frequency + 0.5) / (frequency + 0.5))
