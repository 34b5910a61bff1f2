"""Packing neighbouring pieces into groups whose edges the content chooses."""

from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32


class Piece(NamedTuple):
    start: int
    end: int
    seam: float = 0
    overlap: int = 0


def pack(text: str, pieces: Sequence[Piece], size: int) -> list[range]:
    first = list(range(len(pieces)))
    last = first.copy()
    keys = [(p.seam, crc32(text[p.start : p.end].encode(errors="replace"))) for p in pieces]
    for i in sorted(range(1, len(pieces)), key=keys.__getitem__):
        a, b = first[i - 1], last[i]
        if pieces[b].end - pieces[a].start + pieces[a].overlap <= size:
            first[b], last[a] = a, b
    groups, a = [], 0
    while a < len(pieces):
        groups.append(range(a, last[a] + 1))
        a = last[a] + 1
    return groups
