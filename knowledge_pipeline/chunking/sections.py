"""Groups a document's blocks into sections, and gives each block the headings that it stands under."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from knowledge_pipeline.document import Block, BlockKind, PageKind, ParsedDocument

LEADER = " … "  # replaces the row of dots between an entry and its page number

_HEADING_MARK = re.compile(r"^#+ ")  # plain text keeps the marks that were typed
_DOTS = re.compile(r" ?(?:(?:[.·．・•] ?){5,}|(?:[…⋯‥] ?){3,})[.·…]*[ \t]*")


@dataclass(frozen=True, slots=True)
class Heading:
    block: int
    level: int
    title: str


@dataclass(frozen=True, slots=True)
class Placed:
    """A block with its position in the document.

    `text` is what a chunk shows of the block. `path` lists the headings above it, outermost first.
    """

    number: int
    page: int
    block: Block
    text: str
    path: tuple[Heading, ...] = ()

    @property
    def header(self) -> tuple[str, ...]:
        return self.block.table.header if self.block.table else ()

    @property
    def is_heading(self) -> bool:
        return self.block.kind is BlockKind.HEADING

    @property
    def is_paragraph(self) -> bool:
        return self.block.kind is BlockKind.PARAGRAPH

    @property
    def is_code(self) -> bool:
        return self.block.kind is BlockKind.CODE


def sections(parsed: ParsedDocument) -> Iterator[list[Placed]]:
    """Yield the blocks of each section. A section ends at a heading, and with its slide, sheet or topic."""
    numbered = enumerate((page.number, block) for page in parsed.pages for block in page.blocks)
    blocks = [Placed(number, page, block, _text(block)) for number, (page, block) in numbered if block.has_text]
    crosses_pages = parsed.page_kind in (PageKind.PAGE, PageKind.DOCUMENT)
    for _, unit in groupby(blocks, key=lambda placed: crosses_pages or placed.page):
        if parsed.page_kind is PageKind.SLIDE:
            yield _slide(list(unit))
        else:
            yield from _by_heading(list(unit))


def _text(block: Block) -> str:
    if block.kind is BlockKind.CODE:
        return block.text.lstrip("\n").rstrip()
    return _DOTS.sub(LEADER, block.text).strip()


def _by_heading(blocks: Sequence[Placed]) -> Iterator[list[Placed]]:
    """Start a section at each heading. A heading with nothing under it joins the next section."""
    section: list[Placed] = []
    path: tuple[Heading, ...] = ()
    for placed in blocks:
        if placed.is_heading:
            if section and not section[-1].is_heading:
                yield section
                section = []
            path = (*(above for above in path if above.level < placed.block.level), _heading(placed))
        section.append(replace(placed, path=path))
    yield section


def _slide(blocks: Sequence[Placed]) -> list[Placed]:
    """Put the whole slide under its title."""
    path = tuple(_heading(placed) for placed in blocks if placed.is_heading)[:1]
    return [replace(placed, path=path) for placed in blocks]


def _heading(placed: Placed) -> Heading:
    return Heading(placed.number, placed.block.level, _HEADING_MARK.sub("", " ".join(placed.text.split())))
