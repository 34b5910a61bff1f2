"""Turns the evidence on a search's candidates into their order.

In a hybrid search a chunk is scored by its words and its meaning, each blended with those of its page. It then gains
for a document, a place or a phrase that the query names, and loses for being a scrap or a contents page.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from uuid import UUID

from knowledge_pipeline.analysis.terms import term_id
from knowledge_pipeline.retrieval.candidates import Found
from knowledge_pipeline.retrieval.fusion import RRF_K, SPARSE_WEIGHT, cosine_weight, fuse
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.table_rows import row_share
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store.evidence import ChunkEvidence

# How much of a chunk's score by words, and by meaning, comes from its page.
PAGE_WORDS = 0.25
PAGE_MEANING = 0.5
TIE_BREAK = 0.1  # the weight of words and meaning in a query such as `page 14`, which has no subject
# What is added to a fused score, which runs from 0 to about 1.
DOCUMENT = 0.3  # for the document that the query names best, times the square of how surely it does
BY_OPENING = 0.4  # at most so surely, if only its opening has the words: any text on the subject may have them
SECOND_BEST = 1.5  # another gets its share of that naming, raised to this power
HEADING = 0.5  # times the share of the query that is in the heading, and the share of the heading that is in the query
WHOLE_HEADING = 3  # the power of the latter, since a few words of a long title do not name it
PHRASE = 1.0  # nothing else outweighs the exact wording
PAGE = 0.6
PART = 0.3  # a figure, table or clause, whose name also counts as a word
TABLE_ROW = 0.3  # times the share of the query that stands together in one row of a table
# The share of its score that a chunk loses. It still ranks above one that has nothing to do with the query.
MINOR = 0.5
SCRAP = 0.6  # of a fragment, times the cube of the share of SCRAP_TERMS that it lacks
SCRAP_TERMS = 20
# What is taken off.
CROWDING = 0.004  # times the cube of the number of better hits on the same page
MOST_CROWDING = 0.25
TABLES_READ = 20
TIE = 0.02  # copies of a passage differ by less than this, unless the query names the document of one


@dataclass(slots=True)
class Candidate:
    """A chunk or a scan page with its scores. `words` is from 0 to 1, and `cosine` is the model's own."""

    id: UUID
    found: Found
    name_id: int | None = None
    chunk: ChunkEvidence | None = None
    cosine: float | None = None
    bm25: float | None = None
    max_sim: float | None = None
    words: float = 0.0
    meaning: float | None = None
    asked_for: float = 0.0  # the gain for a phrase or a place that the query names
    lent: float = 0.0  # the gain from its page and its heading, which its neighbours have too
    lent_meaning: float = 0.0  # that from the page's meaning, as a cosine
    score: float = 0.0

    @property
    def shown(self) -> Hashable:
        """Copies of a passage, and children of one parent, have the same value."""
        return self.chunk.digest if self.chunk else self.id


def ranked(libraries: Sequence[Found], query: Query, settings: SearchSettings) -> list[Candidate]:
    """Return the candidates in order, with each passage once. Of libraries that tie, the first wins."""
    candidates = [candidate for found in libraries for candidate in _candidates(found, query)]
    if len({found.space for found in libraries if found.space and found.chunks}) > 1:
        _bring_to_one_scale(candidates, query)
    if settings.mode == "hybrid":
        _fuse(candidates, query, settings)
    else:
        candidates = [each for each in candidates if _score_by_one_leg(each, settings)]
    if settings.is_weighted:
        best = max((naming.score for found in libraries for naming in found.named.values()), default=0.0)
        for found in libraries:
            _weigh_context([each for each in candidates if each.found is found], found, query, best)
    priority = {id(found): position for position, found in enumerate(libraries)}

    def order(each: Candidate) -> tuple[float, int, int, UUID]:
        return -each.score, priority[id(each.found)], each.name_id or 0, each.id

    first: dict[Hashable, Candidate] = {}
    tie = TIE if settings.is_weighted else 0.0
    for candidate in sorted(candidates, key=order):
        shown = first.setdefault(candidate.shown, candidate)
        if priority[id(candidate.found)] < priority[id(shown.found)] and candidate.score >= shown.score - tie:
            first[candidate.shown] = candidate
    if settings.is_weighted:
        _spread_over_pages(list(first.values()))
    return sorted(first.values(), key=order)


def _candidates(found: Found, query: Query) -> Iterator[Candidate]:
    chunks = [Candidate(c.chunk_id, found, c.name_id, c, c.cosine, meaning=c.focused_cosine) for c in found.chunks]
    if found.words and chunks:
        words, parts = found.words, set(map(term_id, query.terms.places.parts))
        part_columns = [column for column, term in enumerate(words.terms) if term in parts]
        scores = zip(words.bm25(found.chunks).tolist(), words.chunk_shares(found.chunks, found.named), strict=True)
        for each, chunk, (bm25, share) in zip(chunks, found.chunks, scores, strict=True):
            each.bm25, each.words = bm25 or None, float(share)
            each.asked_for = PAGE * found.pointed.get(each.id, 0) + PHRASE * chunk.phrases / (len(query.phrases) or 1)
            each.asked_for += PART * (not chunk.is_minor and any(chunk.counts[column] for column in part_columns))
    if found.pages:
        _blend_with_pages(chunks, found)
    yield from chunks
    for page in found.scans.keys() | found.textless.keys():
        name_id, asked_for = (found.textless[page][0], PAGE) if page in found.textless else (None, 0.0)
        yield Candidate(page, found, name_id, max_sim=found.scans.get(page), asked_for=asked_for)


