"""Step 3, features: one row of numbers for each candidate. A new feature is a function here, and a new fit.

No fitted feature reads a page number or a format, so the same text gets the same row whatever file it came in.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.analysis.positions import Positions
from knowledge_pipeline.analysis.specifics import Kind, asks_for_a_year
from knowledge_pipeline.analysis.terms import has_unspaced, row_labels, term_counts, term_id, word_id
from knowledge_pipeline.retrieval.candidates import Retrieved
from knowledge_pipeline.retrieval.naming import FIELD_WEIGHTS, UNNAMED
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.store.indexing.context import Field

Numbers = NDArray[np.float64]
Features = dict[str, Numbers]

NAME_DISCOUNT = 0.85  # "Acme" is on every page of Acme's report, and most of all on its cover
MOST_GAIN = 1.5  # limits what the other words gain from that discount, since one weak word says little
LEAST_BEST_SHARE = 0.25  # keeps chance matches weak, as those of a query in another language are
LEAST_SPREAD = 0.45  # keeps tiny differences in closeness among a few candidates from being stretched
# The weight of a word in a nearby chunk, by offset. Earlier chunks count more: a text names its subject first.
CONTEXT = {-4: 0.5, -3: 0.6, -2: 0.7, -1: 0.85, 0: 1.0, 1: 0.6, 2: 0.35, 3: 0.2}
RARE_LABEL = 8  # the IDF of one rare word, or of two or three ordinary ones
SHORT_DOCUMENT = 20  # in fewer chunks than this, the position says little


class Evidence:
    """The candidates' fields as columns, and what several features share. Matrices have a column for each term."""

    def __init__(self, found: Retrieved, query: Query) -> None:
        self.found, self.query, self._features = found, query, Features()
        self.chunks = [each.chunk for each in found.candidates]
        tables = self.chunks, found.candidates
        self._fields = {name: values for rows in tables for name, *values in zip(rows[0]._fields, *rows, strict=True)}
        self.namings = [found.named.get(chunk.name_id, UNNAMED) for chunk in self.chunks]
        self.terms = found.sparse.terms if found.sparse else []
        self.idf_weights = np.array(list(map(found.sparse.weight, self.terms)) if found.sparse else [])
        self.counts = np.array([chunk.counts or [0] * len(self.terms) for chunk in self.chunks], float)
        flat, per_length = (found.sparse.bm25.flat, found.sparse.bm25.per_length) if found.sparse else (1, 0)
        self.saturated = self.counts / (self.counts + flat + per_length * self.column("length")[:, None])
        # If the query asks only for a page or a figure, perhaps of a named document, that outweighs all else.
        self.place_gain = np.array([10 if query.subject <= naming.fields.keys() else 1 for naming in self.namings])
        self.positions = Positions([chunk.content for chunk in self.chunks])

    def __getitem__(self, feature: Callable[["Evidence"], Numbers]) -> Numbers:
        """Return a feature, which is computed once."""
        if feature.__name__ not in self._features:
            self._features[feature.__name__] = feature(self)
        return self._features[feature.__name__]

    def column(self, name: str) -> Numbers:
        """Return a field of the candidates or of their chunks. None becomes NaN."""
        return np.array(self._fields[name], float)

    def closeness(self, cosine: str) -> Numbers:
        """Scale a cosine so that 0 is that of an unrelated text, which is 0.7 under one model and 0 under another."""
        return np.nan_to_num((self.column(cosine) - self.column("unrelated")) / (1 - self.column("unrelated")))

    def share(self, matched: NDArray[np.floating | np.bool_]) -> Numbers:
        """Return the share of the query that each candidate matches, given how far it matches each term."""
        return np.asarray(np.einsum("ij,ij->i", matched, self.weights))

    @cached_property
    def weights(self) -> Numbers:
        """Each term's share of the query, for each candidate. Terms that name its document count for less."""
        optional = self.query.terms.optional | {term for term, weight in self.query.periods.items() if not weight}
        required = np.array([term not in optional for term in self.terms], bool)
        required |= not required.any()
        _, firsts, documents = np.unique(self.column("name_id"), return_index=True, return_inverse=True)
        names = np.array([[self.namings[row].names.get(term, 0) for term in self.terms] for row in firsts])
        names[names[:, required].all(axis=1)] = 0
        left = self.idf_weights * (1 - NAME_DISCOUNT * names[documents])
        total = np.maximum(left[:, required].sum(axis=1), self.idf_weights[required].sum() / MOST_GAIN)
        return np.asarray(left / total[:, None])

    @cached_property
    def gain(self) -> float:
        """The scale of the word features. The best candidate sets it, since no chunk holds all of a long query."""
        return 1 / max(float(self.share(self.saturated).max()), LEAST_BEST_SHARE)

    @cached_property
    def columns(self) -> dict[str, int]:
        """The column of each of the query's main terms."""
        columns = {term: column for column, term in enumerate(self.terms)}
        return {term: columns[term_id(term)] for term in self.query.terms.sequence if term_id(term) in columns}

    @cached_property
    def in_document(self) -> NDArray[np.bool_]:
        """Whether the candidate's document has each term, in any of its candidates."""
        names, own = np.unique(self.column("name_id"), return_inverse=True)
        return np.array([self.counts[own == each].any(axis=0) for each in range(len(names))])[own]


