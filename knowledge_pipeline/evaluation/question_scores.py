"""Scores the results of a search against the pages and answers of a file of questions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from knowledge_pipeline.evaluation.question_file import Question

PAGES = 5  # different pages that count towards page recall
ANSWER_HITS = 3  # hits that may hold the answer
HITS = 40  # asked for, so that they cite enough different pages


@dataclass(frozen=True, slots=True)
class Result:
    """What scoring needs of a hit. `pages` are physical."""

    document: str
    pages: range
    characters: int
    has_answer: bool = False


@dataclass(frozen=True, slots=True)
class Place:
    document: str
    page: int


@dataclass(frozen=True, slots=True)
class Miss:
    """A question with none of its pages, or not its answer, in the first results. `number` counts from 1."""

    number: int
    query: str
    document: str
    pages: tuple[int, ...]
    answer: str | None
    found: tuple[Place, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class QuestionScore:
    """Means over the questions. Each measure is over those that have its label, and is None if none has."""

    strategy: str
    mode: str
    fusion: str | None
    page_recall_at_5: float | None
    answer_at_3: float | None
    document_at_1: float
    characters_at_3: int
    questions: int
    by_kind: dict[str, float]
    misses: tuple[Miss, ...]
    notes: tuple[str, ...]


def score_results(
    questions: Sequence[Question],
    results: Iterable[Sequence[Result]],
    *,
    strategy: str,
    mode: str,
    fusion: str | None = None,
    notes: Sequence[str] = (),
) -> QuestionScore:
    recalls, answers, firsts, characters, misses = [], [], [], [], []
    by_kind = defaultdict(list)
    for number, (question, hits) in enumerate(zip(questions, results, strict=True), 1):
        places = tuple(dict.fromkeys(Place(hit.document, page) for hit in hits for page in hit.pages))[:PAGES]
        measures = []
        if question.pages:
            recalls.append(fmean(Place(question.document, page) in places for page in question.pages))
            measures.append(recalls[-1])
        if question.answer:
            answers.append(float(any(hit.has_answer for hit in hits[:ANSWER_HITS])))
            measures.append(answers[-1])
        firsts.append(bool(hits) and hits[0].document == question.document)
        characters.append(sum(hit.characters for hit in hits[:ANSWER_HITS]))
        for kind in question.kinds:
            by_kind[kind].append(measures[0])
        if not all(measures):
            misses.append(Miss(number, question.query, question.document, question.pages, question.answer, places))
    return QuestionScore(
        strategy=strategy,
        mode=mode,
        fusion=fusion,
        page_recall_at_5=fmean(recalls) if recalls else None,
        answer_at_3=fmean(answers) if answers else None,
        document_at_1=fmean(firsts),
        characters_at_3=round(fmean(characters)),
        questions=len(questions),
        by_kind={kind: fmean(values) for kind, values in sorted(by_kind.items())},
        misses=tuple(misses),
        notes=tuple(notes),
    )
