"""Turns the tags and text of an HTML page into blocks, in one walk over its tree."""

import re
from collections.abc import Callable, Iterator, Sequence
from xml.etree.ElementTree import Element

from knowledge_pipeline.document import Block, BlockKind
from knowledge_pipeline.parsing.errors import CellCount, check_limit
from knowledge_pipeline.parsing.html import elements
from knowledge_pipeline.parsing.html.elements import Attributes, Navigation, whole_number
from knowledge_pipeline.parsing.html.flow import LINE_BREAK, Flow, Numbering, list_style
from knowledge_pipeline.parsing.html.mathml import math_text
from knowledge_pipeline.parsing.html.rows import FlexBox, flex_columns
from knowledge_pipeline.parsing.html.tables import Cell, OpenTable
from knowledge_pipeline.parsing.html.tree import walk
from knowledge_pipeline.parsing.links import as_link
from knowledge_pipeline.parsing.marks import strike_out
from knowledge_pipeline.parsing.numerals import to_superscript
from knowledge_pipeline.parsing.symbol_fonts import symbol_text
from knowledge_pipeline.settings import Limits

MAX_HEADING_LENGTH = 300  # beyond it, a heading tag was left open or used for its type
MENU_LINK_SHARE = 0.6  # of its characters
MENU_MIN_LINKS = 3
MENU_MAX_PROSE = 300  # a `nav` with more plain text than this was left unclosed
MAX_MENU_DEPTH = 8  # deeper menus are judged as part of the outer one, which keeps the time linear
EXPONENT = re.compile(r"[-−+]?\d(?!\d*[,;–)])")  # `1,2` and `1)` are marks of footnotes
TABLE_PARTS = ("table", "thead", "tbody", "tfoot", "tr")

Scope = Iterator[None]  # runs up to its `yield` when an element opens, and on from there when it closes
Quote = Callable[[Sequence[Block]], list[Block]]  # marks the blocks of a `blockquote`
Pictures = Callable[[str], Sequence[Block]]  # returns the words in the picture that an `img` has as its `src`


