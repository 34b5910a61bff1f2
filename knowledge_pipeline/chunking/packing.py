"""Packing neighbouring pieces into groups whose edges the content chooses.

Filling each group to the brim would move every later cut after an edit. Here each seam between two pieces draws a rank
from the text that follows it, and a stretch that is too long is cut at its best seam. An edit changes one draw and
one length, so the cuts a group or two away stay where they were.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

# The share of a full group that a cut leaves on each side, if it can. More fills groups better and lets edits travel.
MARGIN = 1 / 3
ALWAYS = math.inf  # a seam that is cut even where there is room, unless that leaves a scrap
SCRAP_CHARACTERS = 50  # what the quality check calls too short
TIE_BREAK_PIECES = 16  # where pieces repeat, the ones that follow decide
_DRAW_BYTES = 4
_UNSEEN = re.compile(r"[\s•-]+")  # formats differ in their spaces, bullets and hyphens, and must draw alike


class Piece(NamedTuple):
    """A span that is not cut further.

    `seam` says how good a place its start is for a cut. A group that begins with it repeats `overlap` before it.
    """

    start: int
    end: int
    seam: float = 0
    overlap: int = 0


def pack(pieces: Sequence[Piece], texts: Iterable[str], size: int) -> list[range]:
    """Groups of at most `size`, but for a single piece that is longer."""
    if not pieces:
        return []
    is_cut = bytearray(len(pieces) + 1)
    is_cut[0] = is_cut[-1] = True
    for at in _best_first(pieces, texts):
        # More than `size` pieces are too long in any case, so the search stops there.
        first = max(is_cut.rfind(True, max(at - size - 1, 0), at), at - size - 1, 0)
        stop = is_cut.find(True, at, at + size + 1)
        stop = stop if stop > 0 else min(at + size + 1, len(pieces))
        if pieces[at].seam == ALWAYS:
            is_cut[at] = _shorter_side(pieces, first, at, stop) >= min(size * MARGIN, SCRAP_CHARACTERS)
        elif _length(pieces, first, stop) > size:
            is_cut[at] = _shorter_side(pieces, first, at, stop) >= size * MARGIN
    edges = (at for at, cut in enumerate(is_cut) if cut)
    return [group for first, stop in pairwise(edges) for group in _halved(pieces, first, stop, size)]


def _best_first(pieces: Sequence[Piece], texts: Iterable[str]) -> list[int]:
    draws = b"".join(crc32(_UNSEEN.sub("", text).encode(errors="replace")).to_bytes(_DRAW_BYTES) for text in texts)
    by_draw = sorted(
        range(1, len(pieces)), key=lambda at: draws[at * _DRAW_BYTES : (at + TIE_BREAK_PIECES) * _DRAW_BYTES]
    )
    return sorted(by_draw, key=lambda at: -pieces[at].seam)


def _halved(pieces: Sequence[Piece], first: int, stop: int, size: int) -> Iterator[range]:
    """What no seam could cut with a margin, because a long piece lies in the middle, is cut as evenly as it can be."""
    if stop - first == 1 or _length(pieces, first, stop) <= size:
        yield range(first, stop)
        return
    middle = max(range(first + 1, stop), key=lambda at: _shorter_side(pieces, first, at, stop))
    yield from _halved(pieces, first, middle, size)
    yield from _halved(pieces, middle, stop, size)


def _length(pieces: Sequence[Piece], first: int, stop: int) -> int:
    return pieces[stop - 1].end - pieces[first].start + pieces[first].overlap


def _shorter_side(pieces: Sequence[Piece], first: int, at: int, stop: int) -> int:
    return min(_length(pieces, first, at), _length(pieces, at, stop))
