"""Gives a hit a relevance from 0 to 1, which compares across queries, unlike its score."""

import math

from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.ranking import PAGE, Candidate

STEEPNESS = 10
MIDPOINT = 0.3  # the evidence at which relevance is 0.5
MEANING = 0.5  # the weight of meaning beside words


def relevance(candidate: Candidate, query: Query) -> float:
    """Squash the evidence that needs no other candidate to be understood: the chunk's words and its meaning."""
    found, words = candidate.found, candidate.words
    if candidate.asked_for >= PAGE and query.terms.weights.keys() <= query.terms.optional:
        return 1.0  # the query asks for this page or wording, and for nothing else
    if candidate.chunk is None:
        return candidate.max_sim / found.query_vectors if candidate.max_sim else 0.5
    if candidate.cosine is None or found.space is None:
        evidence = words
    else:
        level = query.unrelated_cosine(found.space)
        meaning = (candidate.cosine - level) / (1 - level)
        evidence = MEANING * meaning + (1 - MEANING) * words if found.words else meaning
    return 1 / (1 + math.exp(-STEEPNESS * max(evidence - MIDPOINT, -1)))
