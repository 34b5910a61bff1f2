"""Reads each slide as a page: its title, its shapes in reading order, then its notes and comments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from knowledge_pipeline.document import Block, BlockKind, Box, ParsedDocument
from knowledge_pipeline.parsing.errors import check_limit, check_page
from knowledge_pipeline.parsing.grids import MAX_SPAN, GridCell
from knowledge_pipeline.parsing.office.ooxml.drawing_text import listed_lines, plain_text
from knowledge_pipeline.parsing.office.ooxml.elements import (
    OFF,
    Element,
    attribute,
    child,
    children,
    contents,
    descendants,
    integer,
    is_set,
    name_of,
)
from knowledge_pipeline.parsing.office.ooxml.graphics import description_blocks, graphic_blocks, is_hidden
from knowledge_pipeline.parsing.office.ooxml.links import note_drawn_links
from knowledge_pipeline.parsing.office.ooxml.objects import fill_blocks, object_blocks
from knowledge_pipeline.parsing.office.ooxml.package import Package
from knowledge_pipeline.parsing.office.ooxml.tables import paragraph, table_blocks
from knowledge_pipeline.parsing.office.pptx.pictures import WHOLE, Picture, draw, pictures_of, rect_of, slide_size
from knowledge_pipeline.parsing.office.pptx.placeholders import Inheritance, Templates, role_of
from knowledge_pipeline.parsing.office.pptx.reading_order import CARD, Shape, group_by_panel, in_reading_order
from knowledge_pipeline.parsing.pdf.geometry import Frame, shared_area, union
from knowledge_pipeline.parsing.pdf.layout import FIGURE_SHARE, FIGURE_TEXT_CHARACTERS, PageLayout

if TYPE_CHECKING:
    from PIL.Image import Image

SHAPES = frozenset({"sp", "grpSp", "graphicFrame", "pic", "cxnSp"})
IGNORED_ROLES = frozenset({"sldNum", "dt", "hdr", "sldImg"})
LONGEST_TITLE = 120  # two lines across a slide
DEFAULT_FONT_SIZE = 1_800  # in hundredths of a point
ICON_SHARE = 0.03  # of the slide; a smaller picture is a logo or an icon
LOGO_SHARE = 0.1  # a slide with a smaller picture and no text is not a scan
FULL_PAGE_SHARE = 0.7  # a smaller picture beside typed text does not make the slide a scan
CAPTION_CHARACTERS = 80  # about a line


def read_presentation(package: Package, ocr: bool) -> ParsedDocument:
    entries = _slide_list(package)
    templates, size = Templates(package), slide_size(package)
    footers: set[str] = set()
    pages, scans, figures = [], [], []
    for number, entry in enumerate(entries, 1):
        blocks: list[Block] = []
        with package.optional(f"slide {number}"):
            slide = _slide(package, entry, templates, size, footers)
            if not package.leaves_out("hidden slide", slide.root.get("show") in OFF):
                blocks += slide.blocks()
                note_drawn_links(package, slide.part, slide.root)
                if slide.is_scan():
                    scans.append(number)
                    blocks += slide.recognized(number, blocks) if ocr else ()
                elif ocr and slide.has_figures():
                    figures.append(number)
                    blocks += slide.figure_text(number)
                else:
                    blocks += slide.picture_text(number)
                with package.optional(f"the part with the notes or comments of slide {number}"):
                    blocks += _notes_and_comments(package, slide.part)
        pages.append(package.page(number, blocks))
    is_scanned = bool(scans) and all(page.number in scans or not page.blocks for page in pages)
    parsed = ParsedDocument(tuple(pages), scan_pages=tuple(scans), is_scanned=is_scanned, figure_pages=tuple(figures))
    return package.with_properties(parsed)


def draw_slide(package: Package, number: int, long_side: int) -> "Image":
    """Draw the pictures of a slide, which are all that a scan page shows besides its title."""
    entries = _slide_list(package)
    check_page(number, len(entries))
    return _slide(package, entries[number - 1], Templates(package), slide_size(package), set()).drawn(long_side)


def _slide_list(package: Package) -> list[Element]:
    entries = list(children(child(package.xml(package.main), "sldIdLst"), "sldId"))
    check_limit(package.limits, "max_pages", len(entries), "slides")
    return entries


def _slide(package: Package, entry: Element, templates: Templates, size: tuple[int, int], footers: set[str]) -> "Slide":
    part = package.target(package.main, attribute(entry, "id"))
    root, inheritance = package.xml(part), templates.of_slide(part)
    pictures = pictures_of(root, inheritance, size, package.include_hidden)
    return Slide(package, part, root, inheritance, size, pictures, footers)


def _notes_and_comments(package: Package, part: str) -> Iterator[Block]:
    for notes_part in package.related(part, "notesSlide"):
        note_drawn_links(package, notes_part, notes := package.xml(notes_part))
        shapes = (shape for shape in descendants(notes, "sp") if role_of(shape) not in {*IGNORED_ROLES, "ftr"})
        if text := "\n".join(line for shape in shapes for line in listed_lines(child(shape, "txBody"))):
            yield from paragraph(f"Notes: {text}")
    for comments in map(package.xml, package.related(part, "comments")):
        for comment in comments.iter("{*}cm", "{*}reply"):
            if text := comment.findtext("{*}text") or plain_text(child(comment, "txBody")):
                yield from paragraph(f"Comment: {text}")


@dataclass(frozen=True, slots=True)
class Slide:
    """One slide. `footers` has the footers of earlier slides, so that each is read once."""

    package: Package
    part: str
    root: Element
    inheritance: Inheritance
    size: tuple[int, int]
    pictures: list[Picture]
    footers: set[str]

    def blocks(self) -> list[Block]:
        blocks = self._group(child(self.root, "cSld", "spTree"), 0)
        if blocks and all(block.kind is not BlockKind.HEADING for block in blocks) and _is_title(blocks[0], self.root):
            blocks[0] = _heading(blocks[0].text)
        return sorted(blocks, key=lambda block: block.kind is not BlockKind.HEADING)

    def is_scan(self) -> bool:
        """Tell whether the slide is only a picture: it has no typed text, or a line of it over a full-page picture."""
        if not self.pictures or next(descendants(self.root, "graphicFrame"), None) is not None:
            return False
        typed = len(self._typed())
        if not typed:
            return sum(shared_area(picture.frame, WHOLE) for picture in self.pictures) > LOGO_SHARE
        # Behind typed text, a background is decoration.
        covered = sum(shared_area(picture.frame, WHOLE) for picture in self._figures())
        return typed <= CAPTION_CHARACTERS and covered > FULL_PAGE_SHARE

    def has_figures(self) -> bool:
        """Tell whether the slide has large pictures beside a little typed text."""
        covered = sum(shared_area(picture.frame, WHOLE) for picture in self._figures())
        return covered >= FIGURE_SHARE and len("".join(self._typed().split())) <= FIGURE_TEXT_CHARACTERS

    def figure_text(self, number: int) -> Iterator[Block]:
        """Read the pictures beside the typed text by OCR."""
        from knowledge_pipeline.parsing.pdf.document import assemble
        from knowledge_pipeline.parsing.pdf.ocr import OCR_LONG_SIDE, read_figures

        figures = self._figures()
        frame = Frame(WHOLE).shown(union(picture.frame for picture in figures))
        parts = read_figures(draw(self.package, self.part, figures, self.size, OCR_LONG_SIDE), frame=frame)
        for block in assemble([PageLayout(parts)]).blocks():
            yield replace(block, boxes=tuple(replace(box, page=number) for box in block.boxes))

    def picture_text(self, number: int) -> Iterator[Block]:
        """Read each picture that is larger than an icon by itself. Its words get the box of the whole picture."""
        for picture in self._figures():
            if shared_area(picture.frame, WHOLE) >= ICON_SHARE:
                x0, y0, x1, y1 = (round(min(max(side, 0), 1), 4) for side in picture.frame)
                blocks = fill_blocks(self.package, self.part, picture.fill)
                yield from (replace(block, boxes=(Box(number, (x0, y0, x1, y1)),)) for block in blocks)

    def _figures(self) -> list[Picture]:
        return [picture for picture in self.pictures if not picture.is_background]

    def _typed(self) -> str:
        shapes = (shape for shape in descendants(self.root, "sp") if role_of(shape) not in {*IGNORED_ROLES, "ftr"})
        return "".join(plain_text(child(shape, "txBody")) for shape in shapes)

    def drawn(self, long_side: int) -> "Image":
        return draw(self.package, self.part, self.pictures, self.size, long_side)

    def recognized(self, number: int, typed: Sequence[Block]) -> Iterator[Block]:
        """Read the slide's pictures by OCR. A heading in them stays below a typed title."""
        from knowledge_pipeline.parsing.pdf.document import assemble
        from knowledge_pipeline.parsing.pdf.ocr import OCR_LONG_SIDE, read_picture

        below = any(block.kind is BlockKind.HEADING for block in typed)
        for block in assemble([read_picture(self.drawn(OCR_LONG_SIDE))]).blocks():
            boxes = tuple(replace(box, page=number) for box in block.boxes)
            yield replace(block, boxes=boxes, level=block.level and block.level + below)

    def _group(self, group: Element | None, depth: int) -> list[Block]:
        """Read a group as a whole, ordering its members in its own coordinates."""
        self.package.check_depth(depth)
        shapes = []
        for item in contents(group):
            if name_of(item) in SHAPES and not self.package.leaves_out("hidden shape", is_hidden(item)):
                blocks = self._group(item, depth + 1) if name_of(item) == "grpSp" else self._shape(item)
                if blocks or name_of(item) == "sp":
                    font = CARD if name_of(item) == "grpSp" and len(blocks) > 1 else _font(item)
                    shapes.append(Shape(rect_of(self.inheritance.transform(item)), blocks, font))
        return [block for shape in in_reading_order(group_by_panel(shapes)) for block in shape.blocks]

    def _shape(self, shape: Element) -> list[Block]:
        role, body = role_of(shape), child(shape, "txBody")
        if role in IGNORED_ROLES:
            return []
        if role == "title" and (title := plain_text(body)):
            return [_heading(title)]
        text = "\n".join(listed_lines(body, self.inheritance.list_styles(shape)))
        if role == "ftr":
            if text in self.footers:
                return []
            self.footers.add(text)
        graphics = contents(child(shape, "graphic", "graphicData"))
        blocks = paragraph(text) + [block for graphic in graphics for block in self._graphic(graphic)]
        return blocks or description_blocks(child(shape, "*", "cNvPr"))

    def _graphic(self, graphic: Element) -> list[Block]:
        if name_of(graphic) == "oleObj":
            return object_blocks(self.package, self.part, graphic)
        if name_of(graphic) != "tbl":
            return graphic_blocks(self.package, self.part, graphic)
        rows = enumerate(children(graphic, "tr"))
        cells = [[_cell(cell, at, column) for column, cell in enumerate(children(row, "tc"))] for at, row in rows]
        return table_blocks(self.package, cells)


