"""Scores an index on a library's questions and probes, leg by leg, and tells a clear fall from chance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.evaluation.comparison import compare
from knowledge_pipeline.evaluation.library import kept_questions
from knowledge_pipeline.evaluation.probes import probes_of
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.questions import Question
from knowledge_pipeline.evaluation.runner import Target, stored_index
from knowledge_pipeline.ingest.queue.progress import unwatched
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store.changes import Comparison, Scores
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.generations import Generation
from knowledge_pipeline.store.libraries import LibraryRow

MOST_QUESTIONS = 200  # the oldest, so that the cost has a bound and the same ones are asked each time
# A fall is clear if its whole interval is below zero, and it is at least this large. A sentence is harder to find in
# a longer chunk, so sound settings differ a good deal on probes, and other cuts do in the dense leg by itself.
LEAST_FALL = {"questions/hybrid": 0.03, "questions/dense": 0.05, "probes/dense": 0.25, "probes/sparse": 0.25}


@dataclass(frozen=True, slots=True)
class Scored:
    """If the model failed, `error` says how, and `scores` has only the legs that do without it."""

    scores: Scores
    error: str | None = None


Asked = Mapping[str, Sequence[Question]]  # the `questions` and the `probes`


def asked_of(store: Store, library: LibraryRow) -> Asked:
    kept = kept_questions(store, library).questions[:MOST_QUESTIONS]
    return {"questions": kept, "probes": probes_of(store, library).questions}


def score_stored(store: Store, library: LibraryRow, asked: Asked, generation: Generation | None = None) -> Scored:
    with stored_index(store, library.name, generation) as target:
        return score(target, asked)


def score(target: Target, asked: Asked) -> Scored:
    scores: Scores = {}
    failure, report = None, Reporter(target.index.library.name, unwatched)
    for leg in LEAST_FALL:
        source, mode = leg.split("/")
        if not asked[source] or (failure and mode != "sparse"):
            continue
        try:
            outcomes = target.ask(asked[source], SearchSettings().changed({"mode": mode}), report)
        except IngestError as error:
            if error.code is ErrorCode.STORAGE_UNAVAILABLE:
                raise
            failure = error.message
        else:
            scores[leg] = {outcome.number: outcome.score for outcome in outcomes}
    return Scored(scores, failure)


def compared(before: Scores, after: Scores) -> dict[str, Comparison]:
    return {leg: found for leg in LEAST_FALL if (found := compare(before.get(leg, {}), after.get(leg, {})))}


def falls(comparisons: Mapping[str, Comparison], is_recut: bool = False) -> str:
    """Name each clear fall with both scores. `is_recut` says that only the chunks differ, and not the model."""
    least = LEAST_FALL | ({"questions/dense": LEAST_FALL["probes/dense"]} if is_recut else {})
    return "; ".join(
        f"{leg} fell from {each.before:.3f} to {each.after:.3f} on {each.questions} {leg.partition('/')[0]}"
        for leg, each in comparisons.items()
        if each.verdict == "worse" and each.before - each.after >= least[leg]
    )
