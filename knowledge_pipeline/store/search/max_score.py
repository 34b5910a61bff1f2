"""Finds the best rows by BM25 without scoring all that hold a term of the query."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.search.legs import Bm25, Holding, Rows, Scores

SCANNED_ROWS = 300  # scoring this few rows is faster than looking them up
# The first pass finds out how high the best scores are. It reads this share of the rows, up to FIRST_PASS_ROWS, and at
# least FIRST_PASS_SURPLUS times the number of rows asked for.
FIRST_PASS_SHARE, FIRST_PASS_ROWS = 0.02, 3_000
FIRST_PASS_SURPLUS = 2
MAX_PAIRED_TERMS = 24  # each is an index scan of its own


def best_rows(db: Db, rows: Rows, bm25: Bm25, limit: int, certain: int) -> Scores:
    """Return up to `limit` rows, of which the first `certain` are guaranteed to be the best.

    This is the MaxScore algorithm. The rows with the rarest terms are scored first. A term adds less than its weight to
    a score, so another row is read only if its terms weigh more than the lowest score in the top `certain`.
    """
    terms = list(bm25.weights)
    if not terms:
        return {}
    if rows.generation.row_count <= SCANNED_ROWS:
        return rows.sparse(db, bm25, limit)
    held = list(accumulate(bm25.frequencies[term] for term in terms))
    affordable = min(FIRST_PASS_SHARE * rows.generation.row_count, FIRST_PASS_ROWS)
    read = max(bisect_right(held, affordable), bisect_left(held, FIRST_PASS_SURPLUS * certain) + 1)
    found = rows.sparse(db, bm25, limit, holding=[[terms[:read]]])
    floor = list(found.values())[certain - 1] if len(found) >= certain else 0.0
    if rivals := _able_to_reach(floor, terms[read:], bm25.weights):
        found |= rows.sparse(db, bm25, limit, holding=rivals)
    return dict(sorted(found.items(), key=lambda row: (-row[1], row[0]))[:limit])


def _able_to_reach(floor: float, terms: Sequence[int], weights: Mapping[int, float]) -> Holding:
    """Describe the rows that could score `floor`: they have an essential term, and a second if that is not enough."""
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
    """Return the heaviest terms. A row that has none of them cannot score `floor`."""
    negligible = sum(total < floor for total in accumulate(weights[term] for term in reversed(terms)))
    return terms[: len(terms) - negligible]
