"""Masks chunks that are already cut, for libraries in which an earlier masker missed some values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

from knowledge_pipeline.document import Block, BlockKind, BlockPart, Chunk, Page, ParsedDocument, Table
from knowledge_pipeline.quality.pii import MASKS, mask_document, masked_links

# Each earlier mask is replaced by a dummy value, so that a part which it missed is found: `niamh.o’[EMAIL]`.
STAND_INS = {MASKS["email"]: "stand.in@example.com", MASKS["phone"]: "13000000013"}
_BETWEEN_CELLS = " | "


def mask_chunks(chunks: Sequence[Chunk]) -> list[Chunk]:
    """Return the masked form of each chunk. The chunks are read in order, so a value is found across a cut."""
    contents = _masked_texts([chunk.content for chunk in chunks])
    others = {text for each in chunks for text in (each.section_title, each.parent_text, each.preamble) if text}
    masked = {text: _masked_texts([text])[0] for text in others}
    return [
        replace(
            chunk,
            content=content,
            section_title=chunk.section_title and masked[chunk.section_title],
            parent_text=chunk.parent_text and masked[chunk.parent_text],
            preamble=chunk.preamble and masked[chunk.preamble],
            table=chunk.table and _masked_table(chunk.table, chunk.content, content),
            window=None,
            parts=tuple(_masked_part(part, content) for part in chunk.parts),
        )
        for chunk, content in zip(chunks, contents, strict=True)
    ]


def _masked_part(part: BlockPart, content: str) -> BlockPart:
    return replace(part, links=masked_links(part.links, lambda _: content))


def _masked_texts(texts: Sequence[str]) -> list[str]:
    own = [list(_blocks(_replaced(text, STAND_INS))) for text in texts]
    masked = _masked_blocks([block for blocks in own for block in blocks])
    put_back = {stand_in: mask for mask, stand_in in STAND_INS.items()}
    return [_replaced("\n".join(map(_text, islice(masked, len(blocks)))), put_back) for blocks in own]


def _masked_table(table: Table, content: str, masked_content: str) -> Table:
    """Mask a chunk's table as its content was masked. The content's header may have labels that the table lacks."""
    pairs = zip(_cells(content), _cells(masked_content), strict=False)
    changed = {before: after for before, after in pairs if before != after}
    header, *rows = (tuple(changed.get(" ".join(cell.split()), cell) for cell in row) for row in table.all_rows)
    [block] = _masked_blocks([Block(BlockKind.TABLE, table=Table(header, tuple(rows)))])
    return block.table or table


def _masked_blocks(blocks: Sequence[Block]) -> Iterator[Block]:
    return mask_document(ParsedDocument((Page(1, tuple(blocks)),))).blocks()


def _blocks(text: str) -> Iterator[Block]:
    """Split a text into prose and Markdown tables, whose columns label their cells. `_text` undoes it exactly."""
    for width, lines in groupby(text.split("\n"), _width):
        if width:
            header, *rows = (tuple(line[2:-2].split(_BETWEEN_CELLS)) for line in lines)
            yield Block(BlockKind.TABLE, table=Table(header, tuple(rows)))
        else:
            yield Block(BlockKind.PARAGRAPH, "\n".join(lines))


def _width(line: str) -> int:
    return line[2:-2].count(_BETWEEN_CELLS) + 1 if re.fullmatch(r"\| .* \|", line) else 0


def _text(block: Block) -> str:
    return "\n".join(f"| {_BETWEEN_CELLS.join(row)} |" for row in block.table.all_rows) if block.table else block.text


def _cells(text: str) -> Iterator[str]:
    return (cell.replace("\\|", "|") for block in _blocks(text) if block.table for cell in block.texts())


def _replaced(text: str, replacements: dict[str, str]) -> str:
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text
