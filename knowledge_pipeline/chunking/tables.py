"""Cutting a table: one chunk if it is short, else groups of rows under its header, else a row in parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from knowledge_pipeline.chunking.flows import BLOCK_GAP, Cut, Flow, Placed
from knowledge_pipeline.chunking.packing import Piece, pack
from knowledge_pipeline.chunking.prose import packed_spans, paragraph_spans, prose_cuts
from knowledge_pipeline.chunking.provenance import cited, preamble_of
from knowledge_pipeline.chunking.splitting import split_prose
from knowledge_pipeline.chunking.tokens import HEADING_SHARE, TokenLimit
from knowledge_pipeline.document import BlockPart, Chunk, Table, markdown_row

TABLE_CHARACTERS = 2_000
WHOLE_ROW_CHARACTERS = 4_000  # a row is worth keeping whole for longer, short of what the quality check calls too long
HEADING_CHARACTERS = 500  # more than this above a table is a chunk of its own
LABEL_CHARACTERS = 60  # of a row's first cell, which tells the later parts of a long row whose they are
SMALLEST_PART = 8  # characters; below this the Markdown around a cell is all that is left
COLUMN_MARKUP = len(" | " * 2 + " --- |")


def table_cuts(flow: Flow, placed: Placed, table: Table, limit: TokenLimit) -> Iterator[Cut]:
    headings = flow.prose
    if len(flow.text) > HEADING_CHARACTERS or not limit.fits(flow.text, HEADING_SHARE):
        yield from prose_cuts(flow, paragraph_spans(flow, (0, len(flow.text)), HEADING_CHARACTERS, 0), 0, limit)
        headings = ()
    yield from (Cut(chunk, flow) for chunk in _TableCutter(placed, table, headings, flow.caption, limit).chunks())


@dataclass(frozen=True, slots=True)
class _TableCutter:
    placed: Placed
    table: Table
    headings: tuple[Placed, ...]
    caption: str
    limit: TokenLimit

    def chunks(self) -> Iterator[Chunk]:
        rows = range(len(self.table.rows))
        if len(self.table.markdown()) <= TABLE_CHARACTERS or not rows:
            return self._fitted([rows])
        above = len(Table(self.table.header, ()).markdown()) + sum(len(h.text + BLOCK_GAP) for h in self.headings)
        return self._fitted(self._grouped(rows, TABLE_CHARACTERS - above))

    def _grouped(self, rows: range, size: int) -> list[range]:
        lines = [markdown_row(self.table.rows[row]) for row in rows]
        ends = accumulate(len(line) + 1 for line in lines)
        pieces = [Piece(end - len(line) - 1, end) for line, end in zip(lines, ends, strict=True)]
        return [rows[group.start : group.stop] for group in pack(pieces, lines, max(size, 1))]

    def _fitted(self, groups: Sequence[range]) -> Iterator[Chunk]:
        chunks = [
            self._chunk(Table(self.table.header, self.table.rows[rows.start : rows.stop]), rows) for rows in groups
        ]
        fractions = self.limit.fitting([chunk.indexed_text for chunk in chunks])
        for rows, chunk, fraction in zip(groups, chunks, fractions, strict=True):
            if fraction == 1 and len(chunk.content) <= WHOLE_ROW_CHARACTERS:
                yield chunk
            elif len(rows) > 1:
                length = sum(len(markdown_row(self.table.rows[row])) for row in rows)
                yield from self._fitted(self._grouped(rows, int(length * fraction)))
            else:
                yield from self._row_in_parts(rows, TABLE_CHARACTERS)

    def _row_in_parts(self, rows: range, size: int) -> list[Chunk]:
        """`rows` is one row, or none if the header is the whole table."""
        cells = self.table.rows[rows.start] if rows else ("",) * len(self.table.header)
        parts = _parts(self.table.header, cells, size, is_first=rows.start == 0)
        label = next((" ".join(cell.split())[:LABEL_CHARACTERS] for cell in cells if cell.strip()), "")
        chunks = [self._chunk(part, rows, columns, label if n else None) for n, (columns, part) in enumerate(parts)]
        fraction = min(self.limit.fitting([chunk.indexed_text for chunk in chunks]), default=1)
        if fraction == 1 or size <= SMALLEST_PART:
            return chunks
        return self._row_in_parts(rows, max(int(size * fraction), SMALLEST_PART))

    def _chunk(self, table: Table, rows: range, columns: range | None = None, label: str | None = None) -> Chunk:
        """`label` is given for each part of a row but its first. Only the table's first chunk has the caption."""
        headings, label = (self.headings, self.caption) if rows.start == 0 and label is None else ((), label)
        numbers = [heading.number for heading in headings]
        titles = [heading.title for heading in self.placed.path if heading.block not in numbers]
        part = BlockPart(
            self.placed.number, (rows.start, rows.stop), (columns.start, columns.stop) if columns else None
        )
        chunk = cited(
            BLOCK_GAP.join([*(heading.text for heading in headings), table.markdown()]),
            [*headings, self.placed],
            [*map(BlockPart, numbers), part],
            preamble_of([*titles, label] if label else titles, self.limit),
        )
        return replace(chunk, table=table, chunk_type="table")


def _parts(header: Sequence[str], cells: Sequence[str], size: int, is_first: bool) -> Iterator[tuple[range, Table]]:
    """One row as tables of about `size` characters: half at most for the header, and the rest for cells in order."""
    names = [name[: size // 4] for name in header]
    for columns in _runs([len(name) + COLUMN_MARKUP for name in names], size // 2):
        room = max(size - sum(len(names[column]) + COLUMN_MARKUP for column in columns), size // 2)
        fragments = [
            (column, fragment)
            for column in columns
            # A name that had to be shortened is spelled out once, in the first row.
            for text in (header[column] if is_first and names[column] != header[column] else "", cells[column])
            for fragment in _fragments(text, room)
        ]
        band = tuple(names[columns.start : columns.stop])
        if is_first and not fragments:
            yield columns, Table(band, ())
        for run in _runs([len(fragment) + 1 for _, fragment in fragments], room):
            row = [""] * len(columns)
            for column, fragment in fragments[run.start : run.stop]:
                row[column - columns.start] = f"{row[column - columns.start]} {fragment}".lstrip()
            yield columns, Table(band, (tuple(row),))


def _fragments(cell: str, size: int) -> list[str]:
    text = cell.strip()
    pieces = list(split_prose(text, Piece(0, len(text)), size)) if text else []
    return [text[start:end] for start, end in packed_spans(text, pieces, size)]


def _runs(lengths: Sequence[int], size: int) -> Iterator[range]:
    """Neighbours, as many at a time as fit in `size`."""
    first = total = 0
    for index, length in enumerate(lengths):
        if total and total + length > size:
            yield range(first, index)
            first, total = index, 0
        total += length
    if lengths:
        yield range(first, len(lengths))
