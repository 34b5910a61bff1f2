"""Sorts the words in a table's rectangle into cells. No word is left out."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import centre_x, centre_y, height, union, width
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.tables.columns import HEADER_LINES, column_divides
from knowledge_pipeline.parsing.pdf.tables.entries import entry_lines, is_figure
from knowledge_pipeline.parsing.pdf.tables.gaps import parted_at_narrow_gaps
from knowledge_pipeline.parsing.pdf.tables.rows import (
    Entry,
    Row,
    TableLine,
    rows_by_text,
    rows_in_ruled_band,
    table_line,
)
from knowledge_pipeline.parsing.pdf.tables.rules import Rule, Ruling
from knowledge_pipeline.parsing.pdf.words import Word

Cells = dict[tuple[int, int], list[Phrase]]  # by row and column

LONGEST_LABEL = 100  # characters; a longer text in a merged cell is a remark, and stands once
RULED_BANDS = 4  # with fewer, rules only set off the header and the total


def cells_of(words: Sequence[Word], ruling: Ruling, rect: Rect, lattice: bool) -> Cells:
    """Sort the words into cells.

    In a `lattice` every rule divides rows, and a missing rule merges cells. Elsewhere only long rules divide rows.
    """
    levels = sorted({rule.at for rule in ruling.across if lattice or _ruled_share(rule.at, ruling, rect) > 0.85})
    banded = defaultdict(list)
    for word in words:
        banded[bisect(levels, centre_y(word.rect))].append(word)
    phrases = {band: entry_lines(banded[band], ruling.down) for band in sorted(banded)}
    if not lattice:
        parted = iter(parted_at_narrow_gaps([line for lines in phrases.values() for line in lines]))
        phrases = {band: list(islice(parted, len(lines))) for band, lines in phrases.items()}
    divides = column_divides([line for lines in phrases.values() for line in lines], ruling.down)
    used = sorted({bisect(divides, centre_x(word.rect)) for word in words})
    divides = [divides[column - 1] for column in used[1:]]
    bands = [[_line(line, divides, ruling, rect) for line in lines] for lines in phrases.values()]

    header, bands = _split_header(bands, lattice)
    cells = _header_cells(header, divides, ruling)
    first_row = max((row + 1 for row, _ in cells), default=0)
    for number, row in enumerate(_body_rows(bands, lattice), first_row):
        for entry in (entry for line in row for entry in line.entries):
            cells.setdefault((number, entry.first), []).append(entry.phrase)
    if lattice:
        _merge_downwards(cells, ruling, max(first_row, 1))
    return _compacted(cells)


def _ruled_share(y: float, ruling: Ruling, rect: Rect) -> float:
    return sum(rule.length for rule in ruling.across if rule.at == y) / width(rect)


def _line(phrases: Sequence[Phrase], divides: Sequence[float], ruling: Ruling, rect: Rect) -> TableLine:
    y = centre_y(phrases[0].rect)
    walls = [rect[0], *sorted(rule.at for rule in ruling.down if rule.start < y < rule.stop), rect[2]]
    entries: list[Entry] = []
    for phrase in phrases:
        left, _, right, _ = phrase.rect
        inset = min(0.4 * phrase.words[0].size, width(phrase.rect) / 2)
        first, last = bisect(divides, left + inset), bisect(divides, right - inset)
        if entries and entries[-1].last == first < last:  # it only juts into its neighbour's column
            first += 1
        place = bisect(walls, centre_x(phrase.rect), 1, len(walls) - 1)
        left, right = walls[place - 1], walls[place]
        if sum(left < centre_x(other.rect) < right for other in phrases) == 1:
            spanned = [x for x in divides if left + 1 < x < right - 1]
            if spanned and all(_is_wall(x, ruling, rect) for x in spanned):
                first, last = divides.index(spanned[0]), divides.index(spanned[-1]) + 1
        entries.append(Entry(phrase, phrase.text, first, last))
    return table_line(entries)


def _is_wall(x: float, ruling: Ruling, rect: Rect) -> bool:
    """Whether a rule runs down the table here, so that a gap in it means a merged cell."""
    rules = [rule for rule in ruling.down if rule.at == x]
    return any(rule.covers(rect[3]) for rule in rules) or sum(rule.length for rule in rules) > 0.4 * height(rect)


def _split_header(bands: list[Row], lattice: bool) -> tuple[Row, list[Row]]:
    first, total = bands[0], sum(map(len, bands))
    records = [n for n, line in enumerate(first) if line.is_record and line.label and not _lists_years(line)]
    if len(bands) > 1 and len(records) < 2 and len(first) <= min(HEADER_LINES, 0.6 * total):
        return first, bands[1:]
    if lattice and not records:
        return [], bands
    end = records[0] if records and records[0] <= HEADER_LINES else 0
    while end and first[end - 1].label_only:
        end -= 1
    return first[:end], [first[end:], *bands[1:]]


def _lists_years(line: TableLine) -> bool:
    figures = [entry.text for entry in line.entries[1:] if is_figure(entry.text)]
    return all(text[:2] in ("19", "20") and text[:4].isdigit() for text in figures)


def _header_cells(lines: Row, divides: Sequence[float], ruling: Ruling) -> Cells:
    """Join the header's lines into cells. The names under a heading that spans columns go into the next row."""
    cells: Cells = {}
    lowest: dict[int, tuple[int, int, int]] = {}  # by column: the row, first and last column of its lowest cell
    names = [entry.phrase.rect for line in lines[1:] for entry in line.entries if entry.first]
    for line in lines:
        for entry in line.entries:
            first, last = _underlined(entry, line, divides, ruling.across)
            if line is lines[0] and len(line.entries) == 1 and names:
                is_central = abs(centre_x(entry.phrase.rect) - centre_x(union(names))) < entry.phrase.words[0].size
                is_over_all = is_central and (first < last or len(lines) > 2) and not ruling.down
                first, last = (1, len(divides)) if is_over_all else (first, last)
            row, *columns = lowest.get(first, (-1, -1, -1))
            if columns != [first, last]:
                row = 1 + max(lowest.get(column, (-1,))[0] for column in range(first, last + 1))
            lowest |= dict.fromkeys(range(first, last + 1), (row, first, last))
            cells.setdefault((row, first), []).append(entry.phrase)
    return cells


