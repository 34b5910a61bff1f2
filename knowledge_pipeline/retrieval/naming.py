"""Says which documents a query names, by the terms of their identities.

A word is trusted as a name only if its uses gather in the documents that it would name. `Acme` does, while `guidance`
stands in a title and all over the library. A year chooses no document, but tells those of one name apart.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from knowledge_pipeline.retrieval.bm25 import SparseQuery, idf
from knowledge_pipeline.store.context import Field
from knowledge_pipeline.store.evidence import IdentityTerm

FIELD_WEIGHTS = {Field.LABEL: 1.0, Field.TITLE: 0.7, Field.YEAR: 0.7, Field.OPENING: 0.3}
TRUSTED = (0.4, 0.8)  # trust grows from none to full as a word's concentration does from the first to the second
COUNTED_DOCUMENTS = 1_000  # a term in more identities names none, and IDF takes a larger library for this size


@dataclass(frozen=True, slots=True)
class Naming:
    """How a query names one document. `trust` is that of the best name, from 0 to 1, and `match` sums all terms.

    `fields` has the weight of each term's place in the identity. `names` says how far each term only serves to name it.
    """

    trust: float
    match: float
    fields: Mapping[int, float]
    names: Mapping[int, float]


def named_documents(rows: Iterable[IdentityTerm], query: SparseQuery, document_count: int) -> dict[int, Naming]:
    """Return the documents that pass the filter and have a term of the query, the best named first."""
    holders: dict[int, dict[int, IdentityTerm]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: FIELD_WEIGHTS[row.field]):
        holders[row.term_id][row.name_id] = row
    trust = {term: _trust(its.values(), query.frequencies.get(term, 0), query.rows) for term, its in holders.items()}
    fields: dict[int, dict[int, float]] = defaultdict(dict)
    rarity = {}
    for term, its in holders.items():
        weights = {name: FIELD_WEIGHTS[row.field] for name, row in its.items() if row.passes}
        for name, weight in weights.items():
            fields[name][term] = weight
        holding = min(sum(weights.values()) / max(weights.values(), default=1), document_count)
        rarity[term] = idf(document_count, holding) / idf(document_count, 1)

    named = {}
    for name, its_fields in fields.items():
        best = max(trust[term] * min(query.weights[term], 1) for term in its_fields)
        match = sum(weight * query.weights[term] * rarity[term] for term, weight in its_fields.items())
        is_stated = {term: holders[term][name].field in (Field.LABEL, Field.TITLE) for term in its_fields}
        names = {term: best * max(is_stated[term], trust[term]) for term in its_fields}
        named[name] = Naming(best, best * match, its_fields, names)
    return dict(sorted(named.items(), key=lambda each: (-each[1].match, each[0])))


def crowded_terms(rows: Sequence[IdentityTerm]) -> set[int]:
    """Return the terms of which not all identities were read."""
    return {term for term, count in Counter(row.term_id for row in rows).items() if count >= COUNTED_DOCUMENTS}


def _trust(holders: Collection[IdentityTerm], frequency: int, rows: int) -> float:
    """Concentration is the share of a term's chunks that lie in its holders, beyond the share that chance gives."""
    chance = sum(row.chunks for row in holders) / rows
    if len(holders) >= COUNTED_DOCUMENTS or chance >= 1:
        return float(len(holders) < COUNTED_DOCUMENTS)  # a whole library may be Acme's
    share = sum(row.mentions for row in holders) / frequency if frequency else 1.0
    least, full = TRUSTED
    return min(max(((share - chance) / (1 - chance) - least) / (full - least), 0.0), 1.0)
