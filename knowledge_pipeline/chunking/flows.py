"""Divides a document into flows. A flow is a run of prose or one table, and no chunk crosses its ends."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, takewhile

from knowledge_pipeline.chunking.captions import Caption, find_captions
from knowledge_pipeline.chunking.headers import Rows, subheaders
from knowledge_pipeline.chunking.sections import PlacedBlock, sections
from knowledge_pipeline.document import BlockPart, Chunk, PageKind, ParsedDocument
from knowledge_pipeline.parsing.line_boxes import count_letters

BLOCK_GAP = "\n\n"
STRIDE = 128  # letter counts are saved every so many characters, so that no chunk counts from the start of a long text
REPEATED_HEADINGS = 3  # a title, a subtitle and a period may each be set as a heading


@dataclass(frozen=True, eq=False)
class Flow:
    """A section's prose up to its next table, or one table.

    In a table's flow, `prose` holds the headings and caption lines that belong to the table alone. Every piece of the
    table shows `caption` above it and `subheaders` with its header, and the last piece shows `notes` below it.
    """

    section: int
    prose: tuple[PlacedBlock, ...]
    table: PlacedBlock | None = None
    caption: tuple[PlacedBlock, ...] = ()
    subheaders: Rows = ()
    notes: tuple[PlacedBlock, ...] = ()

    @cached_property
    def text(self) -> str:
        return BLOCK_GAP.join(placed.text for placed in self.prose)

    @cached_property
    def starts(self) -> list[int]:
        """Return where each block begins in `text`, followed by where one more would."""
        return list(accumulate((len(placed.text) + len(BLOCK_GAP) for placed in self.prose), initial=0))

    def span(self, index: int) -> tuple[int, int]:
        return self.starts[index], self.starts[index + 1] - len(BLOCK_GAP)

    def within(self, start: int, end: int) -> range:
        """Return the indexes of the blocks that `text[start:end]` touches."""
        return range(bisect_right(self.starts, start) - 1, bisect_left(self.starts, end))

    def parts_within(self, start: int, end: int) -> Iterator[tuple[PlacedBlock, BlockPart]]:
        """Yield the blocks that `text[start:end]` touches, with the part of each that it covers."""
        for index in self.within(start, end):
            for offset, placed in self.prose[index].members:
                begin = self.starts[index] + offset
                stop = begin + len(placed.text)
                if end <= begin or stop <= start:
                    continue
                left, right = max(start, begin), min(end, stop)
                part = BlockPart(placed.number, span=(left - start, right - start))
                if (left, right) != (begin, stop):
                    before, low, high = map(self._letters_before, (begin, left, right))
                    part = replace(part, letters=placed.parsed_letters(low - before, high - before))
                yield placed, part

    @cached_property
    def _letter_counts(self) -> list[int]:
        strides = (self.text[at : at + STRIDE] for at in range(0, len(self.text), STRIDE))
        return list(accumulate(map(count_letters, strides), initial=0))

    def _letters_before(self, at: int) -> int:
        return self._letter_counts[at // STRIDE] + count_letters(self.text[at - at % STRIDE : at])


@dataclass(frozen=True, slots=True)
class Cut:
    """A chunk and its span in its flow's text. A piece of a table has no span."""

    chunk: Chunk
    flow: Flow
    span: tuple[int, int] | None = None


def flows(parsed: ParsedDocument) -> Iterator[Flow]:
    all_sections = list(sections(parsed))
    captions = find_captions(all_sections)
    previous: Flow | None = None
    for number, section in enumerate(all_sections):
        owners = _owners(section, captions)
        headings = list(takewhile(lambda placed: placed.is_heading, section))
        if parsed.page_kind is PageKind.SLIDE:  # a slide's text stays together, and its tables follow
            if any(not placed.block.table and placed.number not in owners for placed in section[len(headings) :]):
                owners = {}
            section.sort(key=lambda placed: placed.block.table is not None)
        prose: list[PlacedBlock] = []
        for placed in section:
            if placed.block.table is None:
                prose += [] if placed.number in owners else [placed]
                continue
            opens_section = all(before.is_heading for before in prose)
            if not opens_section:
                yield Flow(number, tuple(prose))
            caption = captions[placed.number]
            own = (line for line in caption.lines if owners.get(line.number) == placed.number)
            titles = headings[-REPEATED_HEADINGS if opens_section else -1 :]
            if caption.continues and previous and previous.section == number:
                titles = [line for line in previous.caption if line.is_heading]
            previous = Flow(
                number,
                (*(prose if opens_section else ()), *own),
                placed,
                (*titles, *caption.lines),
                subheaders(placed.block.table) or _carried_subheaders(placed, caption, previous),
                tuple(note for note in caption.notes if note.number in owners),
            )
            yield previous
            prose = []
        if prose:
            yield Flow(number, tuple(prose))


def _owners(section: Sequence[PlacedBlock], captions: Mapping[int, Caption]) -> dict[int, int]:
    """Map each block that is shown whole in a caption to the first table that shows it. It then leaves the prose."""
    texts = {placed.number: placed.text for placed in section}
    return {
        line.number: table.number
        for table in reversed(section)
        if table.block.table
        for line in (*captions[table.number].lines, *captions[table.number].notes)
        if texts.get(line.number) == line.text
    }


def _carried_subheaders(placed: PlacedBlock, caption: Caption, previous: Flow | None) -> Rows:
    """Return the subheaders of the table that this one continues under the same header."""
    is_same = previous and previous.table and previous.table.header == placed.header
    return previous.subheaders if previous and is_same and caption.continues else ()
