"""The terms that BM25 matches, for chunks and for queries.

Chinese is indexed by word, and also by character and pair of characters, so that a match never depends on how the text
around a word was segmented. Other scripts are indexed by stemmed word. An identifier is cut wherever people may or may
not type a separator, and its pieces are also indexed joined, so `GB/T 3620.1` and `GB/T3620.1` have the same terms.
Before that, `spelling` folds the text. A chunk also gets a term for each figure, table or clause that it begins.
"""

import hashlib
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import Stemmer

from knowledge_pipeline.analysis.dates import periods_in
from knowledge_pipeline.analysis.places import Places, parts_in, places_asked
from knowledge_pipeline.analysis.spelling import fold, values
from knowledge_pipeline.analysis.stop_words import REQUEST_WORDS, STOP_WORDS

TOKENIZER_VERSION = 2  # raise it whenever `term_counts` would give other terms for some text
# Anserini's defaults. Length counts for little: a Chinese chunk has more terms than an English one of its size.
BM25_K1 = 0.9
BM25_B = 0.4

WORD_WEIGHT = 1.0
OVERLAP_WEIGHT = 0.25  # a term that overlaps the query's words repeats some of their evidence
COMPOUND_WEIGHT = 1.25  # two words written as one must count for more than either of them
SPELLING_WEIGHT = 0.5  # the words of a date or number share this, since its value has terms of its own
WORD_JOINERS = (" ", "-", "‐", "'", "’")
DROPPED_SHARE = 0.4  # `without_terms` drops a word if they are this much of it, as `2018` is of `FY2018`
SHORT_UNIT = 4  # a unit of up to four letters joins its number, so `900 rpm` is found as `900rpm`
LONG_NUMBER = 3  # from three digits on, `3620.1` is found as `3620`; `3.14` is not found as `3`, nor `1/2` as `12`

_UNSPACED = "\u3007\u3041-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003347f"
UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_PIECE = re.compile(rf"\d+(?:\.\d+)*|[^\W\d_{_UNSPACED}]+(?:\+\+|#(?!\w))?")
_SPACED_WORD = re.compile(rf"(?:[^\W{_UNSPACED}]|['’-])+")
_JOINER = re.compile(r"[-‐–—−_/.:,'’&]{0,2}")
_LATIN_WORD = re.compile(r"(?<![A-Za-z\d_])[A-Za-z]+(?![A-Za-z\d_+#])")
# In "List all contracts" the verb is no subject. It is left among the optional terms, for "List price of oak".
_REQUEST = re.compile(rf"(^|[.?!] |please |you )(?:please )?(?:{'|'.join(sorted(REQUEST_WORDS))})(?= \w+ \w)", re.I)
_ROW_LABEL = re.compile(r"^\| ([^|\d]{2,60}) \|", re.MULTILINE)
_SUFFIX = re.compile(r"\.\w{1,8}$")
_INNER_CAPITAL = re.compile("(?<=[a-z])(?=[A-Z])")
_ACCENT = re.compile("[\u0300-\u036f]")

_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class QueryTerms:
    """The terms of a query, by term id.

    `optional` terms are other spellings, which a text can lack and still match in full. `words` has the spelling of
    each term that is a plain word, so that a mistyped one can be corrected. `sequence` has the main terms in order.
    """

    weights: Mapping[int, float]
    optional: frozenset[int]
    words: Mapping[int, str]
    sequence: tuple[str, ...]
    places: Places

    @property
    def required(self) -> set[int]:
        return self.weights.keys() - self.optional


def term_counts(text: str) -> dict[int, int]:
    """Count the terms of a chunk, by term id."""
    text = fold(text)
    terms = Counter(term for term, _ in _spaced_terms(text))
    terms.update([series for term in terms if "." in term for series in _series(term)])
    for run in UNSPACED_RUN.findall(text):
        terms.update(_chinese_terms(run))
    terms |= Counter(term for value in values(text) for term in value.terms)
    terms |= Counter(set(parts_in(text)))
    return {term_id(term): count for term, count in terms.items()}