def _blend_with_pages(chunks: Sequence[Candidate], found: Found) -> None:
    pages = list(found.pages.values())
    shares = dict(zip(found.pages, found.words.page_shares(pages, found.named), strict=True)) if found.words else {}
    for each, chunk in zip(chunks, found.chunks, strict=True):
        key = (chunk.name_id, chunk.page_row or 0)
        if page := found.pages.get(key):
            lent = PAGE_WORDS * (float(shares.get(key, 0)) - each.words)
            each.words, each.lent = each.words + lent, SPARSE_WEIGHT * lent
            if each.meaning is not None and page.cosine is not None:
                each.lent_meaning = PAGE_MEANING * (page.cosine - each.meaning)
                each.meaning += each.lent_meaning


def _bring_to_one_scale(candidates: Sequence[Candidate], query: Query) -> None:
    """Unrelated texts have a cosine of 0.7 under one model and 0 under another, so that level is taken for zero.

    It is no property of a library: the best chunk of a library with nothing to say stays low.
    """
    for each in candidates:
        if each.meaning is not None and each.found.space:
            level = query.unrelated_cosine(each.found.space)
            each.meaning, each.lent_meaning = (each.meaning - level) / (1 - level), each.lent_meaning / (1 - level)


def _fuse(candidates: Sequence[Candidate], query: Query, settings: SearchSettings) -> None:
    numbered = list(enumerate(candidates))
    legs = {
        "dense": {number: each.meaning for number, each in numbered if each.meaning is not None},
        "sparse": {number: each.words for number, each in numbered},
        "visual": {number: each.max_sim for number, each in numbered if each.max_sim is not None},
    }
    # Chunks that are candidates only for their page may be far in meaning, and must not stretch the scale.
    by_legs = (each.meaning for each in candidates if each.id in each.found.by_legs)
    least = min((meaning for meaning in by_legs if meaning is not None), default=None)
    fused = fuse(legs, settings.fusion, least_cosine=least)
    scale = 1.0 if settings.fusion == "weighted" else 4 / RRF_K
    per_cosine = cosine_weight(legs["dense"].values(), least)
    weight = TIE_BREAK if query.asks_only_for_pages else 1.0
    for number, each in numbered:
        each.lent = weight * (each.lent + per_cosine * each.lent_meaning)
        # A page that is named and has no text stands where one with text would, that is not far in meaning.
        unscored = 0.0 if each.chunk else (1 - SPARSE_WEIGHT) / 2 * scale
        each.score = weight * fused.get(number, unscored) + each.asked_for * scale


def _score_by_one_leg(each: Candidate, settings: SearchSettings) -> bool:
    """Give the candidate the score of the mode's leg, and say whether it has one."""
    if settings.mode == "sparse":
        ceiling = each.found.words.ceiling if each.found.words else 0.0
        each.score = (each.bm25 or 0.0) + 2 * each.asked_for * (ceiling or 1.0)
        return each.score > 0
    each.score = (each.meaning if settings.mode == "dense" else each.max_sim) or 0.0
    return True


def _weigh_context(candidates: Sequence[Candidate], found: Found, query: Query, best_naming: float) -> None:
    """Add what a candidate's document, heading and best table row say, and take off for a minor chunk or a scrap."""
    if found.words is None:
        return
    telling = cache(lambda name, words=found.words: words.telling_weights(name, found.named.get(name)))
    tables = []
    for each in candidates:
        if each.name_id is not None and (naming := found.named.get(each.name_id)):
            sureness = min(best_naming, 1 if naming.terms else BY_OPENING)
            each.score += DOCUMENT * sureness**2 * (naming.score / best_naming) ** SECOND_BEST
        if not (chunk := each.chunk):
            continue
        loss = MINOR * chunk.is_minor + SCRAP * chunk.is_fragment * max(1 - chunk.length / SCRAP_TERMS, 0) ** 3
        each.score -= loss * max(each.score - each.asked_for, 0)
        if heading := chunk.heading_terms:
            asked = list(filter(None, map(telling(chunk.name_id).get, heading)))
            lent = HEADING * sum(asked) * (len(asked) / len(heading)) ** WHOLE_HEADING
            each.score, each.lent = each.score + lent, each.lent + lent
        if chunk.is_table and sum(map(bool, chunk.counts)) > 1:
            tables.append((each, chunk))
    tables = sorted(tables, key=lambda table: -table[0].score)[:TABLES_READ]
    texts = found.reader.texts([each.id for each, _ in tables]) if found.reader and tables else {}
    for each, chunk in tables:
        held = set(compress(found.words.terms, chunk.counts)) & query.terms.spellings.keys()
        weights = {
            query.terms.spellings[term]: weight for term, weight in telling(chunk.name_id).items() if term in held
        }
        each.score += TABLE_ROW * row_share(texts[each.id].content, weights)


def _spread_over_pages(candidates: Sequence[Candidate]) -> None:
    """Lower each further hit on a page, so that another page that answers nearly as well gets a place.

    What the page and the heading lend counts once, for the page's best hit. The others stand on their own.
    """
    better: Counter[tuple[int, int]] = Counter()
    for each in candidates:
        if each.chunk and each.chunk.page_row is not None:
            page = (each.chunk.name_id, each.chunk.page_row)
            if better[page]:
                each.score -= max(each.lent, 0) + min(CROWDING * better[page] ** 3, MOST_CROWDING)
            better[page] += 1
