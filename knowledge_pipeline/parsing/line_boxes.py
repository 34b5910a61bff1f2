"""Tells which lines of a block hold a part of its text.

A place in a text is a count of the letters and digits before it. Unlike a count of characters, that is the same in a
paragraph, in its printed lines with their hyphens, and in a chunk, whose spaces and leaders differ.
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
    """Yield each box shrunk to its lines that hold any of those letters, with the place of its first letter."""
    if start >= lines[-1].end and start < stop:  # the end of the text was not found on the page
        return
    first = min(bisect_right(lines, start, key=_END), len(lines) - 1)
    last = max(bisect_left(lines, stop, key=_END), first)
    for index, group in groupby(lines[first : last + 1], attrgetter("box")):
        left, top, right, bottom = zip(*(line.bbox for line in group), strict=True)
        bbox = min(left), min(top), max(right), max(bottom)
        yield max(lines[first - 1].end if first else 0, start), replace(boxes[index], bbox=bbox)
        first += len(left)


def divided(block: Block, at: int) -> tuple[Block, Block]:
    """Return the block's text before and from the character `at`, each with the boxes and lines that it lies on."""
    head, rest = (replace(block, text=text.strip()) for text in (block.text[:at], block.text[at:]))
    if not (block.lines and block.boxes):
        return head, rest
    letters = count_letters(head.text)
    boxes = tuple(box for _, box in boxes_between(block.boxes, block.lines, 0, letters))
    lines = tuple(line._replace(end=line.end - letters) for line in block.lines if line.end > letters)
    return replace(head, boxes=boxes, lines=()), replace(rest, lines=lines)


def spliced(block: Block, replacements: Sequence[tuple[str, int, int]]) -> Block:
    """Put each text in the place of `block.text[start:end]`, and record how that moves the letters after it."""
    pieces: list[str] = []
    shifts, reached, new, old = [], 0, 0, 0
    for replacement, start, end in replacements:
        pieces += [block.text[reached:start], replacement]
        new += count_letters(pieces[-2]) + count_letters(replacement)
        old += count_letters(block.text[reached:end])
        shifts.append((new, old))
        reached = end
    return replace(block, text="".join([*pieces, block.text[reached:]]), shifts=tuple(shifts)) if shifts else block


def as_parsed(block: Block, letters: int) -> int:
    """Return where a place in a block's text was before `spliced`."""
    at = bisect_right(block.shifts, letters, key=itemgetter(0))
    new, old = block.shifts[at - 1] if at else (0, 0)
    return letters - new + old
