"""Joins the ranked lists of the search legs into one."""

from collections.abc import Hashable, Mapping
from typing import Literal, TypeVar

Key = TypeVar("Key", bound=Hashable)
Fusion = Literal["weighted", "rrf"]

CANDIDATES = 100  # taken from each leg
RRF_K = 60
WEIGHTS = {"dense": 0.5, "sparse": 0.5, "visual": 0.5}


def fuse(
    legs: Mapping[str, Mapping[Key, float]], method: Fusion = "weighted", *, sparse_ceiling: float | None = None
) -> dict[Key, float]:
    """Fused scores, best first. `sparse_ceiling` is the sum of weight × IDF over the query's terms."""
    fused: dict[Key, float] = {}
    for leg, scores in legs.items():
        if not scores:
            continue
        low, high = min(scores.values()), max(scores.values())
        for rank, key in enumerate(sorted(scores, key=scores.__getitem__, reverse=True), 1):
            scaled = (scores[key] - low) / (high - low) if high > low else 1.0
            fused[key] = fused.get(key, 0.0) + (1 / (RRF_K + rank) if method == "rrf" else WEIGHTS[leg] * scaled)
    return dict(sorted(fused.items(), key=lambda item: -item[1]))
