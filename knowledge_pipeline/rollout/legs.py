"""Scores an index on a library's questions and probes in each search mode, and tells a clear fall from chance."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.evaluation.comparison import compare
from knowledge_pipeline.evaluation.library import kept_questions
from knowledge_pipeline.evaluation.probes import probes_of
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.questions import Question
from knowledge_pipeline.evaluation.runner import Target, stored_index
from knowledge_pipeline.ingest.queue.progress import ignore_progress
from knowledge_pipeline.ingest.versions.generations import generation_key, is_wanted
from knowledge_pipeline.settings import LibrarySettings, SearchSettings
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.upkeep.changes import Comparison, Scores

MAX_QUESTIONS = 200  # only the oldest are asked, so that the cost is bounded and the set stays the same
# A fall is clear if its whole confidence interval is below zero, and it is at least this large. Probes get a wide
# margin, since a sentence is harder to find in a longer chunk, and so sound settings differ a good deal on them.
MIN_FALL = {"questions/hybrid": 0.03, "questions/dense": 0.05, "probes/dense": 0.25, "probes/sparse": 0.25}
# A new query prompt leaves the stored vectors as they are, so even a small fall must be caused by the prompt.
MIN_FALL_BY_PROMPT = 0.1
STOOD_IN = "Today's model could not be asked, so the search by words stands in for it."

Difference = Literal["chunks", "prompt", "model"]


@dataclass(frozen=True, slots=True)
class Scored:
    """An index's scores. If the model failed, `error` says how, and `scores` has only the keyword legs."""

    scores: Scores
    error: str | None = None
    seconds_per_search: float = 0


Asked = Mapping[str, Sequence[Question]]  # the `questions` and the `probes`


def questions_to_ask(store: Store, library: LibraryRow) -> Asked:
    kept = kept_questions(store, library).questions[:MAX_QUESTIONS]
    return {"questions": kept, "probes": probes_of(store, library).questions}


def score_stored(store: Store, library: LibraryRow, asked: Asked, generation: Generation | None = None) -> Scored:
    with stored_index(store, library.name, generation) as target:
        return score(target, asked)


def score(target: Target, asked: Asked) -> Scored:
    scores: Scores = {}
    failure, report, started = None, Reporter(target.index.library.name, ignore_progress), time.perf_counter()
    for leg in MIN_FALL:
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
    return Scored(scores, failure, (time.perf_counter() - started) / max(sum(map(len, scores.values())), 1))


def compare_legs(before: Scores, after: Scores) -> dict[str, Comparison]:
    return {leg: found for leg in MIN_FALL if (found := compare(before.get(leg, {}), after.get(leg, {})))}


def with_stand_in(before: Scores, after: Scores) -> Scores:
    """Fill in the dense scores that the old model could not give with keyword scores, which a sound model nearly
    equals.
    """
    return before | {"probes/dense": after.get("probes/sparse", {}) | before.get("probes/dense", {})}


def largest_difference(live: Generation | None, settings: LibrarySettings) -> Difference:
    """Name the largest thing that these settings change in the active index."""
    if is_wanted(live, settings):
        return "chunks"
    return "prompt" if live and live.key == generation_key(settings) else "model"


def describe_falls(comparisons: Mapping[str, Comparison], differs: Difference = "model") -> str:
    """Return a text that names each clear fall with both scores. It is empty if there is none."""
    thresholds, questions = dict(MIN_FALL), comparisons.get("questions/dense")
    if differs == "chunks":
        # Other cuts move the dense leg about as much as they move the probes.
        thresholds["questions/dense"] = MIN_FALL["probes/dense"]
    elif differs == "prompt" and not (questions and questions.interval[0] > -MIN_FALL_BY_PROMPT):
        thresholds["probes/dense"] = MIN_FALL_BY_PROMPT  # unless the questions rule out such a loss
    return "; ".join(
        f"{leg} fell from {each.before:.3f} to {each.after:.3f} on {each.questions} {leg.partition('/')[0]}"
        for leg, each in comparisons.items()
        if each.verdict == "worse" and each.before - each.after >= thresholds[leg]
    )
