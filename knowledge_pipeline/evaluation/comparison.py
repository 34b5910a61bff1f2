"""Compares two indexes on the same questions, with a paired confidence interval."""

from collections.abc import Mapping
from math import sqrt
from statistics import fmean

from knowledge_pipeline.store.upkeep.changes import Comparison

Z = 1.96  # this gives a 95% interval


def compare(before: Mapping[int, float], after: Mapping[int, float]) -> Comparison | None:
    """Pair the scores by their questions' numbers. Return None if no question has both.

    The interval is Agresti and Min's, which adds half a win, half a loss and a tie to the observations. So a verdict
    takes at least four losses out of four, or five losses and no win among many.
    """
    numbers = [number for number in after if number in before]
    if not numbers:
        return None
    differences = [after[number] - before[number] for number in numbers]
    count = len(differences) + 2
    mean = sum(differences) / count
    margin = Z * sqrt(((sum(each**2 for each in differences) + 1) / count - mean**2) / (count - 2))
    return Comparison(
        verdict="better" if mean > margin else "worse" if mean < -margin else "too close to call",
        before=fmean(before[number] for number in numbers),
        after=fmean(after[number] for number in numbers),
        interval=(max(mean - margin, -1), min(mean + margin, 1)),
        questions=len(numbers),
        gained=tuple(number for number in numbers if after[number] > before[number]),
        lost=tuple(number for number in numbers if after[number] < before[number]),
    )
