"""Measures each question's results by the labels that it has, and averages the measures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from knowledge_pipeline.evaluation import metrics
from knowledge_pipeline.evaluation.questions import Question, Span

PAGES = 5  # different pages that count towards page recall
ANSWER_HITS = 3  # hits that may hold the answer
# A question's own `score` is the first of these that its labels allow.
PREFERRED_MEASURES = ("probe_mrr", "page_recall_at_5", "answer_at_3", "span_recall_at_5", "ndcg_at_10", "unanswered")


@dataclass(frozen=True, slots=True)
class Result:
    """What scoring needs of a hit. `pages` are physical. `shown` is the length of the hit's parent, if it has one."""

    document: str
    pages: range
    characters: int
    has_answer: bool = False
    shown: int = 0
    copies: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()
    is_relevant: bool = True


@dataclass(frozen=True, slots=True)
class QuestionResult:
    """How a question fared. `number` is its id or position. `found` has the first pages that its hits cite."""

    number: int
    question: Question
    measures: dict[str, float]
    found: tuple[tuple[str, int], ...]

    @property
    def score(self) -> float:
        return next(self.measures[name] for name in PREFERRED_MEASURES if name in self.measures)

    @property
    def is_miss(self) -> bool:
        return not (self.score and self.measures.get("answer_at_3", 1))


def score_results(questions: Sequence[Question], results: Iterable[Sequence[Result]]) -> list[QuestionResult]:
    pairs = enumerate(zip(questions, results, strict=True), 1)
    return [_score_question(question.id or number, question, hits) for number, (question, hits) in pairs]


def ranking_of(hits: Iterable[Result]) -> list[str]:
    """Return the documents in the order of their best chunks."""
    return list(dict.fromkeys(name for hit in hits for name in (hit.document, *hit.copies)))


def _score_question(number: int, question: Question, hits: Sequence[Result]) -> QuestionResult:
    places = tuple(dict.fromkeys((hit.document, page) for hit in hits for page in hit.pages))[:PAGES]
    wanted, ranking, measures = question.documents, ranking_of(hits), dict[str, float]()
    if question.is_probe:
        measures["probe_mrr"] = next((1 / rank for rank, hit in enumerate(hits, 1) if hit.has_answer), 0)
    elif question.answer:
        measures["answer_at_3"] = any(hit.has_answer for hit in hits[:ANSWER_HITS])
    if question.pages:
        measures["page_recall_at_5"] = fmean(any((name, page) in places for name in wanted) for page in question.pages)
    if question.spans:
        shown = (span for hit in hits[: metrics.HITS] for span in hit.spans)
        measures["span_recall_at_5"] = metrics.span_recall(shown, question.spans)
    if wanted:
        measures["document_at_1"] = bool(hits) and hits[0].document in wanted
        measures["ndcg_at_10"] = metrics.ndcg(ranking, wanted)
        measures["recall_at_10"] = metrics.recall(ranking, wanted)
        measures["mrr"] = metrics.reciprocal_rank(ranking, wanted)
    else:
        measures["unanswered"] = not any(hit.is_relevant for hit in hits)
    measures["characters_at_3"] = sum(hit.characters for hit in hits[:ANSWER_HITS])
    measures["characters_at_5"] = sum(hit.shown or hit.characters for hit in hits[: metrics.HITS])
    return QuestionResult(number, question, {name: float(value) for name, value in measures.items()}, places)


def means(results: Sequence[QuestionResult]) -> dict[str, float]:
    """Return `score` and each measure, as a mean over the questions that have it."""
    found = _means(pair for each in results for pair in (("score", each.score), *each.measures.items()))
    return {name: round(mean) if name.startswith("characters") else mean for name, mean in found.items()}


def by_kind(results: Sequence[QuestionResult]) -> dict[str, float]:
    return _means(sorted((kind, each.score) for each in results for kind in each.question.kinds))


def _means(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    values = defaultdict(list)
    for name, value in pairs:
        values[name].append(value)
    return {name: fmean(each) for name, each in values.items()}
