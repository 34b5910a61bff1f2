"""The frozen data that passes between stages: parsed pages of blocks, and the chunks cut from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

Rect = tuple[float, float, float, float]


class BlockKind(StrEnum):
    HEADING = "heading"
    PARAGRAPH = "paragraph"
    TABLE = "table"
    CODE = "code"
    FIGURE = "figure"  # its caption and the words inside it


class ChunkRole(StrEnum):
    """What a chunk is for: it has content of its own, points to other pages or works, or is a formality."""

    BODY = "body"
    CONTENTS = "contents"  # entries of a table of contents or of an index
    REFERENCES = "references"  # entries of a bibliography
    NOTICE = "notice"  # a copyright notice


class PageKind(StrEnum):
    """What a page number counts."""

    PAGE = "page"
    SLIDE = "slide"
    SHEET = "sheet"
    TOPIC = "topic"
    DOCUMENT = "document"


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle on a physical page as it is displayed. Coordinates run from 0 to 1, from the top left.

    A table cell's box has `row` and `col`. Row 0 is the header, so row 1 is `Table.rows[0]`. In a chunk of prose, the
    words in the box begin near the character `offset` of the chunk's content.
    """

    page: int
    bbox: Rect
    row: int | None = None
    col: int | None = None
    offset: int | None = None


class LineBox(NamedTuple):
    """A printed line of a block, which lies within `Block.boxes[box]`.

    `end` counts the block's letters and digits up to the end of the line. In a table it counts those of the row.
    """

    end: int
    box: int
    bbox: Rect


@dataclass(frozen=True, slots=True)
class Table:
    """A table whose rows are all as long as its header.

    A merged cell's text is in its first column, and is repeated in each row that it spans.
    """

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @property
    def all_rows(self) -> tuple[tuple[str, ...], ...]:
        return (self.header, *self.rows)

    def markdown(self) -> str:
        return "\n".join(markdown_row(row) for row in (self.header, ("---",) * len(self.header), *self.rows))


def markdown_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


@dataclass(frozen=True, slots=True)
class Hyperlink:
    """A link's words, and its http, https or mailto address."""

    text: str
    url: str


@dataclass(frozen=True, slots=True)
class Link(Hyperlink):
    """A link whose words begin at the character `start` of a block's text, or of its cell at `row` and `col`."""

    start: int = 0
    row: int | None = None
    col: int | None = None


@dataclass(frozen=True, slots=True)
class TablePart:
    """Says that a chunk shows rows `row_from` to `row_to` of table number `table`, which has `rows`.

    All count from 1.
    """

    table: int
    row_from: int
    row_to: int
    rows: int


@dataclass(frozen=True, slots=True)
class Block:
    """A heading, a paragraph, a piece of code, a figure or a table.

    A heading has a `level`, from 1. A table has `table`, and its `text` is empty. `continues` marks a table or a
    paragraph that goes on from the page before. `lines` lets a chunk cite a part of the text. `shifts` maps positions
    in a masked text to those in the parsed one.

    `merged` lists the row and column of each cell of `Table.rows` that only repeats the merged cell above it. `exact`
    has, by column and row, the full values of numbers that a spreadsheet shows rounded.
    """

    kind: BlockKind
    text: str = ""
    level: int = 0
    table: Table | None = None
    boxes: tuple[Box, ...] = ()
    ocr: bool = False
    continues: bool = False
    lines: tuple[LineBox, ...] = ()
    shifts: tuple[tuple[int, int], ...] = ()
    links: tuple[Link, ...] = ()  # in reading order; their targets are neither searched nor encoded
    merged: tuple[tuple[int, int], ...] = ()
    exact: tuple[tuple[float | None, ...], ...] = ()

    @property
    def content(self) -> str:
        return self.table.markdown() if self.table else self.text

    def texts(self) -> Iterator[str]:
        """Yield the block's text, or the text of each of its cells."""
        return chain.from_iterable(self.table.all_rows) if self.table else iter((self.text,))

    @property
    def has_text(self) -> bool:
        return any(map(str.strip, self.texts()))


@dataclass(frozen=True, slots=True)
class Page:
    """A page of a document. `number` is physical and starts at 1. Blank and scan pages are listed, with no blocks.

    `label` is the page's number as a reader sees it, such as "iv" or "12", if the file gives one. `is_slide` marks a
    PDF page that is a slide, so that no chunk crosses its edges.
    """

    number: int
    blocks: tuple[Block, ...] = ()
    label: str | None = None
    is_slide: bool = False


@dataclass(frozen=True, slots=True)
class Note:
    """A warning about a document that was processed nevertheless."""

    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


