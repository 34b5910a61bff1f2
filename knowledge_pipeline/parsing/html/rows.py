"""Reads the children of a CSS flex box or grid as lines, so that a grid of spans keeps its rows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from knowledge_pipeline.document import Block, BlockKind

LONGEST_CELL = 200  # a longer text is a column of the page
TRACK = re.compile(r"repeat\( ?(\d{1,3}) ?,((?:[^()]|\([^()]*\))*)\)|\[[^\]]*\]|([^\s(]+(?:\([^()]*\))?)")
SPAN = re.compile(r"span (\d{1,3})|(1 ?/ ?-1)")
BOOTSTRAP_COLUMNS = 12
CARD = re.compile(r"\d{4}(?: \d{4}){3}(?: \d{3})?")
CURRENCIES = tuple("$€£¥￥")


@dataclass(slots=True)
class FlexBox:
    """An open flex box or grid. `depth` is its children's depth, and `cells` has each child's span and block count."""

    depth: int
    columns: int
    cells: list[tuple[int, int]] = field(default_factory=list)

    def add(self, style: Mapping[str, str], blocks: int) -> None:
        span = SPAN.search(style.get("grid-column", ""))
        self.cells.append((int(span[1] or self.columns) if span else 1, blocks))

    def lines(self, blocks: Sequence[Block], is_title: bool) -> list[Block]:
        """Return the box's blocks, with each row of short single paragraphs joined into one."""
        has_own_text = sum(count for _, count in self.cells) != len(blocks)  # it is a sentence, with words in tags
        if has_own_text or not self.columns:
            return (
                _join_cells(blocks, is_title or has_own_text)
                if all(count < 2 for _, count in self.cells)
                else list(blocks)
            )
        return [block for cells in self._rows(blocks) for block in _row(cells)]

    def _rows(self, blocks: Sequence[Block]) -> Iterator[list[Sequence[Block]]]:
        row: list[Sequence[Block]] = []
        taken = filled = 0
        for span, count in self.cells:
            if filled + span > self.columns:
                yield row
                row, filled = [], 0
            row.append(blocks[taken : taken + count])
            taken, filled = taken + count, filled + span
        yield row


def flex_columns(style: Mapping[str, str]) -> int | None:
    """Return how many children stand side by side: 0 for all of them, and None if the box is no flex box or grid."""
    display = style.get("display")
    if display == "grid":
        tracks = style.get("grid-template-columns", "")
        return 0 if tracks == "subgrid" else 1 if "auto-fi" in tracks else _count(tracks) or 1
    if display in ("flex", "table-row"):
        is_column = "column" in style.get("flex-direction", style.get("flex-flow", ""))
        return 1 if is_column else BOOTSTRAP_COLUMNS * ("--bootstrap" in style)
    return None


def _count(tracks: str) -> int:
    return sum(int(times) * _count(inner) if times else bool(one) for times, inner, one in TRACK.findall(tracks))


def _row(cells: Sequence[Sequence[Block]]) -> list[Block]:
    blocks = [block for cell in cells for block in cell]
    if len(blocks) < 2 or any(len(cell) > 1 for cell in cells):
        return blocks
    if len(blocks) == len(cells) or not all(map(_is_cell, blocks)):
        return _join_cells(blocks, is_title=False)
    # An empty cell keeps its place, so that the next stays in its column.
    return [Block(BlockKind.PARAGRAPH, " | ".join(cell[0].text if cell else "" for cell in cells).strip())]


def _join_cells(blocks: Sequence[Block], is_title: bool) -> list[Block]:
    is_bullet = len(blocks) == 2 and len(blocks[0].text) < 4 and blocks[1].kind is BlockKind.PARAGRAPH
    if len(blocks) < 2 or not all(map(_is_cell, blocks[: 1 if is_bullet else None])):
        return list(blocks)
    texts = [block.text for block in blocks]
    if CARD.fullmatch(" ".join(texts)):  # a card number must stay whole to be masked
        return [Block(BlockKind.PARAGRAPH, " ".join(texts))]
    # Two cells are a label and its value. More cells, and neighbouring numbers, are separated by a bar.
    is_table = sum(text not in CURRENCIES for text in texts) > 2 and not is_title
    line = texts[0]
    for before, text in pairwise(texts):
        has_bar = (is_table and not before.endswith((":", "："))) or (before[-1] + text[0]).isdecimal()
        line += ("" if before in CURRENCIES else " | " if has_bar else " ") + text
    return [Block(BlockKind.PARAGRAPH, line, 0 if is_table else max(block.level for block in blocks))]


def _is_cell(block: Block) -> bool:
    return block.kind is BlockKind.PARAGRAPH and len(block.text) <= LONGEST_CELL and " | " not in block.text
