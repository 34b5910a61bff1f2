"""A page's layout: all that can be known of it without the other pages, in a form that is saved for reuse."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import union

PDF_VERSION = 7  # raise it when the output for a PDF or an image changes
OCR_LONG_SIDE = 2000  # pixels; about 170 dpi on A4, at which footnotes can still be read
OCR_BODY_SIZE = 10.0  # a picture has no points, so its usual type is said to be of this size
FIGURE_SHARE = 0.2  # of the page; pictures this large beside little text carry the page's content
FIGURE_TEXT_CHARACTERS = 400  # a title and a few bullet points, without spaces


class Line(NamedTuple):
    """`box` is on the page as shown. `depth` is how far down the upright page it stands, from 0 to 1.

    `pieces` are the line's parts between wide gaps, if it has any. `column` tells the page's columns apart.
    `ocr` says that it was read from a picture. `look` is a hash of its font and colour, or 0 if it has several.
    """

    text: str
    box: Rect
    size: float
    bold: bool = False
    mono: bool = False
    depth: float = 0.5
    indent: int = 0
    column: int = 0
    pieces: Sequence[str] = ()
    ocr: bool = False
    italic: bool = False
    look: int = 0


class Paragraph(NamedTuple):
    """`heading` is its level once it is known to be one. `aside` marks text that is no part of the page's own.

    `figure` is the box of the figure that it captions or stands in.
    """

    lines: Sequence[Line]
    aside: bool = False
    heading: int = 0
    figure: Rect | None = None

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)


class Cell(NamedTuple):
    row: int
    col: int
    lines: Sequence[str]
    box: Rect


class Grid(NamedTuple):
    """A table's non-empty cells. `edges` are its columns' left edges, as shares of the upright page's width.

    `headed` says that the first row is a header, and so no continuation of an earlier page.
    """

    cells: Sequence[Cell]
    edges: Sequence[float]
    headed: bool = False
    ocr: bool = False
    rows: int = 0  # with any blank ones


Part = Paragraph | Grid


def box_of(part: Part) -> Rect:
    return union(each.box for each in (part.lines if isinstance(part, Paragraph) else part.cells))


def is_aside(part: Part) -> bool:
    return isinstance(part, Paragraph) and part.aside


def texts_of(part: Part) -> list[str]:
    """Return the text of each line."""
    if isinstance(part, Paragraph):
        return [line.text for line in part.lines]
    return [line for cell in part.cells for line in cell.lines]


@dataclass(frozen=True, slots=True)
class PageLayout:
    """`parts` are in reading order. `ocr` says that the page is a `scan` that was read, if not `illegible`.

    A page of text may have `pictures`, or words in an `unmapped` font. Only OCR can read either.
    `outlined` says that it has formulas or words that are drawn as shapes.
    """

    parts: Sequence[Part] = ()
    scan: bool = False
    ocr: bool = False
    pictures: bool = False
    unmapped: bool = False
    outlined: bool = False
    illegible: bool = False

    def saved(self) -> str:
        parts = [[isinstance(part, Grid), *part] for part in self.parts]
        flags = self.scan, self.ocr, self.pictures, self.unmapped, self.outlined, self.illegible
        return json.dumps([parts, *flags], separators=(",", ":"))

    @classmethod
    def restored(cls, saved: str) -> Self:
        parts, *flags = json.loads(saved)
        return cls(
            [
                Grid([Cell(*cell) for cell in members], *rest)
                if is_grid
                else Paragraph([Line(*line) for line in members], *rest)
                for is_grid, members, *rest in parts
            ],
            *flags,
        )
