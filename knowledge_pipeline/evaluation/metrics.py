"""Measures one query's results. The measures over documents follow trec_eval, as BEIR does."""

import math
from collections.abc import Iterable, Mapping, Sequence

from knowledge_pipeline.evaluation.questions import Span

DOCUMENTS = 10  # this many count towards nDCG, recall and reciprocal rank
HITS = 5  # this many count towards span recall


def ndcg(ranking: Sequence[str], gains: Mapping[str, float]) -> float:
    found = [gains.get(document, 0) for document in ranking]
    return _discounted(found) / _discounted(sorted(gains.values(), reverse=True))


def recall(ranking: Sequence[str], gains: Mapping[str, float]) -> float:
    return len(gains.keys() & ranking[:DOCUMENTS]) / len(gains)


def reciprocal_rank(ranking: Sequence[str], gains: Mapping[str, float]) -> float:
    return next((1 / rank for rank, document in enumerate(ranking[:DOCUMENTS], 1) if document in gains), 0.0)


def span_recall(shown: Iterable[Span], wanted: Sequence[Span]) -> float:
    """Return the share of the wanted characters that were shown, counting each once."""
    common = (
        Span(span.document, max(span.start, gold.start), min(span.end, gold.end))
        for span in shown
        for gold in wanted
        if span.document == gold.document
    )
    return len(_characters(common)) / len(_characters(wanted))


def _discounted(gains: Sequence[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:DOCUMENTS], 1))


def _characters(spans: Iterable[Span]) -> set[tuple[str, int]]:
    return {(span.document, position) for span in spans for position in range(span.start, span.end)}
