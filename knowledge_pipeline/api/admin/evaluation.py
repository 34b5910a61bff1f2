"""Scores a library's search, chunk strategies and search modes."""

from typing import Any

from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.evaluation.plan import Plan, evaluate
from knowledge_pipeline.evaluation.question_scores import QuestionScore
from knowledge_pipeline.evaluation.scoring import Score

__all__ = ["Plan", "QuestionScore", "Score", "evaluate", "score_json"]


def score_json(score: Score | QuestionScore) -> dict[str, Any]:
    """Return the score without the measures that its labels do not allow. Only hybrid mode has a fusion."""
    return {key: value for key, value in as_json(score).items() if value is not None}
