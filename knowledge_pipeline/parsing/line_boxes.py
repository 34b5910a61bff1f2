"""Finds the printed lines of a block that hold a part of its text.

An offset here counts only letters and digits. It is then the same in a paragraph, in its printed lines with their
hyphens, and in a chunk, whose spaces differ.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter, itemgetter

from knowledge_pipeline.document import Block, Box, LineBox
from knowledge_pipeline.parsing.characters import letters_of

_END = attrgetter("end")


def count_letters(text: str) -> int:
    return len(letters_of(text))


def boxes_between(boxes: Sequence[Box], lines: Sequence[LineBox], start: int, stop: int) -> Iterator[tuple[int, Box]]:
    """Shrink the boxes to the lines that hold the letters from `start` to `stop`. Yield each with its offset."""
    if start >= lines[-1].end and start < stop:  # the end of the text was not found on the page
        return
    first = min(bisect_right(lines, start, key=_END), len(lines) - 1)
    last = max(bisect_left(lines, stop, key=_END), first)
    for index, group in groupby(lines[first : last + 1], attrgetter("box")):
        left, top, right, bottom = zip(*(line.bbox for line in group), strict=True)
        bbox = min(left), min(top), max(right), max(bottom)
        yield max(lines[first - 1].end if first else 0, start), replace(boxes[index], bbox=bbox)
        first += len(left)


def split_block(block: Block, at: int) -> tuple[Block, Block]:
    """Split a block at the character `at`. Each half keeps its own boxes and lines."""
    head, rest = (replace(block, text=text.strip()) for text in (block.text[:at], block.text[at:]))
    if not (block.lines and block.boxes):
        return head, rest
    letters = count_letters(head.text)
    boxes = tuple(box for _, box in boxes_between(block.boxes, block.lines, 0, letters))
    lines = tuple(line._replace(end=line.end - letters) for line in block.lines if line.end > letters)
    return replace(head, boxes=boxes, lines=()), replace(rest, lines=lines)


def replace_spans(block: Block, replacements: Sequence[tuple[str, int, int]]) -> Block:
    """Replace each `block.text[start:end]` with its text, and record how that shifts the later offsets."""
    pieces: list[str] = []
    shifts, reached, new, old = [], 0, 0, 0
    for replacement, start, end in replacements:
        pieces += [block.text[reached:start], replacement]
        new += count_letters(pieces[-2]) + count_letters(replacement)
        old += count_letters(block.text[reached:end])
        shifts.append((new, old))
        reached = end
    return replace(block, text="".join([*pieces, block.text[reached:]]), shifts=tuple(shifts)) if shifts else block


def original_offset(block: Block, letters: int) -> int:
    """Return the offset that a letter had before `replace_spans` changed the text."""
    at = bisect_right(block.shifts, letters, key=itemgetter(0))
    new, old = block.shifts[at - 1] if at else (0, 0)
    return letters - new + old
