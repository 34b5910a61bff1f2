"""Reads one Word paragraph with every change accepted, and collects what is anchored in it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from knowledge_pipeline.parsing.links import as_link
from knowledge_pipeline.parsing.marks import strike_out
from knowledge_pipeline.parsing.numerals import to_superscript
from knowledge_pipeline.parsing.office.docx.styles import Style, Styles, run_style
from knowledge_pipeline.parsing.office.ooxml.elements import (
    Element,
    attribute,
    child,
    children,
    contents,
    integer,
    name_of,
    switch,
    value,
)
from knowledge_pipeline.parsing.office.ooxml.equations import equation_text
from knowledge_pipeline.parsing.office.ooxml.links import field_target, with_fragment
from knowledge_pipeline.parsing.office.ooxml.package import Package
from knowledge_pipeline.parsing.symbol_fonts import symbol_text

SKIPPED_TAGS = frozenset({"pPr", "del", "moveFrom", "sdtPr", "sdtEndPr", "rubyPr", "rt"})
SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
ANCHORS = frozenset({"drawing", "pict", "object", "commentReference"})
PAGE_FIELD = re.compile(r"\s*(PAGE|NUMPAGES|SECTIONPAGES)\b", re.IGNORECASE)
MIN_LIFT, USUAL_SIZE = 4, 22  # half points
PAGE_NUMBER = "\0"  # a placeholder for a page number; XML text never has this character
PAGE_PHRASE = re.compile(
    r"(?:\bpage|[第共]|\bof)?[\s/|(（–—-]{0,4}(?:\w{1,4}-)?\0(?:[ –—)）-]{0,3}[页頁][,，]?|[ –—)）-]{0,3})",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Line:
    pieces: list[str] = field(default_factory=list)
    anchors: list[Element] = field(default_factory=list)
    # The styles of its visible text.
    styles: set[Style] = field(default_factory=set)


@dataclass(slots=True)
class Field:
    """An open field. Its result is shown, and its instruction is not."""

    instruction: str = ""
    shown: bool = False


class RunReader:
    """Reads the paragraphs of one story in order, since a field may run across several.

    `mark` gives the sign for a reference to a footnote or endnote.
    """

    def __init__(
        self, package: Package, part: str, styles: Styles, mark: Callable[[Element], str], paged: bool
    ) -> None:
        self._package = package
        self._part = part
        self._styles = styles
        self._mark = mark
        self._paged = paged  # a header or footer, whose page numbers are not text
        self._fields: list[Field] = []

    def line(self, paragraph: Element, style: Style) -> Line:
        line = Line()
        self._collect(paragraph, style, line)
        # A field that never reaches its result must not hide the rest of the story.
        while self._fields and not self._fields[-1].shown:
            self._fields.pop()
        return line

    def _collect(self, parent: Element, style: Style, line: Line) -> None:
        for item in contents(parent):
            name = name_of(item)
            if name == "r":
                self._run(item, style, line)
            elif name in ("oMath", "oMathPara"):
                line.pieces.append(equation_text(item))
            elif name == "fldSimple" and self._is_page_field(attribute(item, "instr") or ""):
                line.pieces.append(PAGE_NUMBER)
            elif name not in SKIPPED_TAGS and len(item) and not is_prompt(item):
                start = len(line.pieces)
                self._collect(item, style, line)
                if url := self._target(item):
                    line.pieces[start:] = [as_link(piece, url) for piece in line.pieces[start:]]

    def _target(self, item: Element) -> str:
        if name_of(item) != "hyperlink":
            return field_target(attribute(item, "instr") or "")
        return with_fragment(self._package.address(self._part, attribute(item, "id")), attribute(item, "anchor"))

    def _run(self, run: Element, inherited: Style, line: Line) -> None:
        properties = child(run, "rPr")
        style = inherited
        if properties is not None:
            style = run_style(properties).over(self._styles[value(properties, "rStyle")].over(inherited))
        for item in contents(run):
            name = name_of(item)
            if name in ("fldChar", "instrText"):
                self._field(item, line)
            elif name == "rPr" or not all(begun.shown for begun in self._fields):
                continue
            elif style.hidden and not self._package.include_hidden and name != "commentReference":
                self._package.omissions["hidden text"] += name == "t"
            elif name == "t":
                text = symbol_text(style.font, item.text or "")
                text = to_superscript(text) if style.raised or _is_lifted(style, line) else text
                url = next(filter(None, (field_target(begun.instruction) for begun in self._fields)), "")
                line.pieces.append(as_link(strike_out(text) if style.struck else text, url))
                if text.strip():
                    line.styles.add(style)
            else:
                self._special(item, inherited, line)

    def _special(self, item: Element, style: Style, line: Line) -> None:
        name = name_of(item)
        if name in SIGNS:
            line.pieces.append(SIGNS[name])
        elif name == "sym":
            code = attribute(item, "char") or ""
            if re.fullmatch("[0-9A-Fa-f]{2,4}", code):
                line.pieces.append(symbol_text(attribute(item, "font"), chr(int(code, 16))))
        elif name == "ruby":
            self._collect(item, style, line)
        elif name in ("footnoteReference", "endnoteReference"):
            line.pieces.append(self._mark(item))
            line.anchors.append(item)
        elif name in ANCHORS:
            line.anchors.append(item)

    def _field(self, item: Element, line: Line) -> None:
        step = attribute(item, "fldCharType")
        if step == "begin":
            self._fields.append(Field())
            del self._fields[: -self._package.limits.max_depth]
            line.pieces.append(_form_value(child(item, "ffData")))
        elif not self._fields:
            return
        elif step is None:
            self._fields[-1].instruction += item.text or ""
        else:
            is_page = self._is_page_field(self._fields[-1].instruction)
            self._fields[-1].shown = not is_page
            if step == "end":
                self._fields.pop()
                line.pieces.append(PAGE_NUMBER if is_page else "")

    def _is_page_field(self, instruction: str) -> bool:
        return self._paged and PAGE_FIELD.match(instruction) is not None


def _is_lifted(style: Style, line: Line) -> bool:
    """Tell whether a run is smaller type above the line, which is how PDF converters write a superscript."""
    if (style.lift or 0) < MIN_LIFT:
        return False
    return any((each.size or USUAL_SIZE) > (style.size or USUAL_SIZE) for each in line.styles)


def without_page_numbers(text: str) -> str:
    """Remove "Page 2 of 9" and the like from a header's text."""
    return PAGE_PHRASE.sub(" ", text) if PAGE_NUMBER in text else text


def is_prompt(element: Element) -> bool:
    """Tell whether it is an unfilled content control, showing "Click here to enter text"."""
    return bool(switch(element, "sdtPr", "showingPlcHdr"))


def _form_value(form: Element | None) -> str:
    """Return the value of an old-style check box or drop-down list, which is kept in the field's data."""
    if (box := child(form, "checkBox")) is not None:
        checked = switch(box, "checked")
        return "☒" if (switch(box, "default") if checked is None else checked) else "☐"
    choices = child(form, "ddList")
    entries = dict(enumerate(attribute(entry, "val") for entry in children(choices, "listEntry")))
    return entries.get(integer(value(choices, "result") or value(choices, "default"))) or ""
