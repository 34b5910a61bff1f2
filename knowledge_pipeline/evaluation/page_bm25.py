"""The baseline for a file of questions: plain BM25 over whole pages.

It shares no code with search, so that it stays put when search changes. Words are lower-cased, with no stemming and no
stop words, and Chinese is cut into pairs of characters.
"""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from knowledge_pipeline.evaluation.metrics import DOCUMENTS
from knowledge_pipeline.evaluation.questions import Document, Question
from knowledge_pipeline.evaluation.scores import Result

K1, B = 1.2, 0.75

_WORD = re.compile(r"([\u3400-\u9fff]+)|[^\W_\u3400-\u9fff]+")


@dataclass(frozen=True, slots=True)
class _Page:
    """`answers` numbers the questions that the page answers, so that its text need not be kept."""

    result: Result
    words: int
    answers: frozenset[int]


def page_bm25(documents: Iterable[Document], questions: Sequence[Question]) -> Iterator[list[Result]]:
    """Yield the best pages for each question. Only the words of the questions are indexed."""
    wanted = {word for question in questions for word in _words(question.query)}
    pages: list[_Page] = []
    postings: dict[str, list[tuple[int, int]]] = defaultdict(list)  # a page's index, and the word's count in it
    extents: dict[str, range] = {}
    for document in documents:
        own = {number: each for number, each in enumerate(questions) if document.id in each.documents}
        extents[document.id] = range(len(pages), len(pages) + len(document.parsed.pages))
        for page in document.parsed.pages:
            text = "\n\n".join(block.content for block in page.blocks)
            counts = Counter(_words(text))
            for word in wanted.intersection(counts):
                postings[word].append((len(pages), counts[word]))
            answers = frozenset(number for number, question in own.items() if question.is_answered_by(text))
            result = Result(document.id, range(page.number, page.number + 1), len(text))
            pages.append(_Page(result, counts.total(), answers))

    for number, question in enumerate(questions):
        own_pages = {index for name in question.documents for index in extents.get(name, ())}
        scope = own_pages if question.scope == "document" else range(len(pages))
        best = _best_pages(question.query, pages, postings, scope)
        yield [replace(page.result, has_answer=number in page.answers) for page in best]


def _best_pages(
    query: str, pages: Sequence[_Page], postings: dict[str, list[tuple[int, int]]], scope: Collection[int]
) -> list[_Page]:
    mean_length = fmean([pages[index].words for index in scope] or [1])
    scores: dict[int, float] = defaultdict(float)
    for word in _words(query):
        found = [(index, count) for index, count in postings[word] if index in scope]
        rarity = math.log(1 + (len(scope) - len(found) + 0.5) / (len(found) + 0.5))
        for index, count in found:
            scores[index] += rarity * count * (K1 + 1) / (count + K1 * (1 - B + B * pages[index].words / mean_length))
    return [pages[index] for index in heapq.nlargest(DOCUMENTS, sorted(scores), key=scores.__getitem__)]


def _words(text: str) -> Iterator[str]:
    for word in _WORD.finditer(text.lower()):
        yield from map("".join, pairwise(word[0])) if word[1] and len(word[0]) > 1 else [word[0]]
