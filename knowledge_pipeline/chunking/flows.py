"""A document as flows: runs of prose, and tables, that no chunk crosses."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby

from knowledge_pipeline.document import Block, BlockKind, Chunk, PageKind, ParsedDocument

BLOCK_GAP = "\n\n"
CAPTION_CHARACTERS = 100  # about a line; a longer paragraph is about more than the table
_HEADING_MARK = re.compile(r"^#+ ")  # plain text keeps the marks that were typed


@dataclass(frozen=True, slots=True)
class Heading:
    block: int
    level: int
    title: str


@dataclass(frozen=True, slots=True)
class Placed:
    """A block with its number, its page and the headings that it stands under, outermost first."""

    number: int
    page: int
    block: Block
    path: tuple[Heading, ...]

    @property
    def is_heading(self) -> bool:
        return self.block.kind is BlockKind.HEADING

    @property
    def is_code(self) -> bool:
        return self.block.kind is BlockKind.CODE

    @property
    def text(self) -> str:
        return self.block.text.lstrip("\n").rstrip() if self.is_code else self.block.text.strip()


@dataclass(frozen=True, eq=False)
class Flow:
    """The headings that open a section, if it opens here, then either its prose up to the next table, or one table.

    `section` is the same for all flows of one section. `caption` is a short paragraph just before the table.
    """

    section: int
    prose: tuple[Placed, ...]
    table: Placed | None = None
    caption: str = ""

    @cached_property
    def text(self) -> str:
        return BLOCK_GAP.join(placed.text for placed in self.prose)

    @cached_property
    def starts(self) -> list[int]:
        """Where each block begins in `text`, and where one more would."""
        return list(accumulate((len(placed.text) + len(BLOCK_GAP) for placed in self.prose), initial=0))

    def span(self, index: int) -> tuple[int, int]:
        return self.starts[index], self.starts[index + 1] - len(BLOCK_GAP)

    def within(self, start: int, end: int) -> range:
        """The indexes of the blocks that `text[start:end]` touches."""
        return range(bisect_right(self.starts, start) - 1, bisect_left(self.starts, end))


@dataclass(frozen=True, slots=True)
class Cut:
    """A chunk and where it lies in its flow's text. A piece of a table has no span."""

    chunk: Chunk
    flow: Flow
    span: tuple[int, int] | None = None


def flows(parsed: ParsedDocument) -> Iterator[Flow]:
    for number, section in enumerate(_sections(parsed)):
        prose: list[Placed] = []
        for placed in section:
            if not placed.block.table:
                prose.append(placed)
                continue
            if all(before.is_heading for before in prose):
                yield Flow(number, tuple(prose), placed)
            else:
                last = prose[-1]
                is_caption = last.number == placed.number - 1 and len(last.text) <= CAPTION_CHARACTERS
                yield Flow(number, tuple(prose))
                yield Flow(number, (), placed, last.text if is_caption else "")
            prose = []
        if prose:
            yield Flow(number, tuple(prose))


def _sections(parsed: ParsedDocument) -> Iterator[list[Placed]]:
    numbered = enumerate((page.number, block) for page in parsed.pages for block in page.blocks)
    blocks = [Placed(number, page, block, ()) for number, (page, block) in numbered if block.has_text]
    runs_on = parsed.page_kind in (PageKind.PAGE, PageKind.DOCUMENT)
    for _, unit in groupby(blocks, key=lambda placed: runs_on or placed.page):
        if parsed.page_kind is PageKind.SLIDE:
            yield _slide(list(unit))
        else:
            yield from _by_heading(list(unit))


def _by_heading(blocks: Sequence[Placed]) -> Iterator[list[Placed]]:
    """A heading with nothing under it opens the next section too."""
    section: list[Placed] = []
    path: tuple[Heading, ...] = ()
    for placed in blocks:
        if placed.is_heading:
            if section and not section[-1].is_heading:
                yield section
                section = []
            path = (*(above for above in path if above.level < placed.block.level), _heading(placed))
        section.append(Placed(placed.number, placed.page, placed.block, path))
    yield section


def _slide(blocks: Sequence[Placed]) -> list[Placed]:
    """One section under the slide's title. Tables go last, so that the text around them stays together."""
    path = tuple(_heading(placed) for placed in blocks if placed.is_heading)[:1]
    in_order = sorted(blocks, key=lambda placed: placed.block.table is not None)
    return [Placed(placed.number, placed.page, placed.block, path) for placed in in_order]


def _heading(placed: Placed) -> Heading:
    return Heading(placed.number, placed.block.level, _HEADING_MARK.sub("", " ".join(placed.text.split())))
