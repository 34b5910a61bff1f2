"""BM25 over the libraries in scope, taken as one collection so that their scores can be compared."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from knowledge_pipeline.embedding.sparse import BM25_B, BM25_K1
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.generations import Generation
from knowledge_pipeline.store.legs import Bm25, Rows, Scores, document_frequencies

MAX_TERMS = 256  # of a pasted page, the rarest decide
FIRST_PASS_ROWS = 2_000  # about as many rows are scored to learn how high the best ones lie


@dataclass(frozen=True, slots=True)
class SparseQuery:
    """`bm25` has the weightiest term first. No chunk can score over `ceiling`."""

    bm25: Bm25
    frequencies: Mapping[int, int]
    ceiling: float


def weigh(db: Db, scope: Sequence[Generation], terms: Mapping[int, float]) -> SparseQuery:
    rows = sum(generation.row_count for generation in scope)
    mean_length = sum(generation.total_length for generation in scope) / max(rows, 1)
    frequencies = document_frequencies(db, [generation.id for generation in scope], terms)
    weights = {term: weight * _idf(rows, frequencies.get(term, 0)) for term, weight in terms.items()}
    present = sorted(frequencies, key=lambda term: (-weights[term], term))[:MAX_TERMS]
    bm25 = Bm25(
        {term: weights[term] for term in present}, BM25_K1 * (1 - BM25_B), BM25_K1 * BM25_B / (mean_length or 1)
    )
    return SparseQuery(bm25, frequencies, sum(weights.values()))


def best_rows(db: Db, rows: Rows, query: SparseQuery, limit: int, certain: int) -> Scores:
    """Up to `limit` rows, of which the first `certain` are exactly the best.

    A term adds less than its weight to any score. So once `certain` rows outscore the summed weights of the commonest
    terms, the rows that hold only those terms need not be read.
    """
    terms = list(query.bm25.weights)
    if not terms:
        return {}
    if rows.generation.row_count <= FIRST_PASS_ROWS:
        return rows.sparse(db, query.bm25, limit)
    read = max(1, sum(total <= FIRST_PASS_ROWS for total in accumulate(query.frequencies[term] for term in terms)))
    found = rows.sparse(db, query.bm25, limit, holding=terms[:read])
    floor = list(found.values())[certain - 1] if len(found) >= certain else 0.0
    negligible = sum(total < floor for total in accumulate(reversed(query.bm25.weights.values())))
    needed = len(terms) - negligible
    return found if needed <= read else rows.sparse(db, query.bm25, limit, holding=terms[:needed])


def _idf(rows: int, frequency: int) -> float:
    return math.log(1 + (rows - frequency + 0.5) / (frequency + 0.5))
