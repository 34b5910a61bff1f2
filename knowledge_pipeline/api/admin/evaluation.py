"""Scores a library's search, chunk strategies and search modes."""

from collections.abc import Sequence

from knowledge_pipeline.errors import UsageError, spelling_hint
from knowledge_pipeline.evaluation.request import BASELINE, Evaluation, Row, evaluate
from knowledge_pipeline.evaluation.scores import PREFERRED_MEASURES

__all__ = ["Evaluation", "evaluate", "floors_of", "shortfalls"]
MEASURES = ("score", *PREFERRED_MEASURES, "document_at_1", "recall_at_10", "mrr")


def floors_of(given: Sequence[str]) -> dict[str, float]:
    """Read `0.8` or `mrr=0.8`. A bare number is for `score`."""
    floors = {}
    for text in given:
        key, _, number = text.rpartition("=")
        if key and key not in MEASURES:
            raise UsageError(f"there is no measure {key!r}; {spelling_hint(key, MEASURES)}")
        if not (number.replace(".", "", 1).isdecimal() and float(number) <= 1):
            raise UsageError(f"--at-least takes a number from 0 to 1, as in 0.8 or mrr=0.8, and not {text!r}")
        floors[key or "score"] = float(number)
    return floors


def shortfalls(rows: Sequence[Row], floors: dict[str, float]) -> list[str]:
    """Say which scores are below their floors. A measure that no question's labels allow meets none."""
    return [
        f"{row['strategy']}, {row['mode']}: "
        + (f"{key} is {row[key]:.3f}, below {floor:g}" if key in row else f"no question has the labels for {key}")
        for row in rows
        for key, floor in floors.items()
        if row["strategy"] != BASELINE and row.get(key, -1) < floor
    ]
