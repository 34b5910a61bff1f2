"""BM25 over the libraries in scope, taken as one collection so that their scores can be compared."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from knowledge_pipeline.analysis.terms import BM25_B, BM25_K1, QueryTerms
from knowledge_pipeline.analysis.typos import corrections
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.legs import Bm25, Holding, Rows, Scores

CORRECTED = 0.75  # of a mistyped word's weight goes to its correction, which is a guess
MAX_TERMS = 256  # of a pasted page, the rarest decide
SCANNED_ROWS = 300  # so few are scored faster than they are looked up
# The first pass learns how high the best scores lie. It reads this share of the rows, up to a count past which it costs
# more than it saves, and at least so many times the rows asked for.
FIRST_PASS_SHARE, FIRST_PASS_ROWS = 0.02, 3_000
FIRST_PASS_SURPLUS = 2
MAX_PAIRED_TERMS = 24  # each is an index scan of its own


@dataclass(frozen=True)
class SparseQuery:
    """A query's terms as the collection has them. `bm25` has those that some row holds, the weightiest first.

    `weights` are before IDF, and include the terms that no row holds. A row may lack the `optional` ones and still
    match in full. `corrected` has the terms that stand in for each mistyped one.
    """

    bm25: Bm25
    weights: Mapping[int, float]
    optional: frozenset[int]
    frequencies: Mapping[int, int]
    rows: int
    mean_length: float
    corrected: Mapping[int, tuple[int, ...]]

    @cached_property
    def terms(self) -> list[int]:
        """The terms that a candidate's `counts` are of."""
        return [*self.bm25.weights, *[term for term in self.weights if term not in self.frequencies][:MAX_TERMS]]

    def weight(self, term: int) -> float:
        return self.weights[term] * idf(self.rows, self.frequencies.get(term, 0))

    def without(self, terms: Collection[int]) -> "SparseQuery":
        weights = {term: weight for term, weight in self.bm25.weights.items() if term not in terms}
        return replace(self, bm25=replace(self.bm25, weights=weights))


def weigh(db: Db, scope: Sequence[Rows], terms: QueryTerms) -> SparseQuery:
    """Correct the query's unknown words, and give each term its IDF."""
    rows = sum(each.generation.row_count for each in scope)
    mean_length = sum(each.generation.total_length for each in scope) / max(rows, 1) or 1

    def frequencies_of(asked: Collection[int]) -> dict[int, int]:
        return dict(sum((Counter(each.frequencies(db, asked)) for each in scope), Counter()))

    frequencies, weights = frequencies_of(terms.weights), dict(terms.weights)
    unknown = {term: word for term, word in terms.words.items() if term not in frequencies}
    corrected = corrections(unknown, frequencies_of)
    for term, parts in corrected.items():
        weights = dict.fromkeys(parts, weights[term] * CORRECTED / len(parts)) | weights
        weights[term] *= 1 - CORRECTED  # it may still be a document's name
        frequencies |= frequencies_of(parts)
    scored = {term: weight * idf(rows, frequencies.get(term, 0)) for term, weight in weights.items()}
    present = sorted(frequencies, key=lambda term: (-scored[term], term))[:MAX_TERMS]
    bm25 = Bm25({term: scored[term] for term in present}, BM25_K1 * (1 - BM25_B), BM25_K1 * BM25_B / mean_length)
    return SparseQuery(bm25, weights, terms.optional, frequencies, rows, mean_length, corrected)


def best_rows(db: Db, rows: Rows, query: SparseQuery, limit: int, certain: int) -> Scores:
    """Up to `limit` rows, of which the first `certain` are exactly the best.

    This is MaxScore. The rows with the rarest terms are scored first. A term adds less than its weight to a score, so
    of the other rows only those need be read whose terms weigh more than the last certain score.
    """
    terms = list(query.bm25.weights)
    if not terms:
        return {}
    if rows.generation.row_count <= SCANNED_ROWS:
        return rows.sparse(db, query.bm25, limit)
    held = list(accumulate(query.frequencies[term] for term in terms))
    affordable = min(FIRST_PASS_SHARE * query.rows, FIRST_PASS_ROWS)
    read = max(bisect_right(held, affordable), bisect_left(held, FIRST_PASS_SURPLUS * certain) + 1)
    found = rows.sparse(db, query.bm25, limit, holding=[[terms[:read]]])
    floor = list(found.values())[certain - 1] if len(found) >= certain else 0.0
    if rivals := _able_to_reach(floor, terms[read:], query.bm25.weights):
        found |= rows.sparse(db, query.bm25, limit, holding=rivals)
    return dict(sorted(found.items(), key=lambda row: (-row[1], row[0]))[:limit])


def _able_to_reach(floor: float, terms: Sequence[int], weights: Mapping[int, float]) -> Holding:
    """Such a row has an essential term and, if that falls short, one that is essential to make up the rest."""
    essential = _essential(floor, terms, weights)
    enough = [term for term in essential if weights[term] >= floor or len(essential) > MAX_PAIRED_TERMS]
    pairs: Holding = [
        [[term], _essential(floor - weights[term], terms[position + 1 :], weights)]
        for position, term in enumerate(essential)
        if position >= len(enough)
    ]
    alternatives: Holding = [[enough], *pairs]
    return list(filter(all, alternatives))


def _essential(floor: float, terms: Sequence[int], weights: Mapping[int, float]) -> Sequence[int]:
    """The weightiest terms, without which all the others together stay below the floor."""
    negligible = sum(total < floor for total in accumulate(weights[term] for term in reversed(terms)))
    return terms[: len(terms) - negligible]


def idf(rows: float, frequency: float) -> float:
    return math.log(1 + (rows - frequency + 0.5) / (frequency + 0.5))
