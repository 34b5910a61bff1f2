"""Joins the ranked lists of the search legs into one."""

from collections.abc import Collection, Hashable, Mapping
from typing import Literal, TypeVar

Key = TypeVar("Key", bound=Hashable)
Fusion = Literal["weighted", "rrf"]

RRF_K = 60  # the usual constant
# A chunk that holds each query term once has about half the BM25 ceiling, so it still outweighs the dense leg's best.
SPARSE_WEIGHT = 0.7
VISUAL_WEIGHT = 0.35  # the best scan ranks above chunks that are only near in meaning, below those with the words
# Among a handful of candidates, a hair's difference in cosine must not count as the gap between best and worst.
LEAST_COSINE_SPREAD = 0.15


def fuse(
    legs: Mapping[str, Mapping[Key, float]], method: Fusion = "weighted", *, least_cosine: float | None = None
) -> dict[Key, float]:
    """Return the fused scores, best first, of the legs `dense`, `sparse` and `visual`, any of which may be missing.

    Sparse scores are shares of the highest BM25 score that the query allows, so that a stray match on a query in
    another language stays as weak as it is. `least_cosine` is the one that scores 0; by default it is the lowest.
    """
    sparse = {key: score for key, score in legs.get("sparse", {}).items() if score > 0}
    dense, visual = legs.get("dense", {}), legs.get("visual", {})
    if method == "rrf":
        # A scan page has one leg where a chunk has two. Counted once, it would rank below every chunk that both find.
        shares = [_reciprocal_ranks(scores) for scores in (dense, sparse, visual, visual if dense and sparse else {})]
    else:
        words = {key: SPARSE_WEIGHT * share for key, share in sparse.items()}
        shares = [_scaled_cosines(dense, least_cosine), words, _scaled_max_sims(visual)]
    fused: dict[Key, float] = {}
    for share in shares:
        for key, score in share.items():
            fused[key] = fused.get(key, 0.0) + score
    return _best_first(fused)


def cosine_weight(cosines: Collection[float], least: float | None) -> float:
    """Return what a unit of cosine adds to a score. Each model has its own range, so the candidates set the scale."""
    spread = max(cosines, default=0.0) - (min(cosines, default=0.0) if least is None else least)
    return (1 - SPARSE_WEIGHT) / max(spread, LEAST_COSINE_SPREAD)


def _scaled_cosines(cosines: Mapping[Key, float], least: float | None) -> dict[Key, float]:
    best, weight = max(cosines.values(), default=0.0), cosine_weight(cosines.values(), least)
    return {key: 1 - SPARSE_WEIGHT - weight * (best - cosine) for key, cosine in cosines.items()}


def _reciprocal_ranks(scores: Mapping[Key, float]) -> dict[Key, float]:
    return {key: 1 / (RRF_K + rank) for rank, key in enumerate(_best_first(scores), 1)}


def _scaled_max_sims(scores: Mapping[Key, float]) -> dict[Key, float]:
    best, worst = max(scores.values(), default=0.0), min(scores.values(), default=0.0)
    return {key: VISUAL_WEIGHT * (1 - (best - score) / (best - worst or 1.0)) for key, score in scores.items()}


def _best_first(scores: Mapping[Key, float]) -> dict[Key, float]:
    return dict(sorted(scores.items(), key=lambda item: -item[1]))
