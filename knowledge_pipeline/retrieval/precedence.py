"""A step between scoring and diversifying: boosts for editions, amendments and the priority of libraries."""

import re

import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.analysis.dates import period_of
from knowledge_pipeline.editions.preference import Passage, amendment_boosts, edition_boosts
from knowledge_pipeline.retrieval.candidates import Retrieved
from knowledge_pipeline.retrieval.features import Features, Numbers
from knowledge_pipeline.retrieval.relevance import Lacks

UNITS_IN_RANGE = 12  # the usual range of the model's scores in one search; other fusions are scaled to it
PRIORITY_GAP = 7.0  # is wider than the cross-encoder can close
ANSWERS = 0.5  # the relevance from which a passage counts as an answer
AMENDS = 0.2  # the same for an amendment, which seldom repeats the words of what it amends
AMOUNT = re.compile(r"\W?\d")


def precedence_parts(
    found: Retrieved, scores: Numbers, held: Numbers, relevance: Numbers, lacks: Lacks, series: int, is_weighted: bool
) -> Features:
    """Return the boosts by name. Only the best `series` series are ordered, since no more can be shown."""
    chunks, editions = [each.chunk for each in found.candidates], found.editions
    choices = editions.choices(editions.first((chunks[row].name_id for row in np.argsort(-scores).tolist()), series))
    levels, amending = np.array([each.priority for each in found.candidates]), {new for new, _ in editions.amendments}
    if not (choices or amending or np.ptp(levels)):
        return {}
    unit = 1.0 if is_weighted else float(np.ptp(scores) or 1) / UNITS_IN_RANGE
    related = set[int]().union(*editions.amendments, *(choice.members for choice in choices))
    rows = np.flatnonzero((levels > levels.min()) | [chunk.name_id in related for chunk in chunks]).tolist()
    passages, answers = {}, np.zeros(len(chunks), bool)
    named = {name for choice in choices if choice.names for name in choice.members} - amending
    lacking = lacks([row for row in rows if chunks[row].name_id not in named or levels[row] > levels.min()])
    for row, chunk, words in ((row, chunks[row], lacking.get(row, ())) for row in rows):
        answers[row] = relevance[row] >= (AMENDS if chunk.name_id in amending else ANSWERS) and not words
        # An amount in a question may well be the one that is out of date.
        names = frozenset(word for word in words if not AMOUNT.match(word) or period_of(word))
        text = chunk.name_id, chunk.content, chunk.digest or chunk.id
        passages[row] = Passage(*text, held[row], relevance[row], answers[row], names)
    edition = edition_boosts(passages, scores, choices, unit)
    amendment = amendment_boosts(passages, scores + edition, editions.amendments, unit)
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
