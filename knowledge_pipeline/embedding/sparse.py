"""The terms that BM25 matches, for chunks and for queries.

Chinese is indexed by word, and also by character and pair of characters, so that a match never depends on how the
text around a word was segmented. Other scripts are indexed by stemmed word. An identifier is cut wherever people may or
may not type a separator, and its pieces are also indexed joined, so `GB/T 3620.1` and `GB/T3620.1` have the same terms.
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
BM25_K1 = 1.2
BM25_B = 0.75

_UNSPACED = "\u3007\u3040-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003347f"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_PIECE = re.compile(rf"(?P<number>\d+(?:\.\d+)*)|[^\W\d_{_UNSPACED}]+(?:\+\+|#(?!\w))?")
_JOINERS = frozenset(("", "-", "_", "/", ".", "::", "__", "–", "—", "‐"))
_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


def term_counts(text: str) -> dict[int, int]:
    """How often each term occurs in a chunk, by term id."""
    text = unicodedata.normalize("NFKC", text)
    terms = Counter(_spaced_terms(text))
    for run in _UNSPACED_RUN.findall(text):
        terms.update(_chinese_terms(run))
    return {_term_id(term): count for term, count in terms.items()}


def query_terms(text: str) -> dict[int, float]:
    """The weight of each term of a query, by term id. Empty if it has only stop words."""
    text = unicodedata.normalize("NFKC", text)
    terms = list(_spaced_terms(text))
    for run in _UNSPACED_RUN.findall(text):
        terms.extend(_chinese_query_terms(run))
    return {_term_id(term): 1.0 for term in terms}


def _chinese_terms(run: str) -> Iterator[str]:
    import rjieba

    yield from (character for character in run if character not in STOP_WORDS)
    yield from map("".join, pairwise(run))
    yield from (word for word in rjieba.cut_for_search(run) if len(word) > 2)


def _chinese_query_terms(run: str) -> Iterator[str]:
    import rjieba

    for word in rjieba.cut(run):
        if word not in STOP_WORDS:
            yield word
            yield from map("".join, pairwise(word))


def _spaced_terms(text: str) -> Iterator[str]:
    previous = None
    for piece in _PIECE.finditer(text):
        word = piece[0].casefold()
        if word not in STOP_WORDS:
            yield _stem(word)
        if previous:
            gap = text[previous.end() : piece.start()]
            labelled = gap == " " and piece["number"] and previous[0].casefold() not in STOP_WORDS
            if gap in _JOINERS or labelled:
                yield f"{previous[0].casefold()} {word}"
        previous = piece


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


@lru_cache(maxsize=262_144)
def _term_id(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), signed=True)