def coverage(evidence: Evidence) -> Numbers:
    """The share of the query that is in the chunk's own text, and not only in the headings above it.

    It counts more than in proportion, since a few words of a long query meet in a chunk by chance.
    """
    headings, own = np.unique([chunk.headings or "" for chunk in evidence.chunks], return_inverse=True)
    held, above = evidence.counts > 0, Positions(headings.tolist())
    for term, column in evidence.columns.items():
        held[:, column] = evidence.positions.with_term(term) | held[:, column] & ~above.with_term(term)[own]
    held[:, np.isin(evidence.terms, list(evidence.query.terms.optional))] = False
    return np.asarray((evidence.share(held) * evidence.gain) ** 1.5)


def complete(evidence: Evidence) -> Numbers:
    """Near 1 if the chunk holds the whole query. This finds a passage that someone recalls by a few rare words."""
    return np.asarray(evidence[held].clip(max=1) ** 6)


def word_pairs(evidence: Evidence) -> Numbers:
    """The share of the query whose words follow each other in the chunk as they do in the query. A lone word does."""
    columns = evidence.columns
    matched = (evidence.counts > 0) * float(len(columns) == 1)
    for first, second in set(pairwise(evidence.query.terms.sequence)):
        if first != second and {first, second} <= columns.keys():
            matched[:, [columns[first], columns[second]]] += evidence.positions.with_pair(first, second)[:, None] / 2
    return evidence.share(matched) * evidence.gain


def initials(evidence: Evidence) -> Numbers:
    """The share of the query that the chunk has only spelled out, as `return on equity` is for `ROE`."""
    matched = np.zeros(evidence.counts.shape, bool)
    for each in evidence.query.specifics:
        if each.kind is Kind.ABBREVIATION and (term := word_id(each.text)) in evidence.terms:
            matched[:, evidence.terms.index(term)] = evidence.positions.with_initials(each.text.removesuffix("s"))
    return evidence.share(matched & (evidence.counts == 0)) * evidence.gain


def context_words(evidence: Evidence) -> Numbers:
    """The share of the query that the chunk holds together with the candidates around it."""
    places = [(chunk.name_id if chunk.content else chunk.id, chunk.ordinal) for chunk in evidence.chunks]
    rows = {place: row for row, place in enumerate(places)}
    around = np.array([[rows.get((name, ordinal + offset), -1) for offset in CONTEXT] for name, ordinal in places])
    reach = (around >= 0) * np.array(list(CONTEXT.values()))
    return evidence.share(((evidence.counts > 0)[around] * reach[:, :, None]).max(axis=1)) * evidence.gain


def document_words(evidence: Evidence) -> Numbers:
    """The share of the query that the chunk's document holds."""
    return np.asarray((evidence.in_document * evidence.idf_weights).sum(axis=1) / (evidence.idf_weights.sum() or 1))


def word_rank(evidence: Evidence) -> Numbers:
    """0 for the best `bm25`, and about -1 for the 50th best."""
    return np.asarray(-np.log1p(np.searchsorted(np.sort(-evidence[bm25]), -evidence[bm25])) / 4)


def heading(evidence: Evidence) -> Numbers:
    """The share of the chunk's heading that the query holds, apart from the document's name."""
    asked, rows = term_counts(evidence.query.text).keys(), zip(evidence.chunks, evidence.namings, strict=True)
    held = [sum(1 - naming.names.get(term, 0) for term in asked & chunk.heading_terms) for chunk, naming in rows]
    return np.asarray(np.divide(held, [max(len(chunk.heading_terms), 1) for chunk in evidence.chunks]))


