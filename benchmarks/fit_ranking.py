"""Fits the ranking model and the calibration of `relevance`, and scores each set with itself left out of the fit.

    python -m benchmarks.fit_ranking filings=filings.jsonl office=office.json xquad-en/ xquad-en/=xquad-zh/ --write

A set is LIBRARY=QUESTIONS for a library in the store of KP_DATA_DIR, a LIBRARY alone for keywords drawn from it, or a
BEIR folder, perhaps with that of its queries. Sets whose names agree up to a hyphen are left out together.
"""

import argparse
import json
import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import block_diag
from scipy.special import expit

from benchmarks.ranking_sets import Labelled, of_folder, of_keywords, of_library
from knowledge_pipeline.evaluation.metrics import ndcg
from knowledge_pipeline.retrieval.features import Features, Numbers, features_of
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.ranking import BOOSTS, MODEL, MODEL_FILE, Model, Weights, diversified
from knowledge_pipeline.settings import SearchSettings, load_settings
from knowledge_pipeline.store.database import Store, open_store

FLOOR = 0.05  # added to a target's probability, so that a question which nothing can answer does not pull the weights
SHRINKAGE = 2e-4
PARAGRAPHS_SHARE = 0.2  # the weight of a set of paragraphs, beside one of queries on whole files
JUDGED_HITS = 3
ANSWERED_ODDS = 1.5  # people mostly ask a library what it holds


@dataclass(frozen=True, slots=True)
class Example:
    """`meets` says for each target and candidate whether the one is met by the other."""

    labelled: Labelled
    features: Features
    meets: Numbers
    lacking: Features | None


class Set:
    def __init__(self, name: str, questions: Iterable[Labelled], store: Store, share: float = 1.0) -> None:
        self.name, self.family = name, name.partition("-")[0]
        self.examples = [_example(each, Query(each.query, store)) for each in questions]
        self.weight = share * len(self.examples) ** 0.5
        sizes = [each.meets.shape[1] for each in self.examples]
        self.starts, self.owners = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
        self.meets = block_diag([each.meets for each in self.examples], "csr")
        self.meets.eliminate_zeros()
        counts = np.array([len(each.meets) for each in self.examples])
        self.target_owners = np.repeat(np.arange(len(sizes)), counts)
        self.target_weights = 1 / counts[self.target_owners] / len(sizes)

    def matrix(self, names: Iterable[str]) -> Numbers:
        return np.stack([np.concatenate([each.features[name] for each in self.examples]) for name in names], axis=1)

    def loss(self, scores: Numbers) -> tuple[float, Numbers]:
        """Return the targets' negative log-likelihood under a softmax over the candidates, and its gradient."""
        odds = np.exp(scores - np.maximum.reduceat(scores, self.starts)[self.owners])
        chances = odds / np.add.reduceat(odds, self.starts)[self.owners]
        met = self.meets @ chances
        pulls = self.target_weights / (met + FLOOR)
        pushes = np.bincount(self.target_owners, pulls * met, len(self.starts))[self.owners]
        return -self.target_weights @ np.log(met + FLOOR), chances * (pushes - self.meets.T @ pulls)

    def score(self, weights: Weights, depth: int | None = None) -> float:
        return fmean(_measure(each.labelled, _sum(each.features, weights), depth) for each in self.examples)


def fit_ranking(sets: Sequence[Set], start: Weights) -> dict[str, float]:
    """Fit the weights of the features that `start` names, beside the fixed boosts."""
    total = sum(each.weight for each in sets)
    data = [(each, each.matrix(start), each.matrix(BOOSTS) @ list(BOOSTS.values())) for each in sets]

    def objective(weights: Numbers) -> tuple[float, Numbers]:
        value, gradient = SHRINKAGE * weights @ weights, 2 * SHRINKAGE * weights
        for each, matrix, boosts in data:
            loss, slopes = each.loss(matrix @ weights + boosts)
            value, gradient = value + each.weight / total * loss, gradient + each.weight / total * (slopes @ matrix)
        return value, gradient

    return _named(start, minimize(objective, list(start.values()), jac=True, method="L-BFGS-B").x)