PARTIAL = "partial"  # the code of a note that says which part of a document is missing, and why
SCANNED = "scanned_fallback"  # the code of a note that most pages have no text


@dataclass(frozen=True, slots=True)
class ParsedDocument:
    """What every parser returns. It depends on the file's bytes and never on its name.

    `title` and `subject` are what the file says about itself, and are empty if it says nothing.
    """

    pages: tuple[Page, ...]
    page_kind: PageKind = PageKind.DOCUMENT
    scan_pages: tuple[int, ...] = ()
    is_scanned: bool = False
    unread_pages: tuple[int, ...] = ()  # the scan pages that OCR did not read, or in which it found no text
    notes: tuple[Note, ...] = ()
    # Page layouts are costly, so they are kept by a digest of the page for the next version's parse to reuse.
    layouts: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    title: str = ""
    subject: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)  # tags that the file states, such as a message's sender
    figure_pages: tuple[int, ...] = ()  # pages of text with pictures or unmapped fonts, which OCR reads if it is on
    date: str = ""  # the day on which the file's properties say that it was written, in ISO form
    thread: tuple[str, ...] = ()  # a mail's own Message-ID, then those of the mails that it refers to
    url: str = ""  # the address that a web page gives as its own

    def blocks(self) -> Iterator[Block]:
        """Yield all blocks in reading order. A block's index here is its number in a `BlockPart`."""
        return (block for page in self.pages for block in page.blocks)


@dataclass(frozen=True, slots=True)
class BlockPart:
    """The part of a block that a chunk was cut from.

    Of a table, the chunk has the header and `rows`, a slice of `Table.rows`. Of a row that is too wide for one chunk,
    it has only `columns`. `letters` narrows that row or a text further, counting as `LineBox` does. `span` is the
    part's position in the chunk's content.
    """

    block: int
    rows: tuple[int, int] | None = None
    columns: tuple[int, int] | None = None
    letters: tuple[int, int] | None = None
    span: tuple[int, int] | None = None
    links: tuple[Link, ...] = ()
    table: TablePart | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a block stands on the pages of a preview."""

    boxes: tuple[Box, ...]
    lines: tuple[LineBox, ...] = ()


@dataclass(frozen=True, slots=True)
class Window:
    """The text that a late-chunked passage is encoded within, and the passage's character span in it."""

    text: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Passage:
    """What the dense encoder is given for a chunk."""

    text: str
    window: Window | None = None


@dataclass(frozen=True, slots=True)
class Chunk:
    """A citable piece of a document. `content` is the document's own words."""

    content: str
    page_from: int
    page_to: int
    section_title: str | None = None
    boxes: tuple[Box, ...] = ()
    table: Table | None = None
    parts: tuple[BlockPart, ...] = ()
    chunk_type: str = "text"
    kind: str | None = None  # text, table or code, where a section's type has replaced that in `chunk_type`
    parent_text: str | None = None
    # The preamble is searched but never shown. It holds a heading that the content lacks, or an LLM's context.
    preamble: str = ""
    window: Window | None = None
    ocr: bool = False
    role: ChunkRole = ChunkRole.BODY

    @property
    def links(self) -> tuple[Link, ...]:
        return tuple(link for part in self.parts for link in part.links)

    @property
    def indexed_text(self) -> str:
        return f"{self.preamble}\n{self.content}" if self.preamble else self.content

    @property
    def passage(self) -> Passage:
        return Passage(self.indexed_text, self.window)


@dataclass(frozen=True, slots=True)
class Chunking:
    """A document's chunks, and the `strategy` that really ran.

    `provisional` marks a fallback after a transient error.
    """

    chunks: tuple[Chunk, ...]
    strategy: str
    notes: tuple[Note, ...] = ()
    provisional: bool = False


@dataclass(frozen=True, slots=True)
class Finding:
    """What a quality check found. `severity` is `error` or `warning`."""

    check: str
    severity: str
    message: str


@dataclass(frozen=True, slots=True)
class Quality:
    """A document's findings, and its personal data counted by kind before any masking."""

    findings: tuple[Finding, ...] = ()
    pii: Mapping[str, int] = field(default_factory=dict)
    characters: int = 0


@dataclass(frozen=True, slots=True)
class Section:
    """An entry of a table of contents, in printed pages."""

    title: str
    page_from: int
    page_to: int
    level: int = 1
    chunk_type: str | None = None


@dataclass(frozen=True, slots=True)
class Contents:
    """A confirmed table of contents. Printed page = physical page - `page_offset`."""

    sections: tuple[Section, ...] = ()
    page_offset: int = 0
    default_chunk_type: str | None = None
    missing: tuple[str, ...] = ()  # titles of the earlier version's sections that this version lacks
