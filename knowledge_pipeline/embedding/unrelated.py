"""Says what cosine a model gives texts that have nothing to do with each other: 0.7 under one, and 0 under another."""

from statistics import median
from weakref import WeakKeyDictionary

from knowledge_pipeline.document import Passage, Window
from knowledge_pipeline.embedding.dense import DenseEncoder
from knowledge_pipeline.embedding.vectors import Vectors

LEAST_RANGE = 0.01  # of cosines, should a model find all texts alike
# On subjects so far apart that no query is near most of them.
UNRELATED = (
    "The ferry leaves the north pier at seven and takes about forty minutes in calm weather.",
    "Fold the flour into the batter, then bake until the top is firm and golden.",
    "The committee put off its vote on the budget until the auditors had reported.",
    "Restart the router if the status light is still blinking after two minutes.",
    "这种鸟在秋天飞往南方的湿地，以小鱼和昆虫为食。",
    "这座石桥建于明代，后来经过多次重修，至今仍可通行。",
    "主队在下半场连进两球，最终赢得了这场比赛。",
)

_unrelated: WeakKeyDictionary[DenseEncoder, dict[bool, Vectors]] = WeakKeyDictionary()  # keeps no model loaded


def unrelated_passages(late: bool) -> list[Passage]:
    return [Passage(text, Window(text, 0, len(text)) if late else None) for text in UNRELATED]


def unrelated_vectors(encoder: DenseEncoder, late: bool) -> Vectors:
    """Encode the unrelated texts, once for each model in a process."""
    known = _unrelated.setdefault(encoder, {})
    if late not in known:
        known[late] = encoder.encode(unrelated_passages(late))
    return known[late]


def unrelated_cosine(unrelated: Vectors, query: Vectors) -> float:
    return min(float(median(unrelated @ query)), 1 - LEAST_RANGE)
