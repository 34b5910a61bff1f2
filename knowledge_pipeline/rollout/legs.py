"""Scores an index on a library's questions and probes, leg by leg, and tells a clear fall from chance."""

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

MOST_QUESTIONS = 200  # the oldest, so that the cost has a bound and the same ones are asked each time
# A fall is clear if its whole interval is below zero, and it is at least this large. A sentence is harder to find in
# a longer chunk, so sound settings differ a good deal on probes, and other cuts do in the dense leg by itself.
LEAST_FALL = {"questions/hybrid": 0.03, "questions/dense": 0.05, "probes/dense": 0.25, "probes/sparse": 0.25}
# Under a new query prompt the probes meet the same vectors, so a smaller fall is the prompt's doing.
LEAST_FALL_BY_PROMPT = 0.1
STOOD_IN = "Today's model could not be asked, so the search by words stands in for it."

Difference = Literal["chunks", "prompt", "model"]


@dataclass(frozen=True, slots=True)
class Scored:
    """If the model failed, `error` says how, and `scores` has only the legs that do without it."""

    scores: Scores
    error: str | None = None
    seconds_per_search: float = 0


Asked = Mapping[str, Sequence[Question]]  # the `questions` and the `probes`


def asked_of(store: Store, library: LibraryRow) -> Asked:
    kept = kept_questions(store, library).questions[:MOST_QUESTIONS]
    return {"questions": kept, "probes": probes_of(store, library).questions}


def score_stored(store: Store, library: LibraryRow, asked: Asked, generation: Generation | None = None) -> Scored:
    with stored_index(store, library.name, generation) as target:
        return score(target, asked)


def score(target: Target, asked: Asked) -> Scored:
    scores: Scores = {}
    failure, report, started = None, Reporter(target.index.library.name, ignore_progress), time.perf_counter()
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
    return Scored(scores, failure, (time.perf_counter() - started) / max(sum(map(len, scores.values())), 1))


def compared(before: Scores, after: Scores) -> dict[str, Comparison]:
    return {leg: found for leg in LEAST_FALL if (found := compare(before.get(leg, {}), after.get(leg, {})))}


def with_stand_in(before: Scores, after: Scores) -> Scores:
    """Give each probe that the old model has no score for its score by words, which a sound model comes close to."""
    return before | {"probes/dense": after.get("probes/sparse", {}) | before.get("probes/dense", {})}


def difference(live: Generation | None, settings: LibrarySettings) -> Difference:
    """Name the largest thing that these settings change in the index that answers."""
    if is_wanted(live, settings):
        return "chunks"
    return "prompt" if live and live.key == generation_key(settings) else "model"


def falls(comparisons: Mapping[str, Comparison], differs: Difference = "model") -> str:
    """Name each clear fall with both scores."""
    least, questions = dict(LEAST_FALL), comparisons.get("questions/dense")
    if differs == "chunks":
        least["questions/dense"] = LEAST_FALL["probes/dense"]
    elif differs == "prompt" and not (questions and questions.interval[0] > -LEAST_FALL_BY_PROMPT):
        least["probes/dense"] = LEAST_FALL_BY_PROMPT  # unless the questions rule out such a loss
    return "; ".join(
        f"{leg} fell from {each.before:.3f} to {each.after:.3f} on {each.questions} {leg.partition('/')[0]}"
        for leg, each in comparisons.items()
        if each.verdict == "worse" and each.before - each.after >= least[leg]
    )
