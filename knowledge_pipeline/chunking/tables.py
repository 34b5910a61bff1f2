"""Cuts a table into pieces that each show its caption and header: by rows, and an overlong row by columns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain

from knowledge_pipeline.chunking.flows import BLOCK_GAP, Cut, Flow
from knowledge_pipeline.chunking.headers import Row, column_names, group_labels, is_label_row
from knowledge_pipeline.chunking.packing import Piece, pack
from knowledge_pipeline.chunking.prose import packed_spans, paragraph_spans, prose_cuts
from knowledge_pipeline.chunking.provenance import make_chunk, parts_shown, preamble_of
from knowledge_pipeline.chunking.sections import PlacedBlock
from knowledge_pipeline.chunking.splitting import split_prose
from knowledge_pipeline.chunking.tokens import HEADING_SHARE, TokenLimit
from knowledge_pipeline.document import BlockPart, Chunk, Table, markdown_row
from knowledge_pipeline.parsing.line_boxes import count_letters

TABLE_CHARACTERS = 2_000
WHOLE_ROW_CHARACTERS = 4_000  # a row stays whole up to this length, which is under the quality check's limit
CAPTION_CHARACTERS = 500  # this bounds the headings and caption that every piece repeats
OPENING_CHARACTERS = 800  # more text than this around a table becomes a chunk of its own
LABEL_CHARACTERS = 60  # the later parts of a long row repeat this much of its first cell
SMALLEST_PART = 8  # with fewer characters, little but the Markdown around a cell is left
COLUMN_MARKUP = len(" | " * 2 + " --- |")


def table_cuts(flow: Flow, placed: PlacedBlock, table: Table, size: int, limit: TokenLimit) -> Iterator[Cut]:
    """Cut a table's flow. Text that is too long to stand above or below the table becomes prose of `size`."""
    caption, notes = _shortened(flow.caption, limit), flow.notes
    opening = _opening_lines(flow.prose, caption)
    if not _fits(opening, OPENING_CHARACTERS, limit):
        yield from _as_prose(flow, size, limit)
        opening, flow = list(caption), replace(flow, prose=())
    if not _fits((*opening, *notes), OPENING_CHARACTERS, limit):
        notes = ()
    cutter = _TableCutter(flow, placed, table, opening, caption, notes, group_labels(table), limit)
    yield from (Cut(chunk, flow) for chunk in cutter.chunks())
    if flow.notes and not notes:
        yield from _as_prose(Flow(flow.section, flow.notes), size, limit)


def _as_prose(flow: Flow, size: int, limit: TokenLimit) -> Iterator[Cut]:
    spans = paragraph_spans(flow, (0, len(flow.text)), size, 0) if flow.prose else []
    return prose_cuts(flow, spans, 0, limit)


def _fits(lines: Sequence[PlacedBlock], characters: int, limit: TokenLimit) -> bool:
    text = BLOCK_GAP.join(line.text for line in lines)
    return len(text) <= characters and limit.fits(text, HEADING_SHARE)


