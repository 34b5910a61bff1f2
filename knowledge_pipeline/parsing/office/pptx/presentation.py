"""A presentation as a page per slide: its title, its shapes in reading order, then its notes and comments."""

from collections.abc import Iterator
from dataclasses import dataclass

from knowledge_pipeline.document import Block, BlockKind, Page, Rect
from knowledge_pipeline.parsing.errors import check_limit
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
from knowledge_pipeline.parsing.office.ooxml.graphics import description_blocks, graphic_blocks
from knowledge_pipeline.parsing.office.ooxml.package import Package
from knowledge_pipeline.parsing.office.ooxml.tables import paragraph, table_blocks
from knowledge_pipeline.parsing.office.pptx.placeholders import Inheritance, Templates, role_of
from knowledge_pipeline.parsing.office.pptx.reading_order import Shape, in_reading_order

SHAPES = frozenset({"sp", "grpSp", "graphicFrame", "pic", "cxnSp"})
FURNITURE = frozenset({"sldNum", "dt", "hdr", "sldImg"})
LONGEST_TITLE = 120  # two lines across a slide
DEFAULT_FONT_SIZE = 1_800  # in hundredths of a point


def read_presentation(package: Package) -> tuple[Page, ...]:
    slides = list(children(child(package.xml(package.main), "sldIdLst"), "sldId"))
    check_limit(package.limits, "max_pages", len(slides), "slides")
    templates = Templates(package)
    footers: set[str] = set()
    pages = []
    for number, entry in enumerate(slides, 1):
        blocks: list[Block] = []
        with package.optional(f"slide {number}"):
            part = package.target(package.main, attribute(entry, "id"))
            blocks += Slide(package, part, templates.of_slide(part), footers).blocks()
            with package.optional(f"the part with the notes or comments of slide {number}"):
                blocks += _remarks(package, part)
        pages.append(Page(number, tuple(blocks)))
    return tuple(pages)


def _remarks(package: Package, part: str) -> Iterator[Block]:
    for notes in map(package.xml, package.related(part, "notesSlide")):
        shapes = (shape for shape in descendants(notes, "sp") if role_of(shape) not in {*FURNITURE, "ftr"})
        if text := "\n".join(line for shape in shapes for line in listed_lines(child(shape, "txBody"))):
            yield from paragraph(f"Notes: {text}")
    for comments in map(package.xml, package.related(part, "comments")):
        for comment in comments.iter("{*}cm", "{*}reply"):
            if text := comment.findtext("{*}text") or plain_text(child(comment, "txBody")):
                yield from paragraph(f"Comment: {text}")


@dataclass(frozen=True, slots=True)
class Slide:
    """`footers` holds those met on earlier slides, so that each is read once."""

    package: Package
    part: str
    inheritance: Inheritance
    footers: set[str]

    def blocks(self) -> list[Block]:
        root = self.package.xml(self.part)
        self.package.remarks["hidden slide"] += root.get("show") in OFF
        blocks = self._group(child(root, "cSld", "spTree"), 0)
        if blocks and all(block.kind is not BlockKind.HEADING for block in blocks) and _is_title(blocks[0], root):
            blocks[0] = _heading(blocks[0].text)
        return sorted(blocks, key=lambda block: block.kind is not BlockKind.HEADING)

    def _group(self, group: Element | None, depth: int) -> list[Block]:
        """A group is read as a whole, so its members are ordered in its own coordinates."""
        self.package.check_depth(depth)
        shapes = []
        for item in contents(group):
            if name_of(item) in SHAPES:
                blocks = self._group(item, depth + 1) if name_of(item) == "grpSp" else self._shape(item)
                shapes += [Shape(self._frame(item), blocks)] if blocks else []
        return [block for shape in in_reading_order(shapes) for block in shape.blocks]

    def _frame(self, shape: Element) -> Rect:
        for owner in (shape, *self.inheritance.ancestors(shape)):
            for path in (("spPr", "xfrm"), ("grpSpPr", "xfrm"), ("xfrm",)):
                if (transform := child(owner, *path)) is not None:
                    x, y = (integer(attribute(child(transform, "off"), axis)) for axis in ("x", "y"))
                    width, height = (integer(attribute(child(transform, "ext"), axis)) for axis in ("cx", "cy"))
                    return x, y, x + width, y + height
        return 0, 0, 0, 0

    def _shape(self, shape: Element) -> list[Block]:
        role, body = role_of(shape), child(shape, "txBody")
        if role in FURNITURE:
            return []
        if role == "title" and (title := plain_text(body)):
            return [_heading(title)]
        text = "\n".join(listed_lines(body, self.inheritance.list_styles(shape)))
        if role == "ftr":
            if text in self.footers:
                return []
            self.footers.add(text)
        self.package.remarks["picture"] += name_of(shape) == "pic"
        graphics = contents(child(shape, "graphic", "graphicData"))
        blocks = paragraph(text) + [block for graphic in graphics for block in self._graphic(graphic)]
        return blocks or description_blocks(child(shape, "*", "cNvPr"))

    def _graphic(self, graphic: Element) -> list[Block]:
        if name_of(graphic) != "tbl":
            self.package.remarks["object"] += name_of(graphic) == "oleObj"
            return graphic_blocks(self.package, self.part, graphic)
        rows = [dict(enumerate(map(_cell_text, children(row, "tc")))) for row in children(graphic, "tr")]
        titled = bool(rows) and integer(attribute(child(graphic, "tr", "tc"), "gridSpan")) == len(rows[0])
        return table_blocks(self.package, rows, titled)


def _heading(text: str) -> Block:
    return Block(BlockKind.HEADING, " ".join(text.split()), level=1)


def _is_title(first: Block, slide: Element) -> bool:
    """On a slide with no title placeholder, the first text is the title if it is short and the largest."""
    if not 0 < len(first.text) <= LONGEST_TITLE:
        return False
    own, others = 0, DEFAULT_FONT_SIZE
    for body in descendants(slide, "txBody"):
        size = max((integer(run.get("sz")) for run in body.iter("{*}rPr", "{*}defRPr")), default=0)
        if (text := plain_text(body)) == first.text:
            own = max(own, size)
        elif text:
            others = max(others, size)
    return own > others


def _cell_text(cell: Element) -> str:
    """A cell that a merged one covers may keep text that the slide does not show."""
    covered = is_set(cell, "hMerge") or is_set(cell, "vMerge")
    return "" if covered else "\n".join(listed_lines(child(cell, "txBody")))
