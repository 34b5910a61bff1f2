"""Finds the mark and the text of each footnote, endnote and comment."""

from collections import Counter

from knowledge_pipeline.parsing.numerals import numeral
from knowledge_pipeline.parsing.office.ooxml.elements import Element, attribute, children, name_of
from knowledge_pipeline.parsing.office.ooxml.package import Package

NUMERALS_BY_KIND = {"footnote": "decimal", "endnote": "lowerRoman"}

Key = tuple[str, str | None]


class References:
    def __init__(self, package: Package) -> None:
        self._notes: dict[Key, tuple[str, Element]] = {}
        self._marks: dict[Key, str] = {}
        self._counts: Counter[str] = Counter()
        for kind in ("footnote", "endnote", "comment"):
            for part in package.related(package.main, kind + "s"):
                with package.optional(f"the part with the {kind}s"):
                    notes = children(package.xml(part), kind)
                    self._notes |= {(kind, attribute(note, "id")): (part, note) for note in notes}

    def mark(self, reference: Element) -> str:
        key = kind, _ = _key(reference)
        if key not in self._marks:
            self._counts[kind] += 1
            self._marks[key] = f"[{numeral(self._counts[kind], NUMERALS_BY_KIND[kind])}]"
        return self._marks[key]

    def take(self, reference: Element) -> tuple[str, str, Element] | None:
        """Return a note's label, part and element, but only the first time that it is referred to."""
        key = _key(reference)
        if key not in self._notes:
            return None
        return self._marks.get(key, "Comment:"), *self._notes.pop(key)


def _key(reference: Element) -> Key:
    return name_of(reference).removesuffix("Reference"), attribute(reference, "id")
