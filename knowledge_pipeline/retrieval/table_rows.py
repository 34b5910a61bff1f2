"""Finds how much of a query stands in one row of a table. Words that are scattered over its rows say less."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from knowledge_pipeline.analysis.spelling import fold

HEADER_RULE = "| --- |"


def row_share(content: str, weights: Mapping[str, float]) -> float:
    """Return the weight of the terms in a table's best row, less the weightiest, which needs no row to be found."""
    rows = fold(content.partition(HEADER_RULE)[2]).lower()
    ends = [found.start() for found in re.finditer("\n", rows)]
    held: dict[int, list[float]] = defaultdict(list)
    for term, weight in weights.items():
        for row in {bisect_right(ends, found.start()) for found in _pattern(term).finditer(rows)}:
            held[row].append(weight)
    return max((sum(each) - max(each) for each in held.values()), default=0.0)


@lru_cache(maxsize=4_096)
def _pattern(term: str) -> re.Pattern[str]:
    """Match a stem at the start of a word, a number as a whole, and Chinese anywhere."""
    if term[0].isdigit():
        return re.compile(rf"(?<![\d.]){re.escape(term)}(?!\.?\d)")
    if not term.isascii():
        return re.compile(re.escape(term))
    stem = re.sub("i$", "[iy]", re.escape(term))  # the stemmer writes `company` as `compani`
    return re.compile(rf"(?<![a-z]){stem}" + "(?![a-z])" * (len(term) < 4))