def _heading(text: str) -> Block:
    return Block(BlockKind.HEADING, " ".join(text.split()), level=1)


def _font(shape: Element) -> tuple[int, bool]:
    runs = shape.iter("{*}rPr", "{*}defRPr")
    return max(((integer(run.get("sz")), is_set(run, "b")) for run in runs), default=(0, False))


def _is_title(first: Block, slide: Element) -> bool:
    """Tell whether the first text is short and the largest, and so the title of a slide that has no other."""
    if not 0 < len(first.text) <= LONGEST_TITLE:
        return False
    own, others = 0, DEFAULT_FONT_SIZE
    for body in descendants(slide, "txBody"):
        size, _ = _font(body)
        if (text := plain_text(body)) == first.text:
            own = max(own, size)
        elif text:
            others = max(others, size)
    return own > others


def _cell(cell: Element, row: int, column: int) -> GridCell:
    """Read a table cell. One that a merged cell covers may still hold text, which the slide does not show."""
    covered = is_set(cell, "hMerge") or is_set(cell, "vMerge")
    lines = [] if covered else list(listed_lines(child(cell, "txBody")))
    # One item is no list, and its bullet could be taken for a minus sign.
    text = plain_text(child(cell, "txBody")) if len(lines) == 1 and lines[0].lstrip()[0] == "-" else "\n".join(lines)
    down, across = (min(max(integer(cell.get(span)), 1), MAX_SPAN) for span in ("rowSpan", "gridSpan"))
    return GridCell(text, range(row, row + down), range(column, column + across))
