"""Scores how well a query names each document, by the words of its name, folders, tags, title and opening."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from knowledge_pipeline.retrieval.bm25 import SparseQuery, idf
from knowledge_pipeline.store.context import Field
from knowledge_pipeline.store.evidence import IdentityTerm, Reader

FIELD_WEIGHTS = {Field.LABEL: 1.0, Field.TITLE: 0.7, Field.OPENING: 0.2}
COUNTED_DOCUMENTS = 1_000  # IDF is taken as if a larger library had this many, so that nothing counts all its rows
DOCUMENTS_PER_TERM = 100  # a term that more documents have cannot choose one, but still tells the chosen ones apart
SHORTLIST = 50


@dataclass(frozen=True, slots=True)
class Naming:
    """A word that is in one document's name and in no other's adds 1 to `score`.

    `terms` are those of the query that stand in the document's name, tags or title.
    """

    score: float
    terms: frozenset[int]


def named_documents(reader: Reader, query: SparseQuery, document_count: int) -> dict[int, Naming]:
    """Return the naming of the documents that the query names best, by `name_id`."""
    holders: dict[int, dict[int, float]] = defaultdict(dict)
    found = reader.identities(reader.terms, DOCUMENTS_PER_TERM)
    _add(holders, found)
    rarity = {
        term: idf(document_count, min(sum(weights.values()) / max(weights.values()), document_count))
        / idf(document_count, 1)
        for term, weights in holders.items()
    }

    def scores() -> dict[int, float]:
        total: dict[int, float] = defaultdict(float)
        for term, weights in holders.items():
            for name, weight in weights.items():
                total[name] += weight * query.weights[term] * rarity[term]
        return dict(sorted(total.items(), key=lambda each: (-each[1], each[0]))[:SHORTLIST])

    best = scores()
    if common := [term for term, count in Counter(row.term_id for row in found).items() if count == DOCUMENTS_PER_TERM]:
        _add(holders, reader.identities_of(best, common))
        best = scores()
    stated = FIELD_WEIGHTS[Field.TITLE]
    return {
        name: Naming(score, frozenset(term for term, weights in holders.items() if weights.get(name, 0) >= stated > 0))
        for name, score in best.items()
    }


def _add(holders: dict[int, dict[int, float]], rows: Sequence[IdentityTerm]) -> None:
    for term, name, field in rows:
        if FIELD_WEIGHTS[field] > holders[term].get(name, 0):
            holders[term][name] = FIELD_WEIGHTS[field]