def _shortened(caption: Sequence[PlacedBlock], limit: TokenLimit) -> Sequence[PlacedBlock]:
    """Drop the lines farthest from the table until the caption fits, and then shorten the last one."""
    while not _fits(caption, CAPTION_CHARACTERS, limit):
        half = caption[0].text[: len(caption[0].text) // 2].rstrip()
        caption = caption[1:] or ([replace(caption[0], text=half)] if half else [])
    return caption


def _opening_lines(own: Sequence[PlacedBlock], caption: Sequence[PlacedBlock]) -> list[PlacedBlock]:
    """Return the table's own blocks in full, and the rest of its caption, with the headings first."""
    whole = {placed.number: placed for placed in own}
    repeated = {line.number for line in caption}
    lines = [placed for placed in own if placed.number not in repeated]
    lines += (whole.get(line.number, line) for line in caption)
    return sorted(lines, key=lambda line: line.number if line.is_heading else math.inf)


@dataclass(frozen=True, slots=True)
class _TableCutter:
    """Cuts one table. The first piece shows `opening` above its rows, and the later pieces show `caption`."""

    flow: Flow
    placed: PlacedBlock
    table: Table
    opening: Sequence[PlacedBlock]
    caption: Sequence[PlacedBlock]
    notes: Sequence[PlacedBlock]
    labels: Sequence[str]
    limit: TokenLimit

    def chunks(self) -> Iterator[Chunk]:
        rows = range(len(self.table.rows))
        if len(self.table.markdown()) <= TABLE_CHARACTERS or not rows:
            return self._fitted([rows])
        return self._fitted(self._grouped(rows, TABLE_CHARACTERS - len(Table(self.table.header, ()).markdown())))

    def _grouped(self, rows: range, size: int) -> list[range]:
        lines = [markdown_row(self.table.rows[row]) for row in rows]
        ends = accumulate(len(line) + 1 for line in lines)
        pieces = [
            Piece(end - len(line) - 1, end, self._seam(row)) for row, line, end in zip(rows, lines, ends, strict=True)
        ]
        return [rows[group.start : group.stop] for group in pack(pieces, lines, max(size, 1))]

    def _seam(self, row: int) -> int:
        """Rank a cut before this row: best where a group of rows begins, worst under a label or a subheader."""
        if row and (row <= len(self.flow.subheaders) or is_label_row(self.table.rows[row - 1])):
            return -1
        return not self.labels[row]

    def _fitted(self, groups: Sequence[range]) -> Iterator[Chunk]:
        chunks = list(map(self._piece, groups))
        fractions = self.limit.fitting([chunk.indexed_text for chunk in chunks])
        for rows, chunk, fraction in zip(groups, chunks, fractions, strict=True):
            if fraction == 1 and len(chunk.content) <= WHOLE_ROW_CHARACTERS:
                yield chunk
            elif len(rows) > 1:
                length = sum(len(markdown_row(self.table.rows[row])) for row in rows)
                yield from self._fitted(self._grouped(rows, min(int(length * fraction), length - 1)))
            else:
                yield from self._row_in_parts(rows, TABLE_CHARACTERS)

    def _piece(self, rows: range) -> Chunk:
        """Make a chunk of whole rows. Its `table` keeps the printed header, so the pieces add up to the table."""
        own = self.table.rows[rows.start : rows.stop]
        part = BlockPart(self.placed.number, (rows.start, rows.stop))
        group = self.labels[rows.start] if rows else ""
        chunk = self._chunk(Table(self._header(rows), own), part, rows.start == 0, rows.stop == self._end, group=group)
        return replace(chunk, table=Table(self.table.header, own))

    def _header(self, rows: range) -> Row:
        """Return the header, joined with the subheaders that are not among these rows."""
        # They may be from an earlier page instead.
        are_own = self.table.rows[: len(self.flow.subheaders)] == self.flow.subheaders
        return column_names(self.table.header, self.flow.subheaders[: rows.start if are_own else None])

    @property
    def _end(self) -> int:
        return len(self.table.rows)

    def _row_in_parts(self, rows: range, size: int) -> list[Chunk]:
        """Cut one row by columns, and a long cell by sentences. `rows` is empty if the table is only a header."""
        cells = self.table.rows[rows.start] if rows else ("",) * len(self.table.header)
        parts = list(_split_wide_row(self._header(rows), cells, size, is_first=rows.start == 0))
        label = next((" ".join(cell.split())[:LABEL_CHARACTERS] for cell in cells if cell.strip()), "")
        ends = list(accumulate((count_letters("".join(chain(*table.rows))) for _, table in parts), initial=0))
        # If a header had to be spelled out in the row, the letter counts no longer match the row's.
        is_counted = bool(rows) and ends[-1] == count_letters("".join(cells))
        chunks = [
            self._chunk(
                table,
                BlockPart(
                    self.placed.number,
                    (rows.start, rows.stop),
                    (columns.start, columns.stop),
                    (ends[n], ends[n + 1]) if is_counted else None,
                ),
                is_first=rows.start == 0 and n == 0,
                is_last=rows.stop == self._end and n == len(parts) - 1,
                label=label if n else "",
            )
            for n, (columns, table) in enumerate(parts)
        ]
        fraction = min(self.limit.fitting([chunk.indexed_text for chunk in chunks]), default=1)
        if fraction == 1 or size <= SMALLEST_PART:
            return chunks
        return self._row_in_parts(rows, max(int(size * fraction), SMALLEST_PART))

    def _chunk(
        self, table: Table, part: BlockPart, is_first: bool, is_last: bool, group: str = "", label: str = ""
    ) -> Chunk:
        """Make a chunk of one piece. `group` names the group of its first row, and `label` a row that began earlier."""
        above, below = self.opening if is_first else self.caption, self.notes if is_last else ()
        shown = {line.number for line in above}
        titles = [heading.title for heading in self.placed.path if heading.block not in shown]
        around = (found for line in (*self._lines_with_boxes(above, is_first), *below) for found in parts_shown(line))
        sources, parts = zip(*sorted([*around, (self.placed, part)], key=lambda found: found[1].block), strict=True)
        preamble = preamble_of([*titles, label] if label else titles, self.limit)
        has_room = self.limit.fits(BLOCK_GAP.join([preamble, *(line.text for line in (*above, *below))]), HEADING_SHARE)
        texts = [*(line.text for line in above), group, table.markdown(), *(note.text for note in below)]
        chunk = make_chunk(
            BLOCK_GAP.join(filter(None, texts)),
            sources,
            parts,
            preamble if has_room or not (above or below) else "",
        )
        return replace(chunk, table=table, chunk_type="table")

    def _lines_with_boxes(self, lines: Sequence[PlacedBlock], is_first: bool) -> Iterator[PlacedBlock]:
        """Yield the lines that get a box. A repeated line gets none if that could lead a reader to an earlier page."""
        own = {placed.number for placed in self.flow.prose}
        for line in lines:
            on_same_page = bool(line.block.boxes) and line.page == self.placed.page
            is_adjacent = abs(line.number - self.placed.number) <= len(lines) and line.page == self.placed.page
            if on_same_page or (is_first and (line.number in own or (is_adjacent and not line.is_heading))):
                yield line


def _split_wide_row(
    header: Sequence[str], cells: Sequence[str], size: int, is_first: bool
) -> Iterator[tuple[range, Table]]:
    """Yield one row as tables of about `size` characters, of which the header takes at most half."""
    names = [name[: size // 4] for name in header]
    for columns in _group_greedily([len(name) + COLUMN_MARKUP for name in names], size // 2):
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
        for run in _group_greedily([len(fragment) + 1 for _, fragment in fragments], room):
            row = [""] * len(columns)
            for column, fragment in fragments[run.start : run.stop]:
                row[column - columns.start] = f"{row[column - columns.start]} {fragment}".lstrip()
            yield columns, Table(band, (tuple(row),))


def _fragments(cell: str, size: int) -> list[str]:
    text = cell.strip()
    pieces = list(split_prose(text, Piece(0, len(text)), size)) if text else []
    return [text[start:end] for start, end in packed_spans(text, pieces, size)]


def _group_greedily(lengths: Sequence[int], size: int) -> Iterator[range]:
    """Group neighbours, taking as many at a time as fit in `size`."""
    first = total = 0
    for index, length in enumerate(lengths):
        if total and total + length > size:
            yield range(first, index)
            first, total = index, 0
        total += length
    if lengths:
        yield range(first, len(lengths))
