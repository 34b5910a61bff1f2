"""Steps 4 and 5, score and diversify: turns rows of features into an order in which each passage stands once."""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knowledge_pipeline.retrieval.candidates import Candidate
from knowledge_pipeline.retrieval.features import Features, Numbers
from knowledge_pipeline.settings import SearchSettings

Weights = Mapping[str, float]

MODEL_FILE = Path(__file__).with_name("model.json")
# Fixed weights, in logits like the fitted ones. Labelled questions test these cases too seldom to fit them.
BOOSTS: Weights = {"phrase": 15.0, "page": 9.0, "part": 6.0, "scan": 2.0, "minor": -7.0, "other_subject": -7.0}
RRF_K = 60  # the usual constant
TIE = 0.5  # copies of a passage differ by less than this, unless the query names the document of one


@dataclass(frozen=True, slots=True)
class Model:
    """The weights that `benchmarks/fit_ranking.py` has fitted, by feature.

    `relevance` has a logistic model for each mode, whose weight `bias` is its constant.
    """

    ranking: Weights
    relevance: Mapping[str, Weights]


MODEL = Model(**json.loads(MODEL_FILE.read_text(encoding="utf-8")))


def score_parts(candidates: Sequence[Candidate], features: Features, settings: SearchSettings) -> Features:
    """Return the parts whose sum is each candidate's score."""
    if settings.is_weighted:
        return {name: weight * features[name] for name, weight in {**MODEL.ranking, **BOOSTS}.items()}
    legs = {"cosine": features["cosine"], "bm25": np.where(features["bm25"] > 0, features["bm25"], np.nan)}
    legs["max_sim"] = np.array([each.max_sim for each in candidates], float)
    if settings.mode == "hybrid":
        parts = {leg: _reciprocal_ranks(scores) for leg, scores in legs.items()}
        parts["max_sim"] *= 2  # a scan page has one leg where a chunk has two
    else:
        leg = {"dense": "cosine", "sparse": "bm25", "visual": "max_sim"}[settings.mode]
        parts = {leg: np.nan_to_num(legs[leg])}
    if settings.mode in ("hybrid", "sparse"):
        unit = 2 * (sum(parts.values(), np.zeros(1)).max() or 1) / BOOSTS["phrase"]
        parts |= {name: unit * BOOSTS[name] * features[name] for name in ("phrase", "page", "part")}
    return parts


def diversified(candidates: Sequence[Candidate], scores: Numbers, settings: SearchSettings) -> list[int]:
    """Return the candidates' positions, best first, with copies of a passage and children of a parent only once.

    Where scores tie, the library that comes first in the scope wins.
    """
    listed, tie = scores.tolist(), TIE if settings.is_weighted else 0.0

    def order(row: int) -> tuple[float, int, int, int]:
        return -listed[row], candidates[row].library, candidates[row].chunk.name_id, candidates[row].chunk.id.int

    first: dict[Hashable, int] = {}
    for row in sorted(range(len(candidates)), key=order):
        passage = candidates[row].chunk.digest or candidates[row].chunk.id
        shown = first.setdefault(passage, row)
        if candidates[row].library < candidates[shown].library and listed[row] >= listed[shown] - tie:
            first[passage] = row
    return sorted(first.values(), key=order)


def _reciprocal_ranks(scores: Numbers) -> Numbers:
    """Equal scores share a rank, and NaN has none."""
    ranks = 1 + np.searchsorted(np.sort(-scores), -scores)
    return np.where(np.isnan(scores), 0, 1 / (RRF_K + ranks))