def query_terms(text: str) -> QueryTerms:
    """Return the terms of a query. It has none if it holds only stop words."""
    folded = fold(text)
    places = places_asked(folded)
    asked = list(_terms_with_values(_REQUEST.sub(r"\1", places.rest)))
    required = _heaviest(asked)
    spellings = [
        (term, COMPOUND_WEIGHT) for term in _closed_spellings(places.rest) if required.get(term) != WORD_WEIGHT
    ]
    # An identifier may reach into a value, as `GB/T 3620.10` does, and a text may mention "page 14".
    overlaps = [(term, min(weight, OVERLAP_WEIGHT)) for term, weight in _query_terms(folded) if term not in required]
    years = {str(period.start.year) for period in periods_in(places.rest)} - required.keys()  # as of `FY22`
    optional = _heaviest([*spellings, *overlaps, *((term, WORD_WEIGHT) for term in (*places.parts, *years))])
    return QueryTerms(
        {term_id(term): weight for term, weight in (required | optional).items()},
        frozenset(map(term_id, optional)),
        {word_id(word): word.lower() for word in _LATIN_WORD.findall(places.rest) if stem(word) in required},
        tuple(term for term, weight in asked if weight > OVERLAP_WEIGHT),
        places,
    )


def certain_terms(text: str) -> set[int]:
    """Return the terms that any chunk with this wording must have, whatever text surrounds it."""
    text = fold(text)
    words = [stem(word) for word in _LATIN_WORD.findall(text) if len(word) > 2 and word.lower() not in STOP_WORDS]
    pairs = ["".join(pair) for run in UNSPACED_RUN.findall(text) for pair in pairwise(run)]
    return set(map(term_id, words + pairs))


@lru_cache(maxsize=4_096)
def row_labels(table: str) -> tuple[set[int], ...]:
    """Return the terms of each row's first cell in a Markdown table, if it is short and has no figure."""
    return tuple(filter(None, map(certain_terms, set(_ROW_LABEL.findall(table)))))


def label_terms(name: str, tags: Mapping[str, str]) -> set[int]:
    """Return the terms of a document's name, folders and tag values. `AcmeReport.pdf` also gives its two words."""
    text = "\n".join([_SUFFIX.sub("", name), *tags.values()])
    return {*term_counts(text), *term_counts(_INNER_CAPITAL.sub(" ", text))}


def without_terms(text: str, terms: Collection[int]) -> str:
    """Return the text without the words that consist mostly of these terms."""

    def kept(word: str) -> str:
        own = {term_id(term): weight for term, weight in _query_terms(fold(word))}
        dropped = sum(weight for term, weight in own.items() if term in terms)
        return "" if dropped and dropped >= DROPPED_SHARE * sum(own.values()) else word

    def kept_of_run(run: re.Match[str]) -> str:
        import rjieba

        return "".join(map(kept, rjieba.cut(run[0])))

    return " ".join(UNSPACED_RUN.sub(kept_of_run, _SPACED_WORD.sub(lambda word: kept(word[0]), text)).split())


def has_unspaced(text: str) -> bool:
    """Say whether the text has Chinese or Japanese."""
    return not text.isascii() and bool(UNSPACED_RUN.search(text))


def word_id(word: str) -> int:
    return term_id(stem(word))


@lru_cache(maxsize=131_072)
def term_id(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), signed=True)


def _heaviest(terms: Iterable[tuple[str, float]]) -> dict[str, float]:
    return dict(sorted(terms, key=lambda term: term[1]))


def _terms_with_values(text: str) -> Iterator[tuple[str, float]]:
    """Give a date or number the terms of its value, so that the words it was written in count for less."""
    end = 0
    for value in values(text):
        yield from _query_terms(text[end : value.start])
        yield from value.terms.items()
        written = list(_query_terms(text[value.start : value.end]))
        share = SPELLING_WEIGHT / max(sum(weight for _, weight in written), 1)
        yield from ((term, weight * share) for term, weight in written)
        end = value.end
    yield from _query_terms(text[end:])


