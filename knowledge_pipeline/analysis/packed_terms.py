"""Term counts in a sixth of the memory of a dict, since a long document's are all held until it is published."""

from array import array
from base64 import b64decode, b64encode
from bisect import bisect_left
from collections.abc import Iterator, Mapping

import numpy as np

STORED = np.dtype([("term", "<i8"), ("count", "<u4")])


def pack(counts: Mapping[int, int]) -> str:
    """Return the counts as text that JSON can hold."""
    return b64encode(np.array(sorted(counts.items()), STORED).tobytes()).decode()


class PackedTerms(Mapping[int, int]):
    __slots__ = ("_counts", "_terms")

    def __init__(self, packed: str) -> None:
        stored = np.frombuffer(b64decode(packed), STORED)
        self._terms: array[int] = array("q", stored["term"].tolist())
        self._counts: array[int] = array("I", stored["count"].tolist())

    def __getitem__(self, term: int) -> int:
        place = bisect_left(self._terms, term)
        if place == len(self._terms) or self._terms[place] != term:
            raise KeyError(term)
        return self._counts[place]

    def __iter__(self) -> Iterator[int]:
        return iter(self._terms)

    def __len__(self) -> int:
        return len(self._terms)
