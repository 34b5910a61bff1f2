"""Estimates how likely a hit is to answer, on a scale that compares across queries, and finds what it is missing."""

from collections.abc import Sequence

import numpy as np

from knowledge_pipeline.analysis.dates import period_of
from knowledge_pipeline.analysis.near_misses import missing, with_rivalled
from knowledge_pipeline.retrieval.candidates import Candidate, Retrieved
from knowledge_pipeline.retrieval.features import Features, Numbers
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.ranking import BOOSTS, MODEL
from knowledge_pipeline.store.search.evidence import Reader

READ_FOR_NAMES = 3  # this many of the best passages are read for names that resemble the query's words
NEAR_MISS = 0.4  # multiplies the relevance of a hit that lacks a name, a number or a period, to bring it under 0.5


def relevances(found: Retrieved, features: Features, query: Query) -> Numbers:
    """Return each candidate's relevance before any `NEAR_MISS`, by the model for the legs that scored it."""

    def by_model(mode: str) -> Numbers:
        weights = {**MODEL.relevance[mode], "other_subject": BOOSTS["other_subject"]}
        logits = sum(weight * features.get(name, 1) for name, weight in weights.items())
        return np.asarray(1 / (1 + np.exp(-np.clip(logits, -30, 30))))

    chances = np.where(
        np.isnan(features["cosine"]), by_model("sparse"), by_model("hybrid" if found.sparse else "dense")
    )
    for row, each in enumerate(found.candidates):
        if each.chunk.digest is None:  # a scan page
            chances[row] = each.max_sim / each.query_vectors if each.max_sim else 0.5
    is_bare_wording = (features["phrase"] > 0) & (not query.terms.required)
    return np.where(is_bare_wording | (features["page"] > 1), 1.0, chances)  # the query asks for nothing else


class Lacks:
    """Finds the query's names, numbers and periods that candidates lack. `best` are the highest-scoring rows.

    A scan page may show any word, so it lacks none. An edition does not lack a time in which it was in force.
    """

    def __init__(self, readers: Sequence[Reader], found: Retrieved, query: Query, best: Sequence[int]) -> None:
        self._readers, self._found, self._query, self._best = readers, found, query.text, best
        texts = (found.candidates[row].chunk.content for row in best[:READ_FOR_NAMES])
        self._specifics = with_rivalled(query.text, query.specifics, texts)
        self._terms = {term for each in self._specifics for term in each.terms}
        self._held: dict[int, set[int]] = {}  # which of the terms each document has

    def __call__(self, rows: Sequence[int]) -> dict[int, tuple[str, ...]]:
        candidates = self._found.candidates
        if names := {candidates[row].chunk.name_id for row in (*rows, *self._best)} - self._held.keys():
            self._held |= {name: set() for name in names}
            for name, term in (pair for reader in self._readers for pair in reader.held(names, self._terms)):
                self._held[name].add(term)
        return {row: self._of(candidates[row]) for row in rows}

    def _of(self, candidate: Candidate) -> tuple[str, ...]:
        name, text, found = candidate.chunk.name_id, candidate.chunk.content, self._found
        words = missing(self._query, self._specifics, text, self._held[name], found.corrections) if text else ()
        return tuple(word for word in words if not (found.editions.is_named(name) and period_of(word)))
