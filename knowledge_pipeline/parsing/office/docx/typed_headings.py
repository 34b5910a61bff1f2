"""Finds the headings of an author who used no heading style, and only made them bold."""

import re
from collections.abc import Mapping

from knowledge_pipeline.document import Block, BlockKind

LONGEST_TYPED_HEADING = 80  # one line
MIN_TYPED_HEADINGS = 2  # one bold line is as likely a warning
# A bullet, a line of a contents list, or the end of a sentence or of a form's label.
NOT_A_HEADING = re.compile(r"^\s*- |\t\d+$|\n|[.,;:!。，；：！]$")


def with_typed_headings(blocks: list[Block], bold_lines: Mapping[int, int]) -> list[Block]:
    """Turn short bold lines into headings, ranked by size, unless several paragraphs have a heading style."""
    styled = [index for index, block in enumerate(blocks) if block.kind is BlockKind.HEADING]
    if len(styled) > 1:
        return blocks
    ranks = {
        index: bold_lines[index]
        for index, block in enumerate(blocks[:-1])
        if index in bold_lines
        and block.kind is BlockKind.PARAGRAPH
        and len(block.text) <= LONGEST_TYPED_HEADING
        and not NOT_A_HEADING.search(block.text)
    }
    if len(ranks) < MIN_TYPED_HEADINGS or 2 * len(ranks) > len(blocks) + 1:
        return blocks
    levels = {rank: level for level, rank in enumerate(sorted(set(ranks.values()), reverse=True), len(styled) + 1)}
    return [
        Block(BlockKind.HEADING, " ".join(block.text.split()), levels[ranks[index]]) if index in ranks else block
        for index, block in enumerate(blocks)
    ]