class HtmlReader:
    def __init__(
        self, limits: Limits, pictures: Pictures | None, quote: Quote | None, *, keep_hidden: bool, keep_menus: bool
    ) -> None:
        self.limits, self.keep_hidden, self.keep_menus = limits, keep_hidden, keep_menus
        self.flow = Flow()
        self.pictures, self.quote = pictures, quote
        self.rows: list[FlexBox] = []
        self.fonts: list[str] = []
        self.target = ""  # the address of the open link
        self.formulas: list[list[str]] = []  # for each open MathML element, the text of its children
        self.title = ""
        self.meta: dict[str, str] = {}
        self.open: list[list[Scope]] = []
        self.tables: list[OpenTable] = []
        self.within = dict.fromkeys(
            ("decoration", "hidden", "code", "bold", "link", "svg", "menu", "struck", "raised"), 0
        )
        self.cells = CellCount(limits)
        self.links = self.mains = 0
        self.characters = self.linked = self.hidden = self.in_menus = 0

    def read(self, root: Element) -> None:
        for element, opens in walk(root):
            if opens:
                self.start(element.tag, element.attrib)
            else:
                for scope in reversed(self.open.pop()):
                    next(scope, None)
            if text := element.text if opens else element.tail:
                self.data(text)
        self.flow.end_paragraph()

    def start(self, tag: str, attributes: Attributes) -> None:
        if tag == "meta":
            name = attributes.get("name") or attributes.get("property") or attributes.get("itemprop") or ""
            self.meta.setdefault(name.lower(), attributes.get("content", ""))
        elif tag == "base" or (tag == "link" and attributes.get("rel", "").lower() == "canonical"):
            self.meta.setdefault(f"<{tag}>", attributes.get("href", ""))
        scopes = list(self._scopes(tag, attributes))
        for scope in scopes:
            next(scope)
        self.open.append(scopes)

    def data(self, text: str) -> None:
        if self.within["decoration"]:
            return
        length = len(text.strip())
        if self.within["hidden"]:
            self.hidden += length
            return
        if self.formulas:
            self.formulas[-1] += [text.strip()] * bool(length)
            return
        if not (length or self.flow.pieces or self.within["code"]):  # the indentation between tags
            return
        self.flow.pieces.append(as_link(self._as_shown(text) if length else text, self.target))
        self.characters += length
        self.linked += length if self.within["link"] else 0
        self.flow.has_plain_text |= length > 0 and not self.within["bold"]

    def _as_shown(self, text: str) -> str:
        """Apply formatting that changes the meaning, so that 10³ does not read as 103, nor a struck price as valid."""
        if self.fonts:
            text = symbol_text(self.fonts[-1], text)
        if self.within["raised"]:
            follows_digit = self.flow.pieces and self.flow.pieces[-1][-1:].isdecimal()
            text = "^" + text if follows_digit and EXPONENT.match(text) else to_superscript(text)
        return text.replace(text.strip(), strike_out(text.strip()), 1) if self.within["struck"] else text

    def _scopes(self, tag: str, attributes: Attributes) -> Iterator[Scope]:
        if elements.is_decoration(tag, attributes) or (tag == "title" and self.within["svg"]):
            yield self._inside("decoration")
        elif self.within["decoration"] or self.within["hidden"]:
            return
        elif not self.keep_hidden and elements.is_hidden(tag, attributes):
            yield self._inside("hidden")
        elif self.within["code"]:
            yield self._line_of_code(tag)
        elif self.formulas or (tag.rpartition(":")[2] == "math" and not attributes.get("alttext")):
            yield self._formula(tag)
        else:
            style = elements.style_of(attributes)
            yield from self._boxes(tag, attributes, style)
            if not self.keep_menus and (kind := elements.navigation(tag, attributes)):
                yield self._menu(kind, keeps_level=6 if tag == "header" else 1)
            states, font = elements.text_style(tag, attributes.get("style", ""), attributes.get("face", ""))
            yield from map(self._inside, states)
            if font:
                yield self._font(font)
            if tag in SCOPES:
                yield SCOPES[tag](self, tag, attributes)
            if style.get("display") == "contents" and self.rows:  # a row of a grid that has an element of its own
                yield self._row(0, is_title=False)
            elif (columns := flex_columns(style)) is not None and tag not in (*elements.LISTS, *TABLE_PARTS, "pre"):
                yield self._row(columns, is_title=tag in (*elements.HEADINGS, "a", "button", "summary"))

    def _boxes(self, tag: str, attributes: Attributes, style: Attributes) -> Iterator[Scope]:
        if self.rows and self.rows[-1].depth == len(self.open) and tag not in ("sup", "sub"):
            yield self._cell_of_row(self.rows[-1], style)
        elif tag in elements.BLOCKS or (style.get("display") in elements.BLOCK_DISPLAYS and tag not in elements.VOID):
            yield self._block()
        if tag == "blockquote" and self.quote:
            yield self._quotation(self.quote)

    def _font(self, name: str) -> Scope:
        self.fonts.append(name)
        yield
        self.fonts.pop()

    def _formula(self, tag: str) -> Scope:
        self.formulas.append([])
        yield
        text = math_text(tag, self.formulas.pop())
        if self.formulas:
            self.formulas[-1].append(text)
        else:
            self.data(" " * bool(self.flow.pieces and self.flow.pieces[-1][-1:].isdigit()) + text.strip())

    def _inside(self, state: str) -> Scope:
        self.within[state] += 1
        yield
        self.within[state] -= 1

    def _block(self) -> Scope:
        self.flow.end_paragraph()
        yield
        self.flow.end_paragraph()

    def _row(self, columns: int, is_title: bool) -> Scope:
        mark = len(self.flow.blocks)
        self.rows.append(FlexBox(len(self.open) + 1, columns))
        yield
        row, blocks = self.rows.pop(), self.flow.take_from(mark)
        self.flow.blocks += row.lines(blocks, is_title)

    def _cell_of_row(self, row: FlexBox, style: Attributes) -> Scope:
        self.flow.end_paragraph()
        mark = len(self.flow.blocks)
        yield
        self.flow.end_paragraph()
        row.add(style, len(self.flow.blocks) - mark)

    def _quotation(self, quote: Quote) -> Scope:
        mark = len(self.flow.blocks)
        yield
        blocks = self.flow.take_from(mark)
        self.flow.blocks += quote(blocks)

    def _line_of_code(self, tag: str) -> Scope:
        yield
        pieces = self.flow.pieces
        if tag in ("td", "th"):
            pieces.append("\t")
        elif tag == "br" or (tag in elements.BLOCKS and pieces and not pieces[-1].endswith("\n")):
            pieces.append("\n")

    def _menu(self, kind: Navigation, keeps_level: int) -> Scope:
        self.flow.end_paragraph()
        mark, characters, linked, links = len(self.flow.blocks), self.characters, self.linked, self.links
        mains, anchors = self.mains, self.flow.anchors
        noted, tail = len(anchors.found), anchors.tail
        yield from self._inside("menu")
        self.flow.end_paragraph()
        if self.mains > mains or self.within["menu"] > MAX_MENU_DEPTH:
            return
        length, in_links = self.characters - characters, self.linked - linked
        is_links = in_links >= MENU_LINK_SHARE * length and self.links - links >= MENU_MIN_LINKS
        if is_links or (kind is Navigation.DECLARED and length - in_links <= MENU_MAX_PROSE):
            # A page's title often stands among its menus.
            self.flow.blocks += [block for block in self.flow.take_from(mark) if 1 <= block.level <= keeps_level]
            self.characters, self.linked = characters, linked
            self.in_menus += length
            anchors.found[noted:], anchors.tail = [], tail

    def _main(self, _tag: str, _attributes: Attributes) -> Scope:
        self.mains += 1
        yield

    def _title(self, _tag: str, _attributes: Attributes) -> Scope:
        outer, self.flow = self.flow, Flow()
        yield
        self.title = self.title or " ".join("".join(self.flow.pieces).split())
        self.flow = outer

    def _heading(self, tag: str, _attributes: Attributes) -> Scope:
        mark = len(self.flow.blocks)
        self.flow.marker = self.flow.marker.lstrip("- ")  # a number is part of a title; a bullet is not
        yield
        self.flow.end_paragraph()
        while mark < len(self.flow.blocks) - 1 and self.flow.blocks[mark].ocr:  # a picture before the title
            mark += 1
        first = self.flow.blocks[mark] if len(self.flow.blocks) > mark else None
        if first and first.kind is BlockKind.PARAGRAPH and len(first.text) <= MAX_HEADING_LENGTH:
            self.flow.blocks[mark] = Block(BlockKind.HEADING, " ".join(first.text.split()), elements.HEADINGS[tag])

    def _code(self, _tag: str, _attributes: Attributes) -> Scope:
        yield from self._inside("code")
        self.flow.end_code()

    def _list(self, tag: str, attributes: Attributes) -> Scope:
        style = list_style(attributes) or ("decimal" if tag == "ol" else None)
        step = -1 if "reversed" in attributes else 1
        self.flow.lists.append(Numbering(style, whole_number(attributes, "start", 1), step))
        yield
        self.flow.lists.pop()

    def _item(self, _tag: str, attributes: Attributes) -> Scope:
        self.flow.begin_item(attributes)
        yield
        self.flow.end_paragraph()
        self.flow.marker = ""

    def _table(self, _tag: str, attributes: Attributes) -> Scope:
        self.tables.append(OpenTable(attributes.get("role") in ("presentation", "none")))
        check_limit(self.limits, "max_depth", len(self.tables), "tables inside one another")
        self.flow.marker = ""
        yield
        self.flow.end_paragraph()
        self.flow.blocks += self.tables.pop().blocks(self.cells.add)

    def _table_part(self, tag: str, attributes: Attributes) -> Scope:
        if not self.tables:
            return self._row(0, is_title=False) if tag == "tr" else self._set_apart(tag, attributes)
        table = self.tables[-1]
        return self._cell(table, tag, attributes) if tag in ("td", "th") else _rows(table, tag)

    def _cell(self, table: OpenTable, tag: str, attributes: Attributes) -> Scope:
        mark = len(self.flow.blocks)
        outer_lists, self.flow.lists = self.flow.lists, []
        yield
        spans = whole_number(attributes, "colspan", 1), whole_number(attributes, "rowspan", 1) or self.limits.max_cells
        table.add(Cell(self.flow.take_from(mark), tag == "th" or table.in_head, *spans))
        self.flow.lists = outer_lists

    def _link(self, _tag: str, attributes: Attributes) -> Scope:
        self.links += "href" in attributes
        self.target = attributes.get("href", "")
        yield from self._inside("link") if "href" in attributes else [None]
        self.target = ""

    def _drawing(self, _tag: str, _attributes: Attributes) -> Scope:
        return self._inside("svg")

    def _stand_in(self, tag: str, attributes: Attributes) -> Scope:
        text = elements.attribute_text(tag, attributes)
        self.data(text and f" {text} ")
        if tag == "img" and self.pictures and (words := self.pictures(attributes.get("src", ""))):
            self.flow.end_paragraph()
            self.flow.blocks += words
        yield from self._inside("decoration") if text and tag == "math" else [None]

    def _line_break(self, _tag: str, _attributes: Attributes) -> Scope:
        self.flow.pieces.append(LINE_BREAK)
        yield

    def _set_apart(self, _tag: str, _attributes: Attributes) -> Scope:
        self.flow.pieces.append(" ")
        yield
        self.flow.pieces.append(" ")


def _rows(table: OpenTable, tag: str) -> Scope:
    if tag == "tr":
        table.begin_row()
    else:
        table.in_head = tag == "thead"
    yield
    table.in_row = False
    table.in_head &= tag == "tr"


SCOPES = {
    tag: scope
    for tags, scope in (
        (("title",), HtmlReader._title),
        (("main", "article"), HtmlReader._main),
        (elements.HEADINGS, HtmlReader._heading),
        (elements.PREFORMATTED, HtmlReader._code),
        (elements.LISTS, HtmlReader._list),
        (("li",), HtmlReader._item),
        (("table",), HtmlReader._table),
        (("thead", "tbody", "tfoot", "tr", "td", "th"), HtmlReader._table_part),
        (("a",), HtmlReader._link),
        (("svg",), HtmlReader._drawing),
        (("img", "input", "math"), HtmlReader._stand_in),
        (("br",), HtmlReader._line_break),
        (elements.SPACED_INLINE, HtmlReader._set_apart),
    )
    for tag in tags
}
