"""Resolves a Word style's outline level, numbering, code and emphasis along `basedOn`."""

import re
from typing import NamedTuple

from knowledge_pipeline.parsing.office.ooxml.elements import Element, attribute, child, children, integer, switch, value

# For writers that name a style and leave out its outline level.
HEADING_NAME = re.compile(r"(?:heading|标题|標題) ?([1-9])|title|标题", re.IGNORECASE)
CODE_NAME = re.compile(r"\bcode|preformatted|verbatim|代码|预设格式", re.IGNORECASE)
BODY_OUTLINE_LEVEL = 9


class Style(NamedTuple):
    """The properties of a paragraph or a run. None means inherited, and `outline` counts from 0."""

    outline: int | None = None
    list_id: str | None = None
    list_level: int | None = None
    code: bool | None = None
    hidden: bool | None = None
    raised: bool | None = None
    lift: int | None = None  # above the line, in half points
    bold: bool | None = None
    size: int | None = None
    struck: bool | None = None
    font: str | None = None

    def over(self, base: "Style") -> "Style":
        return Style._make(inherited if own is None else own for own, inherited in zip(self, base, strict=True))

    @property
    def heading_level(self) -> int:
        return self.outline + 1 if self.outline is not None and 0 <= self.outline < BODY_OUTLINE_LEVEL else 0


NO_STYLE = Style()


def paragraph_style(properties: Element | None) -> Style:
    """Return the style that a `pPr` element itself states."""
    outline, level = value(properties, "outlineLvl"), value(properties, "numPr", "ilvl")
    return Style(
        outline=None if outline is None else integer(outline, BODY_OUTLINE_LEVEL),
        list_id=value(properties, "numPr", "numId"),
        list_level=None if level is None else integer(level),
    )


def run_style(properties: Element | None) -> Style:
    """Return the style that an `rPr` element itself states."""
    position = value(properties, "vertAlign")
    return Style(
        hidden=switch(properties, "vanish"),
        raised=None if position is None else position == "superscript",
        lift=integer(value(properties, "position")) or None,
        bold=switch(properties, "b"),
        size=integer(value(properties, "sz")) or None,
        struck=switch(properties, "dstrike") or switch(properties, "strike"),
        font=attribute(child(properties, "rFonts"), "ascii"),
    )


class Styles:
    def __init__(self, root: Element | None) -> None:
        self._definitions = {attribute(item, "styleId"): item for item in children(root, "style")}
        self._resolved: dict[str | None, Style] = {None: NO_STYLE}

    def __getitem__(self, style_id: str | None) -> Style:
        lineage: dict[str | None, Element | None] = {}
        while style_id not in self._resolved and style_id not in lineage:
            lineage[style_id] = self._definitions.get(style_id)
            style_id = value(lineage[style_id], "basedOn")
        style = self._resolved.get(style_id, NO_STYLE)
        for heir, definition in reversed(lineage.items()):
            stated = paragraph_style(child(definition, "pPr")).over(run_style(child(definition, "rPr")))
            style = self._resolved[heir] = stated.over(_named(value(definition, "name") or heir or "")).over(style)
        return style


def _named(name: str) -> Style:
    if heading := HEADING_NAME.fullmatch(name):
        return Style(outline=integer(heading[1], 1) - 1)
    return Style(code=True) if CODE_NAME.search(name) else NO_STYLE
