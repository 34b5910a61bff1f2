"""Converts a story to blocks. That is Word's term for a flow of text: the body, a cell, a note or a header."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from knowledge_pipeline.document import Block, BlockKind
from knowledge_pipeline.parsing.grids import MAX_SPAN, GridCell, flat_text
from knowledge_pipeline.parsing.links import Anchors
from knowledge_pipeline.parsing.marks import join_runs
from knowledge_pipeline.parsing.office.docx.numbering import Numbering
from knowledge_pipeline.parsing.office.docx.references import References
from knowledge_pipeline.parsing.office.docx.runs import RunReader, is_prompt, without_page_numbers
from knowledge_pipeline.parsing.office.docx.styles import Style, Styles, paragraph_style
from knowledge_pipeline.parsing.office.ooxml.elements import (
    Element,
    attribute,
    child,
    contents,
    integer,
    name_of,
    switch,
    value,
)
from knowledge_pipeline.parsing.office.ooxml.graphics import description_blocks, graphic_blocks
from knowledge_pipeline.parsing.office.ooxml.objects import linked_part, object_blocks, picture_blocks
from knowledge_pipeline.parsing.office.ooxml.package import Package
from knowledge_pipeline.parsing.office.ooxml.tables import paragraph, table_blocks

WRAPPERS = frozenset({"sdt", "sdtContent", "customXml", "ins", "moveTo"})
LONGEST_HEADING = 300  # beyond this it is a clause that was given a heading's style for its number


@dataclass(frozen=True, slots=True)
class Source:
    """What all the stories of a document share."""

    package: Package
    styles: Styles
    numbering: Numbering
    references: References
    links: Anchors = field(default_factory=Anchors)


@dataclass(slots=True)
class CarriedText:
    """Text that joins the next paragraph, because a tracked change deleted its paragraph mark."""

    pieces: list[str] = field(default_factory=list)
    asides: list[Block] = field(default_factory=list)


class Story:
    """One flow of text. `part` is the XML part that holds it, and `paged` means a header or footer."""

    def __init__(self, source: Source, part: str, depth: int = 0, paged: bool = False) -> None:
        source.package.check_depth(depth)
        self._source = source
        self._part = part
        self._depth = depth
        self._paged = paged
        self._runs = RunReader(source.package, part, source.styles, source.references.mark, paged)
        self._blocks: list[Block] = []
        self._carried = CarriedText()
        self.bold_lines: dict[int, int] = {}  # the type size of each wholly bold paragraph, by its place
        # Footnotes and comments that stand in a cell follow its table.
        self._notes: list[Block] = []

    def read(self, container: Element) -> list[Block]:
        for item in contents(container):
            self.add(item)
        return self.finish()

    def finish(self) -> list[Block]:
        return [*self._blocks, *paragraph("".join(self._carried.pieces)), *self._carried.asides]

    def add(self, item: Element) -> None:
        name = name_of(item)
        if name == "p":
            self._paragraph(item)
        elif name == "tbl":
            self._table(item)
        elif name == "altChunk":
            with (package := self._source.package).optional("an inserted file"):
                target = package.target(self._part, attribute(item, "id"))
                self._blocks += package.embedded.file(target.replace(".xhtml", ".html"), package.read(target))
        elif name == "AlternateContent" or (name in WRAPPERS and not is_prompt(item)):
            for inner in contents(child(item, "*") if name == "AlternateContent" else item):
                self.add(inner)

    def _inner(self, part: str | None = None) -> "Story":
        return Story(self._source, part or self._part, self._depth + 1, self._paged)

    def _paragraph(self, item: Element) -> None:
        properties = child(item, "pPr")
        style_id = value(properties, "pStyle")
        style = paragraph_style(properties).over(self._source.styles[style_id])
        line = self._runs.line(item, style)
        carried = self._carried
        carried.pieces += line.pieces
        for anchor in line.anchors:
            carried.asides += self._anchored(anchor)
        if any(child(properties, "rPr", change) is not None for change in ("del", "moveFrom")):
            return
        label = self._source.numbering.label(style, style_id)
        # A drop capital is saved as a paragraph of its own.
        if attribute(child(properties, "framePr"), "dropCap") in ("drop", "margin"):
            return
        self._carried = CarriedText()
        text = without_page_numbers(join_runs(carried.pieces))
        if text.strip():
            self._source.links.read([label, *carried.pieces])
            if style.outline is None and line.styles and all(run.bold for run in line.styles):
                self.bold_lines[len(self._blocks)] = max(run.size or 0 for run in line.styles)
            self._blocks.append(_text_block(label, text, style))
        self._blocks += carried.asides

    def _anchored(self, anchor: Element) -> list[Block]:
        if not name_of(anchor).endswith("Reference"):
            return list(self._drawn(anchor))
        found = self._source.references.take(anchor)
        if found is None:
            return []
        label, part, note = found
        text = _flat(self._inner(part).read(note))
        blocks = paragraph(f"{label} {text}") if text else []
        self._notes += blocks
        return blocks

    def _picture(self, item: Element) -> list[Block]:
        package = self._source.package
        if self._paged:  # a letterhead or a watermark
            return []
        if name_of(item) == "pic":
            return picture_blocks(package, self._part, item)
        data = linked_part(package, self._part, attribute(item, "id"))
        return package.embedded.picture(data) if data else []

    def _drawn(self, drawing: Element) -> Iterator[Block]:
        package = self._source.package
        # An object's picture only shows what the object holds.
        if objects := [item for item in contents(drawing) if name_of(item) in ("OLEObject", "objectEmbed")]:
            yield from object_blocks(package, self._part, objects[0])
            return
        for item in contents(drawing):
            name = name_of(item)
            if name == "txbxContent":
                yield from self._inner().read(item)
            elif name in ("chart", "relIds"):
                yield from graphic_blocks(package, self._part, item)
            elif name == "docPr":
                yield from description_blocks(item)
            elif name == "textpath" and not self._paged:  # WordArt; in a header it is a watermark
                yield from paragraph(item.get("string", ""))
            elif name in ("pic", "imagedata"):
                yield from self._picture(item)
            else:
                yield from self._drawn(item)

    def _table(self, table: Element) -> None:
        rows: list[list[GridCell]] = []
        contents_of_cells: list[list[Block]] = []
        notes: list[Block] = []
        above: dict[int, tuple[int, int]] = {}  # by column, the row and place of the cell that a merge would extend
        for number, row in enumerate(item for item in _unwrapped(table, "tr") if child(item, "trPr", "del") is None):
            rows.append([])
            column = max(0, integer(value(row, "trPr", "gridBefore")))
            for cell in _unwrapped(row, "tc"):
                story = self._inner()
                blocks = [] if child(cell, "tcPr", "cellDel") is not None else story.read(cell)
                noted = set(map(id, story._notes))
                blocks = [block for block in blocks if id(block) not in noted]
                contents_of_cells.append(blocks)
                notes += story._notes
                columns = range(column, column + min(max(1, integer(value(cell, "tcPr", "gridSpan"))), MAX_SPAN))
                merge = child(cell, "tcPr", "vMerge")
                if merge is not None and attribute(merge, "val") != "restart" and column in above and not blocks:
                    top, place = above[column]
                    rows[top][place] = rows[top][place]._replace(rows=range(top, number + 1))
                else:
                    above[column], text = (number, len(rows[-1])), _flat(blocks)
                    is_header = bool(switch(row, "trPr", "tblHeader"))
                    rows[-1].append(GridCell(text, range(number, number + 1), columns, is_header))
                column = columns.stop
        # One cell is a frame around text, and cells that hold whole sections lay out a page.
        if len(contents_of_cells) <= 1 or any(map(_holds_section, contents_of_cells)):
            self._blocks += [block for blocks in contents_of_cells for block in blocks]
        else:
            self._blocks += table_blocks(self._source.package, rows)
        self._blocks += notes
        self._notes += notes


def _holds_section(blocks: list[Block]) -> bool:
    kinds = [block.kind for block in blocks]
    return BlockKind.HEADING in kinds and kinds[-1] is not BlockKind.HEADING


def _unwrapped(parent: Element, name: str) -> Iterator[Element]:
    """Yield rows or cells, including those inside content controls."""
    for item in contents(parent):
        if name_of(item) == name:
            yield item
        elif name_of(item) in WRAPPERS:
            yield from _unwrapped(item, name)


def _text_block(label: str, text: str, style: Style) -> Block:
    if style.code and not style.heading_level:
        return Block(BlockKind.CODE, text.rstrip())
    block = Block(BlockKind.PARAGRAPH, label + text.strip())
    if style.heading_level and len(text) <= LONGEST_HEADING:
        title = " ".join(block.text.split()).removeprefix("- ")
        return replace(block, kind=BlockKind.HEADING, text=title, level=style.heading_level)
    return block


def _flat(blocks: list[Block]) -> str:
    return "\n".join(flat_text(block, "; ").strip() for block in blocks)
