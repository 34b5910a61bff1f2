"""Scoring chunk strategies and search modes."""

from typing import Any

from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.evaluation.plan import Plan, evaluate
from knowledge_pipeline.evaluation.scoring import Score

__all__ = ["Plan", "Score", "evaluate", "score_json"]


def score_json(score: Score) -> dict[str, Any]:
    """Span recall appears only where there are spans, and the fusion only in hybrid mode."""
    return {key: value for key, value in as_json(score).items() if value is not None}
