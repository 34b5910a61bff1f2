"""Counts Word's automatic numbers as Word does, since a file does not save them."""

import re
from dataclasses import dataclass

from knowledge_pipeline.parsing.numerals import numeral
from knowledge_pipeline.parsing.office.docx.styles import Style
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

PLACEHOLDER = re.compile(r"%([1-9])")
LEVELS = 9
LONGEST_PATTERN = 255  # Word's own limit


@dataclass(frozen=True, slots=True)
class Level:
    """One level of a list. An item at level `restart_after` or above, counted from 1, restarts its numbers."""

    numerals: str = "decimal"
    pattern: str = ""
    start: int = 1
    restart_after: int = LEVELS
    legal: bool = False
    style_id: str | None = None


@dataclass(frozen=True, slots=True)
class NumberedList:
    """A list. Those with the same abstract definition share `counts`, so numbers continue after an interruption."""

    levels: dict[int, Level]
    counts: dict[int, int]
    # Levels that begin again at their first use in this list.
    restarts: dict[int, int]


class Numbering:
    def __init__(self, root: Element | None) -> None:
        abstracts = {attribute(item, "abstractNumId"): item for item in children(root, "abstractNum")}
        by_style = {value(item, "styleLink"): key for key, item in abstracts.items()}
        shared: dict[str | None, tuple[dict[int, Level], dict[int, int]]] = {
            key: (_levels(item), {}) for key, item in abstracts.items()
        }
        self._lists: dict[str | None, NumberedList] = {}
        for item in children(root, "num"):
            key = value(item, "abstractNumId")
            if link := value(abstracts.get(key), "numStyleLink"):
                key = by_style.get(link, key)
            levels, counts = shared.get(key, ({}, {}))
            restarts = {}
            for override in children(item, "lvlOverride"):
                levels = levels | _levels(override)
                if (start := value(override, "startOverride")) is not None:
                    restarts[integer(attribute(override, "ilvl"))] = integer(start)
            self._lists[attribute(item, "numId")] = NumberedList(levels, counts, restarts)

    def label(self, style: Style, style_id: str | None) -> str:
        """Advance the paragraph's list, and return its indent with its number or bullet."""
        numbered = self._lists.get(style.list_id) if style.list_id else None
        if numbered is None:
            return ""
        depth = style.list_level
        if depth is None:
            depth = next((at for at, level in numbered.levels.items() if style_id and level.style_id == style_id), 0)
        if depth not in numbered.levels:
            return ""
        _advance(numbered, depth)
        label = _label(numbered, numbered.levels[depth]).strip()
        return f"{'  ' * depth}{label} " if label else ""


def _levels(definition: Element) -> dict[int, Level]:
    levels = {integer(attribute(item, "ilvl")): item for item in children(definition, "lvl")}
    return {depth: _level(item) for depth, item in levels.items() if 0 <= depth < LEVELS}


def _level(item: Element) -> Level:
    numerals = next((attribute(part, "val") for part in contents(item) if name_of(part) == "numFmt"), None)
    return Level(
        numerals=numerals or "decimal",
        pattern=(value(item, "lvlText") or "")[:LONGEST_PATTERN],
        start=integer(value(item, "start"), 0 if child(item, "start") is None else 1),
        restart_after=integer(value(item, "lvlRestart"), LEVELS),
        legal=bool(switch(item, "isLgl")),
        style_id=value(item, "pStyle"),
    )


def _advance(numbered: NumberedList, depth: int) -> None:
    counts = numbered.counts
    for other, level in numbered.levels.items():
        if other < depth:
            counts.setdefault(other, numbered.restarts.pop(other, level.start))
        elif other > depth and depth < level.restart_after:
            counts.pop(other, None)
    following = counts[depth] + 1 if depth in counts else numbered.levels[depth].start
    counts[depth] = numbered.restarts.pop(depth, following)


def _label(numbered: NumberedList, level: Level) -> str:
    def number(placeholder: re.Match[str]) -> str:
        depth = int(placeholder[1]) - 1
        named = numbered.levels.get(depth, Level())
        return numeral(numbered.counts.get(depth, named.start), "decimal" if level.legal else named.numerals)

    return "-" if level.numerals == "bullet" else PLACEHOLDER.sub(number, level.pattern)
