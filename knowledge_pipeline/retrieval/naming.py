"""Says which documents a query names, by the terms of their identities.

A word is trusted as a name only if its uses gather in the documents that it would name. `Acme` does, while `guidance`
stands in a title and all over the library. A period chooses no document, but tells those of one name apart.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from knowledge_pipeline.editions.preference import Choice
from knowledge_pipeline.retrieval.bm25 import SparseQuery, idf
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.store.indexing.context import Field
from knowledge_pipeline.store.search.evidence import IdentityTerm

FIELD_WEIGHTS = {Field.LABEL: 1.0, Field.TITLE: 0.7, Field.YEAR: 0.7, Field.OPENING: 0.3}
TRUSTED = (0.4, 0.8)  # trust grows from none to full as a word's concentration does from the first to the second
# A small library has few uses of any word. So one in lower case is taken to have so many more outside the documents
# that it would name, and a proper name in a label so many more inside them.
ASSUMED_USES = 2
SHORT_DOCUMENT = 12  # chunks; a shorter one has less of a subject apart from its text, unless its label gives one
COUNTED_DOCUMENTS = 1_000  # a term in more identities names none, and IDF takes a larger library for this size


@dataclass(frozen=True, slots=True)
class Naming:
    """How a query names one document.

    `sureness`, from 0 to 1, is the trust in its best name, lowered steeply if another document has more of the query's
    names. `fields` has the weight of each term's place in the identity, and `names` says how far each term only serves
    to name the document.
    """

    sureness: float
    fields: Mapping[int, float]
    names: Mapping[int, float]


UNNAMED = Naming(0.0, {}, {})


def named_documents(
    rows: Iterable[IdentityTerm], query: SparseQuery, typed: Query, document_count: int
) -> dict[int, Naming]:
    """Return the documents that pass the filter and have a term of the query, the best named first."""
    holders: dict[int, dict[int, IdentityTerm]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: FIELD_WEIGHTS[row.field]):
        holders[row.term_id][row.name_id] = row
    fields: dict[int, dict[int, float]] = defaultdict(dict)
    trust, worth = {}, {}
    for term, held in holders.items():
        weights = {name: FIELD_WEIGHTS[row.field] for name, row in held.items() if row.passes}
        for name, weight in weights.items():
            fields[name][term] = weight
        holding = min(sum(weights.values()) / max(weights.values(), default=1), document_count)
        worth[term] = query.weights[term] * idf(document_count, holding) / idf(document_count, 1)
        uses = query.bm25.frequencies.get(term, 0)
        is_label = term in typed.proper_names and any(row.field == Field.LABEL for row in held.values())
        mentions = sum(row.mentions for row in held.values()) + ASSUMED_USES * is_label
        share = mentions / (uses + ASSUMED_USES * (is_label or term in typed.plain_words)) if uses else 1.0
        trust[term] = 0.0 if term in typed.periods else _trust(held.values(), share, query.rows)

    subjects = {name: sum(trust[term] * worth[term] for term in its) for name, its in fields.items()}
    most, named = max(subjects.values(), default=0) or 1, {}
    for name, its in fields.items():
        own = [holders[term][name] for term in its]
        best = max(trust[term] * min(query.weights[term], 1) for term in its) * (subjects[name] / most) ** 2
        is_labelled = any(row.field == Field.LABEL and trust[row.term_id] for row in own)
        sureness = best * (1 if is_labelled else min(own[0].chunks / SHORT_DOCUMENT, 1))
        stated = {row.term_id for row in own if row.field != Field.OPENING}
        named[name] = Naming(sureness, its, {term: best * max(term in stated, trust[term]) for term in its})
    return dict(sorted(named.items(), key=lambda each: (-each[1].sureness * sum(each[1].fields.values()), each[0])))


def with_editions(
    named: Mapping[int, Naming], choices: Iterable[Choice], periods: Collection[int]
) -> dict[int, Naming]:
    """A name of one edition names them all. A rule that was in force at the query's time is of that time."""
    found = dict(named)
    for choice in choices:
        sureness = max(named.get(name, UNNAMED).sureness for name in choice.members)
        whole = dict.fromkeys(periods if choice.names and not choice.is_of_reports else (), 1.0)
        for name, own in ((name, named.get(name, UNNAMED)) for name in choice.wanted):
            found[name] = Naming(sureness, {**own.fields, **whole}, {**own.names, **whole})
    return found


def crowded_terms(rows: Sequence[IdentityTerm]) -> set[int]:
    """Return the terms of which not all identities were read."""
    return {term for term, count in Counter(row.term_id for row in rows).items() if count >= COUNTED_DOCUMENTS}


def _trust(holders: Collection[IdentityTerm], share: float, rows: int) -> float:
    """Concentration is the `share` of a term's chunks that lie in its holders, beyond the share that chance gives."""
    chance = sum(row.chunks for row in holders) / rows
    if len(holders) >= COUNTED_DOCUMENTS or chance >= 1:
        return float(len(holders) < COUNTED_DOCUMENTS)  # a whole library may be Acme's
    least, full = TRUSTED
    return min(max(((share - chance) / (1 - chance) - least) / (full - least), 0.0), 1.0)