def _underlined(entry: Entry, line: TableLine, divides: Sequence[float], across: Sequence[Rule]) -> tuple[int, int]:
    """Return the columns that a heading spans. A short rule under it shows them better than its own width does."""
    rect, size = entry.phrase.rect, entry.phrase.words[0].size
    for rule in across:
        over = [other for other in line.entries if rule.covers(centre_x(other.phrase.rect))]
        if centre_y(rect) < rule.at < rect[3] + 1.6 * size and over == [entry] and rule.length > width(rect):
            first, last = bisect(divides, rule.start + size), bisect(divides, rule.stop - size)
            if 0 < first <= entry.first and entry.last <= last:
                return first, last
    return entry.first, entry.last


def _body_rows(bands: Sequence[Row], lattice: bool) -> Iterator[Row]:
    for lines in filter(None, bands):
        listed = sum(bool(line.label) and not line.label_only for line in lines)
        ruled = len(bands) >= RULED_BANDS - 1 or (lattice and listed < RULED_BANDS)
        yield from (rows_in_ruled_band if ruled else rows_by_text)(lines)


def _merge_downwards(cells: Cells, ruling: Ruling, first_body_row: int) -> None:
    """Move the text of a cell that spans rows to its first row. In the body, a short one stands in each of its rows."""
    rows: dict[int, list[float]] = defaultdict(list)
    for (row, _), phrases in cells.items():
        rows[row] += [centre_y(phrase.rect) for phrase in phrases]
    between = {
        below: [rule for rule in ruling.across if max(rows[above]) < rule.at < min(rows[below])]
        for above, below in pairwise(sorted(rows))
    }
    for row, column in sorted(cells):
        rect = union(phrase.rect for phrase in cells[row, column])
        top = row
        while between.get(top) and not any(rule.covers(centre_x(rect)) for rule in between[top]):
            if above := cells.get((top - 1, column)):
                top = top - 1 if rect[1] - above[-1].rect[3] < 0.6 * height(above[-1].rect) else row
                break
            top -= 1
        if top != row:
            cells.setdefault((top, column), []).extend(cells.pop((row, column)))
    for (top, column), phrases in sorted(cells.items()):
        x, row = centre_x(union(phrase.rect for phrase in phrases)), top + 1
        if top >= first_body_row and sum(len(word.text) for p in phrases for word in p.words) <= LONGEST_LABEL:
            while (row, column) not in cells and between.get(row) and not any(r.covers(x) for r in between[row]):
                cells[row, column], row = phrases, row + 1


def _compacted(cells: Cells) -> Cells:
    """Renumber the cells, leaving out empty rows and columns."""
    rows, columns = ({old: new for new, old in enumerate(sorted(set(places)))} for places in zip(*cells, strict=True))
    return {(rows[row], columns[column]): phrases for (row, column), phrases in sorted(cells.items())}