def fit_relevance(sets: Sequence[Set], ranking: Weights, start: Weights) -> dict[str, float]:
    """Fit a logistic model that tells the likeliest of a search's first hits from that of one without the answer."""
    names, searches, answers, shares = list(start), [], [], []
    for each in sets:
        for example in each.examples:
            for features, is_answered in ((example.features, 1), (example.lacking, 0)) if example.lacking else ():
                first = np.resize(np.argsort(-_sum(features, {**ranking, **BOOSTS}))[:JUDGED_HITS], JUDGED_HITS)
                searches.append([features[name][first] if name in features else np.ones(JUDGED_HITS) for name in names])
                answers.append(is_answered)
                shares.append(ANSWERED_ODDS**is_answered / len(each.examples))  # each set counts the same
    rows, labels, counts = np.nan_to_num(searches).transpose(0, 2, 1), np.array(answers), np.array(shares) / sum(shares)

    def objective(weights: Numbers) -> tuple[float, Numbers]:
        best = rows[np.arange(len(rows)), (rows @ weights).argmax(axis=1)]
        logits = best @ weights
        value = counts @ (np.logaddexp(0, logits) - labels * logits) + SHRINKAGE / 10 * weights @ weights
        return value, (counts * (expit(logits) - labels)) @ best + SHRINKAGE / 5 * weights

    return _named(start, minimize(objective, list(start.values()), jac=True, method="L-BFGS-B").x)


def fit(sets: Sequence[Set]) -> Model:
    """The features are those of the model that is in use. Add a name to its file to try another."""
    ranking = fit_ranking(sets, MODEL.ranking)
    return Model(ranking, {mode: fit_relevance(sets, ranking, start) for mode, start in MODEL.relevance.items()})


def left_out(sets: Sequence[Set], start: Weights) -> dict[str, Weights]:
    """Return the weights for each family of sets, fitted on all the others."""
    families = {each.family for each in sets}
    return {name: fit_ranking([each for each in sets if each.family != name], start) | BOOSTS for name in families}


def load(argument: str, store: Store, cache: Path | None) -> Set:
    source, _, labels = argument.partition("=")
    is_folder = Path(source).is_dir()
    if is_folder:
        name = "-by-".join(Path(each).name for each in (source, labels) if each)
    else:
        stem = Path(labels).stem
        name = (stem if stem.startswith(source) else source) if labels else f"keywords-{source}"
    kept = cache / f"{name}.pickle" if cache else None
    if kept and kept.exists():
        questions = pickle.loads(kept.read_bytes())
    elif is_folder:
        questions = list(of_folder(store, Path(source), Path(labels) if labels else None))
    else:
        questions = list(of_library(store, source, Path(labels)) if labels else of_keywords(store, source))
    if kept and not kept.exists():
        kept.write_bytes(pickle.dumps(questions))
    return Set(name, questions, store, PARAGRAPHS_SHARE if is_folder else 1.0)


def _example(each: Labelled, query: Query) -> Example:
    meets = np.array([[not target.isdisjoint(cited) for cited in each.cites] for target in each.targets], float)
    return Example(each, features_of(each.found, query), meets, each.lacking and features_of(each.lacking, query))


def _measure(each: Labelled, scores: Numbers, depth: int | None) -> float:
    order = diversified(each.found.candidates, scores, SearchSettings())
    first = list(dict.fromkeys(chain.from_iterable(each.cites[row] for row in order)))[: depth or each.depth]
    if each.is_graded:
        return ndcg(first, dict.fromkeys(chain.from_iterable(each.targets), 1))
    return fmean(not target.isdisjoint(first) for target in each.targets)


def _sum(features: Features, weights: Weights) -> Numbers:
    return sum(weight * features[name] for name, weight in weights.items())


def _named(names: Iterable[str], weights: Numbers) -> dict[str, float]:
    return dict(zip(names, np.round(weights, 2).tolist(), strict=True))


def _print_row(label: str, sets: Sequence[Set], by_family: Mapping[str, Weights]) -> None:
    print(f"| {label} | {' | '.join(f'{each.score(by_family[each.family]):.3f}' for each in sets)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", metavar="SET")
    parser.add_argument("--cache", type=Path, help="a folder of your own that keeps the candidates between runs")
    parser.add_argument("--ablate", action="store_true", help="also fit without each feature")
    parser.add_argument("--write", action="store_true", help="save the model in the package")
    arguments = parser.parse_args()
    store = open_store(load_settings())
    sets = [load(argument, store, arguments.cache) for argument in arguments.sets]
    model = fit(sets)
    print(f"| | {' | '.join(each.name for each in sets)} |\n|---|{'---|' * len(sets)}")
    _print_row("Fitted on all", sets, {each.family: {**model.ranking, **BOOSTS} for each in sets})
    _print_row("Left out", sets, left_out(sets, model.ranking))
    for feature in model.ranking if arguments.ablate else ():
        others = {name: weight for name, weight in model.ranking.items() if name != feature}
        _print_row(f"Left out, without `{feature}`", sets, left_out(sets, others))
    text = json.dumps({"ranking": model.ranking, "relevance": model.relevance}, indent=2) + "\n"
    MODEL_FILE.write_text(text, encoding="utf-8") if arguments.write else print(text)


if __name__ == "__main__":
    main()
