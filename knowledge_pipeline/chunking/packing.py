"""Packs neighbouring pieces of text into groups, by content-defined chunking.

Filling each group completely would move every later cut after an edit. Instead, each seam between two pieces is ranked
by its strength and then by a hash of the text after it, and a stretch that is too long is cut at its best seam. An edit
changes one hash and one length, so cuts that are a group or two away stay where they were.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

# A cut leaves this share of a full group on each side, if it can. More gives fuller groups, but edits move more cuts.
MARGIN = 1 / 3
ALWAYS = math.inf  # a seam of this strength is cut even where there is room, unless that leaves a tiny chunk
MIN_CHUNK_CHARACTERS = 50  # the quality check calls a shorter chunk too short
TIE_BREAK_PIECES = 16  # if two pieces have the same hash, the pieces after them break the tie
_HASH_BYTES = 4
_IGNORED_IN_HASH = re.compile(r"[\s•-]+")  # formats differ in their spaces, bullets and hyphens, but must hash alike


class Piece(NamedTuple):
    """A span that is not cut further.

    `seam` is the strength of a cut at its start. A group that begins with it repeats `overlap` characters before it.
    """

    start: int
    end: int
    seam: float = 0
    overlap: int = 0


def pack(pieces: Sequence[Piece], texts: Iterable[str], size: int) -> list[range]:
    """Group the pieces into ranges of at most `size`. A single piece that is longer forms a group of its own."""
    if not pieces:
        return []
    is_cut = bytearray(len(pieces) + 1)
    is_cut[0] = is_cut[-1] = True
    for at in _seams_best_first(pieces, texts):
        # More than `size` pieces are too long in any case, so the search stops there.
        first = max(is_cut.rfind(True, max(at - size - 1, 0), at), at - size - 1, 0)
        stop = is_cut.find(True, at, at + size + 1)
        stop = stop if stop > 0 else min(at + size + 1, len(pieces))
        if pieces[at].seam == ALWAYS:
            is_cut[at] = _shorter_side(pieces, first, at, stop) >= min(size * MARGIN, MIN_CHUNK_CHARACTERS)
        elif _length(pieces, first, stop) > size:
            is_cut[at] = _shorter_side(pieces, first, at, stop) >= size * MARGIN
    edges = (at for at, cut in enumerate(is_cut) if cut)
    return [group for first, stop in pairwise(edges) for group in _halve_until_fit(pieces, first, stop, size)]


def _seams_best_first(pieces: Sequence[Piece], texts: Iterable[str]) -> list[int]:
    hashes = b"".join(
        crc32(_IGNORED_IN_HASH.sub("", text).encode(errors="replace")).to_bytes(_HASH_BYTES) for text in texts
    )
    by_hash = sorted(
        range(1, len(pieces)), key=lambda at: hashes[at * _HASH_BYTES : (at + TIE_BREAK_PIECES) * _HASH_BYTES]
    )
    return sorted(by_hash, key=lambda at: -pieces[at].seam)


def _halve_until_fit(pieces: Sequence[Piece], first: int, stop: int, size: int) -> Iterator[range]:
    """Halve a stretch that is still too long, because a long piece in its middle left no seam with enough margin."""
    if stop - first == 1 or _length(pieces, first, stop) <= size:
        yield range(first, stop)
        return
    middle = max(range(first + 1, stop), key=lambda at: _shorter_side(pieces, first, at, stop))
    yield from _halve_until_fit(pieces, first, middle, size)
    yield from _halve_until_fit(pieces, middle, stop, size)


def _length(pieces: Sequence[Piece], first: int, stop: int) -> int:
    return pieces[stop - 1].end - pieces[first].start + pieces[first].overlap


def _shorter_side(pieces: Sequence[Piece], first: int, at: int, stop: int) -> int:
    return min(_length(pieces, first, at), _length(pieces, at, stop))
