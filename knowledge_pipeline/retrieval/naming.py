"""Finds the documents that a query names. A document's identity is the terms of its name, tags, title and opening.

A word counts as a name only if most of its uses are in the documents whose identity has it. That is true of `Acme`, but
not of `guidance`, which is in one title and all over the library. A period only tells documents of one name apart.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from knowledge_pipeline.editions.preference import Choice
from knowledge_pipeline.retrieval.bm25 import SparseQuery, idf
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.store.indexing.context import Field
from knowledge_pipeline.store.search.evidence import IdentityTerm

FIELD_WEIGHTS = {Field.LABEL: 1.0, Field.TITLE: 0.7, Field.YEAR: 0.7, Field.OPENING: 0.3}
TRUSTED = (0.4, 0.8)  # trust rises from 0 to 1 as a word's concentration rises between these two values
# A small library has too few uses of a word to judge it. So a lower-case word is given this many extra uses outside the
# documents that it would name, and a proper name in a file's name or tags is given as many inside them.
ASSUMED_USES = 2
SHORT_DOCUMENT = 12  # with fewer chunks, a document's opening is most of its text and is weak evidence of a name
COUNTED_DOCUMENTS = 1_000  # a term in this many identities names no document; IDF also stops counting here


@dataclass(frozen=True, slots=True)
class Naming:
    """How a query names one document.

    `sureness`, from 0 to 1, is the trust in its best name. It falls steeply if another document has more of the query's
    names. `fields` weighs each term by its field of the identity. `names` says, from 0 to 1, how far a term serves only
    to name the document.
    """

    sureness: float
    fields: Mapping[int, float]
    names: Mapping[int, float]

    def share_of(self, terms: Mapping[int, float]) -> float:
        return sum(self.fields.get(term, 0) * weight for term, weight in terms.items()) / (sum(terms.values()) or 1)


UNNAMED = Naming(0.0, {}, {})


def named_documents(
    rows: Iterable[IdentityTerm], query: SparseQuery, typed: Query, document_count: int
) -> dict[int, Naming]:
    """Return the documents that pass the filter and have a term of the query, the best named first."""
    identities: dict[int, dict[int, IdentityTerm]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: FIELD_WEIGHTS[row.field]):
        identities[row.term_id][row.name_id] = row
    fields: dict[int, dict[int, float]] = defaultdict(dict)
    trust, worth = {}, {}
    for term, held in identities.items():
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

    subjects, opening = {}, FIELD_WEIGHTS[Field.OPENING]
    for name, its in fields.items():  # beside a name in the label or title, a word of the opening counts for little
        whole, weak = (sum(trust[t] * worth[t] for t in its if its[t] <= limit) for limit in (1, opening))
        subjects[name] = max(whole - (1 - opening) * weak, weak)
    most, named = max(subjects.values(), default=0) or 1, {}
    for name, its in fields.items():
        own = [identities[term][name] for term in its]
        best = max(trust[term] * min(query.weights[term], 1) for term in its) * (subjects[name] / most) ** 2
        is_labelled = any(row.field == Field.LABEL and trust[row.term_id] for row in own)
        sureness = best * (1 if is_labelled else min(own[0].chunks / SHORT_DOCUMENT, 1))
        stated = {row.term_id for row in own if row.field != Field.OPENING}
        named[name] = Naming(sureness, its, {term: best * max(term in stated, trust[term]) for term in its})
    return dict(sorted(named.items(), key=lambda each: (-each[1].sureness * sum(each[1].fields.values()), each[0])))


def with_editions(
    named: Mapping[int, Naming], choices: Iterable[Choice], periods: Collection[int]
) -> dict[int, Naming]:
    """Pass a naming on to the edition that the query means, and give a rule the periods in which it was in force."""
    found = dict(named)
    for choice in choices:
        sureness = max(named.get(name, UNNAMED).sureness for name in choice.members)
        whole = dict.fromkeys(periods if choice.names and not choice.is_of_reports else (), 1.0)
        for name, own in ((name, named.get(name, UNNAMED)) for name in choice.wanted):
            found[name] = Naming(sureness, {**own.fields, **whole}, {**own.names, **whole})
    return found


def _trust(identities: Collection[IdentityTerm], share: float, rows: int) -> float:
    """Return the trust in a term by its concentration: the `share` of its uses in these documents, above chance."""
    chance = sum(row.chunks for row in identities) / rows
    if len(identities) >= COUNTED_DOCUMENTS or chance >= 1:
        return float(len(identities) < COUNTED_DOCUMENTS)  # a whole library may be Acme's
    least, full = TRUSTED
    return min(max(((share - chance) / (1 - chance) - least) / (full - least), 0.0), 1.0)