def row_label(evidence: Evidence) -> Numbers:
    """How fully the query holds the label of one of a table's rows. Common words, such as `Total`, count for little."""
    idf, best = dict(zip(evidence.terms, evidence.idf_weights.tolist(), strict=True)), np.zeros(len(evidence.chunks))
    for row in np.flatnonzero(evidence.column("is_table") * evidence[held]):
        for terms in row_labels(evidence.chunks[row].content):
            if found := [idf[term] for term in terms if term in idf]:
                best[row] = max(best[row], (len(found) / len(terms)) ** 2 * min(sum(found) / RARE_LABEL, 1))
    return best


def meaning(evidence: Evidence) -> Numbers:
    """The cosine, from 0 for the best candidate to about -1 for the dense leg's last. For a scan page, its MaxSim."""
    own, looks = evidence.closeness("focused_cosine"), evidence.column("max_sim")
    least = own[evidence.column("is_near") > 0].min(initial=own.max())
    scaled = (own - own.max()) / max(own.max() - least, LEAST_SPREAD)
    scaled[np.isnan(evidence.column("digest"))] = -0.5  # a named page without text gets a middling value
    if np.isnan(looks).all():
        return np.asarray(scaled)
    return np.where(np.isnan(looks), scaled, (looks - np.nanmax(looks)) / (np.nanmax(looks) - np.nanmin(looks) or 1))


def nearest(evidence: Evidence) -> Numbers:
    """The best candidate's `margin`, which falls fast with `meaning`. The dense leg's first few places say the most."""
    return np.asarray(3 * evidence[margin].max() * np.exp(6 * evidence[meaning]))  # a usual best margin is a third


def paraphrase(evidence: Evidence) -> Numbers:
    """The `meaning`, as far as no candidate holds the query's words."""
    return np.asarray(evidence[meaning] * max(1 - evidence[held].max(), 0))


def document(evidence: Evidence) -> Numbers:
    """How surely the query names the chunk's document."""
    return np.array([naming.sureness for naming in evidence.namings])


def names(evidence: Evidence) -> Numbers:
    """The share of the query's names that the chunk's document has anywhere, such as a stock's symbol on page 20."""
    asked = [each.terms for each in evidence.query.specifics if each.kind is not Kind.NUMBER]
    found = np.zeros(len(evidence.chunks))
    for terms in asked:
        is_stated = np.array([not terms.isdisjoint(naming.fields) for naming in evidence.namings])
        found += evidence.in_document[:, [term in terms for term in evidence.terms]].any(axis=1) | is_stated
    return found / max(len(asked), 1)


def period(evidence: Evidence) -> Numbers:
    """The share of the query's periods that are the document's own. It is 0 if the query names another document."""
    shares = (1 - evidence[other_document]) * [naming.share_of(evidence.query.periods) for naming in evidence.namings]
    if asks_for_a_year(evidence.query.terms.places.rest, evidence.query.periods):  # a quarter is only a part of it
        interim = {name for name, its in evidence.found.documents.items() if its.is_interim}
        shares /= [2 if chunk.name_id in interim else 1 for chunk in evidence.chunks]
    return np.asarray(shares / max(shares.max(), LEAST_BEST_SHARE) ** 0.5)  # few documents state them all


def table(evidence: Evidence) -> Numbers:
    """Whether the chunk is a table. Figures lower its cosine, though a question with a period often asks for them."""
    return evidence.column("is_table") * (1 if evidence.query.periods else 0.25)


def position(evidence: Evidence) -> Numbers:
    """How late in its document the chunk stands, on a log scale. The main matter comes before appendices."""
    sizes = [evidence.found.documents[chunk.name_id].chunks if chunk.content else 0 for chunk in evidence.chunks]
    return np.asarray(np.log1p(evidence.column("ordinal")) / np.log(np.array(sizes) + SHORT_DOCUMENT))


def opening(evidence: Evidence) -> Numbers:
    """Whether it is among the first three chunks of the only document searched, which give its author or date."""
    is_alone = [each.chunks >= SHORT_DOCUMENT for each in evidence.found.documents.values()] == [True]
    return np.asarray((evidence.column("ordinal") < 3) * is_alone * 4 / (1 + len(evidence.columns)))


def minor(evidence: Evidence) -> Numbers:
    """Whether the chunk is contents, references, a copyright notice or repeated text, unless the query asks for it."""
    return evidence.column("is_minor") * (1 - evidence[heading])


