"""A step between scoring and diversifying: editions, amendments and the priority of libraries."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.editions.preference import Passage, amendment_boosts, edition_boosts
from knowledge_pipeline.retrieval.candidates import Retrieved
from knowledge_pipeline.retrieval.features import Features, Numbers

UNITS_IN_RANGE = 12  # of the ranking model, between a search's best and worst candidate; other scores are scaled to it
PRIORITY_GAP = 7.0  # more than the cross-encoder can make up

Answering = Callable[[Sequence[int]], set[int]]  # returns those of the candidates' positions that answer the query


def precedence_parts(
    found: Retrieved, scores: Numbers, priorities: Sequence[int], answering: Answering, is_weighted: bool
) -> Features:
    """Return the further parts of each score. `priorities` has one for each library."""
    choices = [choice for each in found.editions for choice in each.choices]
    amendments = [pair for each in found.editions for pair in each.amendments]
    if not (choices or amendments or len(set(priorities)) > 1):
        return {}
    unit = 1.0 if is_weighted else float(np.ptp(scores) or 1) / UNITS_IN_RANGE
    passages = [Passage(c.chunk.name_id, c.chunk.content, c.chunk.digest or c.chunk.id) for c in found.candidates]
    levels = np.array([priorities[each.library] for each in found.candidates])
    amending = {new for new, _ in amendments}
    asked = [row for row, each in enumerate(passages) if levels[row] > levels.min() or each.name_id in amending]
    answers = np.isin(np.arange(len(passages)), list(answering(asked)))
    edition = edition_boosts(passages, scores, choices, unit)
    amendment = amendment_boosts(passages, scores + edition, answers, amendments, unit)
    priority = _priority_boosts(scores + edition + amendment, levels, answers, unit)
    return {"edition": edition, "amendment": amendment, "priority": priority}


def _priority_boosts(scores: Numbers, levels: NDArray[np.int64], answers: NDArray[np.bool_], unit: float) -> Numbers:
    """Lift the passages that answer above all of a lower priority. The others gain nothing."""
    boosts = np.zeros(len(scores))
    for level in np.unique(levels)[1:]:
        if (lifted := answers & (levels == level)).any():
            below = (scores + boosts)[levels < level].max()
            boosts[lifted] = max(below + PRIORITY_GAP * unit - scores[lifted].min(), 0)
    return boosts
