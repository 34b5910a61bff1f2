"""Finds a document's tables, each with its caption. One that runs over several pages is one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain

from knowledge_pipeline.chunking.captions import find_captions
from knowledge_pipeline.chunking.sections import PlacedBlock, sections
from knowledge_pipeline.document import ParsedDocument


@dataclass(frozen=True, slots=True)
class WholeTable:
    """A table made of one or more `pieces`, which are blocks with equally many columns. `number` counts from 1."""

    number: int
    caption: str
    section: str | None
    pieces: tuple[PlacedBlock, ...]

    @property
    def header(self) -> tuple[str, ...]:
        return self.pieces[0].header

    def rows(self) -> Iterator[tuple[str, ...]]:
        return chain.from_iterable(piece.block.table.rows for piece in self.pieces if piece.block.table)

    def merged(self, column: int) -> Iterator[int]:
        """Yield the rows in which this column only repeats a merged cell."""
        for piece, start in zip(self.pieces, accumulate(self.lengths(), initial=0), strict=False):
            yield from (start + row for row, at in piece.block.merged if at == column)

    def exact(self, column: int) -> list[float | None]:
        """Return the number behind each rounded cell of a column, or nothing if it has none."""
        own = [piece.block.exact[column] if piece.block.exact else () for piece in self.pieces]
        whole = (numbers or [None] * length for numbers, length in zip(own, self.lengths(), strict=True))
        return list(chain.from_iterable(whole)) if any(own) else []

    def lengths(self) -> list[int]:
        """Return the number of rows in each piece."""
        return [len(piece.block.table.rows) for piece in self.pieces if piece.block.table]


def whole_tables(parsed: ParsedDocument) -> list[WholeTable]:
    if not any(block.table for block in parsed.blocks()):
        return []
    found = list(sections(parsed))
    captions, tables = find_captions(found), list[WholeTable]()
    for placed in chain.from_iterable(found):
        if not placed.block.table:
            continue
        caption = captions[placed.number]
        if tables and _continues_table(tables[-1].pieces, placed, caption.continues):
            tables[-1] = replace(tables[-1], pieces=(*tables[-1].pieces, placed))
        else:
            text = " ".join(" ".join(line.text for line in caption.lines).split())
            tables.append(WholeTable(len(tables) + 1, text, placed.path[-1].title if placed.path else None, (placed,)))
    return tables


def _continues_table(pieces: Sequence[PlacedBlock], placed: PlacedBlock, continues: bool) -> bool:
    """Tell whether a block continues a table. On slides, the only sign is the same title and header as before."""
    last = pieces[-1]
    titles = [[heading.title for heading in each.path] for each in (last, placed)]
    is_next_slide = placed.page == last.page + 1 and last.path != placed.path and titles[0] == titles[1]
    return (continues and len(placed.header) == len(last.header)) or (is_next_slide and placed.header == last.header)