def _query_terms(text: str) -> Iterator[tuple[str, float]]:
    yield from _spaced_terms(text)
    for run in UNSPACED_RUN.findall(text):
        yield from _chinese_query_terms(run)


def _closed_spellings(text: str) -> Iterator[str]:
    """Give `Foot Locker` and `e-mail` as one word each."""
    for before, after in pairwise(_PIECE.finditer(text)):
        gap = text[before.end() : after.start()]
        is_apart = gap == " " and (_is_stop_word(before[0]) or _is_stop_word(after[0]))
        if before[0].isalpha() and after[0].isalpha() and gap in WORD_JOINERS and not is_apart:
            yield stem(before[0] + after[0])


def _chinese_terms(run: str) -> Iterator[str]:
    import rjieba

    yield from (character for character in run if character not in STOP_WORDS)
    yield from map("".join, pairwise(run))
    yield from (word for word in rjieba.cut_for_search(run) if len(word) > 2)


def _chinese_query_terms(run: str) -> Iterator[tuple[str, float]]:
    import rjieba

    words = rjieba.cut(run)
    for word in words:
        if word not in STOP_WORDS:
            yield word, WORD_WEIGHT
            yield from ((first + second, OVERLAP_WEIGHT) for first, second in pairwise(word))
    for before, after in pairwise(words):
        # Two single characters may be a name that the dictionary lacks, even if one of them is a stop word.
        stop_words = (before in STOP_WORDS) + (after in STOP_WORDS)
        if stop_words == 0 or (stop_words == 1 and len(before + after) == 2):
            yield before[-1] + after[0], OVERLAP_WEIGHT


def _spaced_terms(text: str) -> Iterator[tuple[str, float]]:
    """Yield each piece of a word or identifier, and each run of two or three pieces joined."""
    tails: list[str] = []
    end = 0
    for match in _PIECE.finditer(text):
        piece, gap = match[0], text[end : match.start()]
        end = match.end()
        if not _is_stop_word(piece):
            yield stem(piece), WORD_WEIGHT
        joined = [_join(tail, piece) for tail in tails[:2]] if tails and _continues(tails[0], gap, piece) else []
        yield from ((stem(term), OVERLAP_WEIGHT) for term in joined)
        if joined and "_" in gap:
            yield (
                f"{tails[0]}_{piece}".casefold(),
                OVERLAP_WEIGHT,
            )  # unstemmed: in code, `max_token` is not `max_tokens`
        tails = [piece, *joined]


def _is_stop_word(piece: str) -> bool:
    """Say whether a piece is a stop word. In capitals it is a name, such as `IT` or `WHO`."""
    return piece.lower() in STOP_WORDS and not (len(piece) > 1 and piece.isupper())


def _continues(before: str, gap: str, piece: str) -> bool:
    if gap.isspace():  # a label and its number, as in `ISO 9001`, or a number and its unit
        if before[0].isdigit():
            return piece.isalpha() and len(piece) <= SHORT_UNIT and not _is_stop_word(piece)
        return piece[0].isdigit() and not _is_stop_word(before)
    if gap == ",":
        return piece[0].isdigit() and before[0].isdigit()
    return bool(_JOINER.fullmatch(gap))


def _join(before: str, piece: str) -> str:
    apart = before[-1].isdigit() and piece[0].isdigit() and len(piece) < LONG_NUMBER
    return f"{before}-{piece}" if apart else before + piece


def _series(term: str) -> Iterator[str]:
    """Yield the prefixes of a dotted number, so that `2.13.0` is also found as `2.13`."""
    parts = term.split(".", maxsplit=3)
    return (series for stop in range(1, len(parts)) if len(series := ".".join(parts[:stop])) >= LONG_NUMBER)


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    plain = _ACCENT.sub("", unicodedata.normalize("NFD", word.casefold()))
    with _stemmer_lock:
        return str(_stemmer.stemWord(plain))