def phrase(evidence: Evidence) -> Numbers:
    """The share of the query's quoted phrases that the chunk holds."""
    return evidence.column("phrases") / max(len(evidence.query.phrases), 1)


def page(evidence: Evidence) -> Numbers:
    """How surely the query names the chunk's page."""
    return np.asarray(evidence.column("pointed") * evidence.place_gain)


def part(evidence: Evidence) -> Numbers:
    """Whether the chunk begins a figure, table or clause that the query names."""
    columns = np.isin(evidence.terms, list(map(term_id, evidence.query.terms.places.parts)))
    return np.asarray(evidence.counts[:, columns].any(axis=1) * (1 - evidence[minor]) * evidence.place_gain)


def scan(evidence: Evidence) -> Numbers:
    """Whether the visual leg found the page. Such a page has no words to match."""
    return 1.0 - np.isnan(evidence.column("max_sim"))


def held(evidence: Evidence) -> Numbers:
    """The share of the query that the chunk holds. It is not scaled by the best, so it compares across queries."""
    return evidence.share(evidence.counts > 0)


def closeness(evidence: Evidence) -> Numbers:
    """The cosine, from 0 for an unrelated text to 1. Unlike `meaning`, it compares across queries."""
    return evidence.closeness("cosine")


def margin(evidence: Evidence) -> Numbers:
    """The `closeness` above the median candidate's. This matters in a library on one subject, where all is close."""
    return np.asarray(evidence[closeness] - np.median(evidence[closeness]))


def translated(evidence: Evidence) -> Numbers:
    """The `closeness` of a chunk in another script than the query's, which cannot match by words."""
    is_unspaced = has_unspaced(evidence.query.text)
    return np.where([has_unspaced(chunk.content) != is_unspaced for chunk in evidence.chunks], evidence[closeness], 0)


def other_document(evidence: Evidence) -> Numbers:
    """How surely the query names another document than this."""
    return max((each.sureness for each in evidence.found.named.values()), default=0) - evidence[document]


def other_subject(evidence: Evidence) -> Numbers:
    """`other_document`, if the query names that document by a name that this chunk and its identity lack."""
    best = max(evidence.found.named.values(), key=lambda naming: naming.sureness, default=UNNAMED)
    stated = {term for term in evidence.query.proper_names if best.fields.get(term, 0) > FIELD_WEIGHTS[Field.OPENING]}
    lacked = (evidence.counts == 0) * [best.names.get(term, 0) * (term in stated) for term in evidence.terms]
    is_other = [not stated <= naming.fields.keys() for naming in evidence.namings]
    return np.asarray(evidence[other_document] * is_other * lacked.max(axis=1, initial=0))


def lacks_period(evidence: Evidence) -> Numbers:
    """Whether a year, quarter or date of the query is neither in the chunk nor in its named document's identity."""
    lacking = np.zeros(len(evidence.chunks), bool)
    for term, column in evidence.columns.items():
        if term_id(term) in evidence.query.periods and any(map(str.isdigit, term)):
            is_stated = [term_id(term) in naming.fields for naming in evidence.namings]
            lacking |= (evidence.counts[:, column] == 0) & ~np.array(is_stated)
    return np.where(lacking, evidence[document], 0)


def bm25(evidence: Evidence) -> Numbers:
    """The sparse leg's own score."""
    return np.asarray((evidence.saturated * evidence.idf_weights).sum(axis=1))


def cosine(evidence: Evidence) -> Numbers:
    """The dense leg's own score, or NaN. The cosines of several models are brought to one scale."""
    cosines = evidence.column("cosine")
    is_mixed = len(set(evidence.column("unrelated")[~np.isnan(cosines)])) > 1
    return np.where(np.isnan(cosines), np.nan, evidence[closeness]) if is_mixed else cosines


FEATURES: tuple[Callable[[Evidence], Numbers], ...] = (
    *(coverage, complete, word_pairs, initials, context_words, document_words, word_rank, heading, row_label),
    *(meaning, nearest, paraphrase, translated, document, names, period, table, position, opening),
    *(phrase, page, part, scan, minor, other_subject),
    *(held, closeness, margin, other_document, lacks_period, bm25, cosine),
)


def features_of(found: Retrieved, query: Query) -> Features:
    evidence = Evidence(found, query)
    return {feature.__name__: evidence[feature] for feature in FEATURES}
