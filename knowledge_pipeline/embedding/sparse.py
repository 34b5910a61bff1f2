"""The terms that BM25 matches, for chunks and for queries.

Chinese is indexed by word, and also by character and pair of characters, so that a match never depends on how the text
around a word was segmented. Other scripts are indexed by stemmed word. An identifier is cut wherever people may or may
not type a separator, and its pieces are also indexed joined, so `GB/T 3620.1` and `GB/T3620.1` have the same terms.
"""

import hashlib
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import Stemmer

from knowledge_pipeline.embedding.stop_words import STOP_WORDS

TOKENIZER_VERSION = 1  # raise it whenever `term_counts` would give other terms for some text
# Anserini's defaults. Length counts for little: a Chinese chunk has more terms than an English one of its size.
BM25_K1 = 0.9
BM25_B = 0.4

WORD = 1.0
ECHO = 0.25  # the weight in a query of a term that overlaps its words, and so repeats some of their evidence
LONG_NUMBER = 3  # digits; `3620.1` is found as `3620` and `1,000` as `1000`, but not `3.14` as `3` or `1/2` as `12`

_UNSPACED = "\u3007\u3041-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003347f"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_PIECE = re.compile(rf"\d+(?:\.\d+)*|[^\W\d_{_UNSPACED}]+(?:\+\+|#(?!\w))?")
_JOINER = re.compile(r"[-‐–—−_/.:,]{0,2}")
_UNSEARCHED = re.compile(r"[\u00ad\u200b-\u200d\u2060\ufeff]|(?<=\w)['’](?:s|d|m|t|ll|re|ve)(?![a-z])", re.IGNORECASE)
_ACCENT = re.compile("[\u0300-\u036f]")

_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


def term_counts(text: str) -> dict[int, int]:
    """How often each term occurs in a chunk, by term id."""
    text = _normalized(text)
    terms = Counter(term for term, _ in _spaced_terms(text))
    terms.update([series for term in terms if "." in term for series in _series(term)])
    for run in _UNSPACED_RUN.findall(text):
        terms.update(_chinese_terms(run))
    return {_term_id(term): count for term, count in terms.items()}


def query_terms(text: str) -> dict[int, float]:
    """The weight of each term of a query, by term id. Empty if it has only stop words."""
    text = _normalized(text)
    terms = list(_spaced_terms(text))
    for run in _UNSPACED_RUN.findall(text):
        terms.extend(_chinese_query_terms(run))
    return {_term_id(term): weight for term, weight in sorted(terms, key=lambda term: term[1])}


def _normalized(text: str) -> str:
    return _UNSEARCHED.sub("", unicodedata.normalize("NFKC", text))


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
            yield word, WORD
            yield from ((first + second, ECHO) for first, second in pairwise(word))
    for before, after in pairwise(words):
        # Two single characters may be a name that the dictionary lacks, even if one of them is a stop word.
        stop_words = (before in STOP_WORDS) + (after in STOP_WORDS)
        if stop_words == 0 or (stop_words == 1 and len(before + after) == 2):
            yield before[-1] + after[0], ECHO


def _spaced_terms(text: str) -> Iterator[tuple[str, float]]:
    """Each piece, and each two and three pieces of one identifier joined."""
    tails: list[str] = []
    end = 0
    for match in _PIECE.finditer(text):
        piece, gap = match[0], text[end : match.start()]
        end = match.end()
        if not _is_stop_word(piece):
            yield _stem(piece), WORD
        joined = [_join(tail, piece) for tail in tails[:2]] if tails and _continues(tails[0], gap, piece) else []
        yield from ((_stem(term), ECHO) for term in joined)
        if joined and "_" in gap:
            yield f"{tails[0]}_{piece}".casefold(), ECHO  # unstemmed: in code, `max_token` is not `max_tokens`
        tails = [piece, *joined]


def _is_stop_word(piece: str) -> bool:
    """In capitals it is a name: `IT`, `WHO`."""
    return piece.lower() in STOP_WORDS and not (len(piece) > 1 and piece.isupper())


def _continues(before: str, gap: str, piece: str) -> bool:
    if gap.isspace():  # a label and its number: `ISO 9001`
        return piece[0].isdigit() and not before[0].isdigit() and not _is_stop_word(before)
    if gap == ",":
        return piece[0].isdigit() and before[0].isdigit()
    return bool(_JOINER.fullmatch(gap))


def _join(before: str, piece: str) -> str:
    apart = before[-1].isdigit() and piece[0].isdigit() and len(piece) < LONG_NUMBER
    return f"{before}-{piece}" if apart else before + piece


def _series(term: str) -> Iterator[str]:
    """`2.13.0` is also found as `2.13`, and `3620.1` as `3620`."""
    parts = term.split(".", maxsplit=3)
    return (series for stop in range(1, len(parts)) if len(series := ".".join(parts[:stop])) >= LONG_NUMBER)


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    plain = _ACCENT.sub("", unicodedata.normalize("NFD", word.casefold()))
    with _stemmer_lock:
        return str(_stemmer.stemWord(plain))


@lru_cache(maxsize=131_072)
def _term_id(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), signed=True)
