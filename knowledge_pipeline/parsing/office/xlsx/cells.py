"""Reads a workbook's cells as it shows them, with shared strings, number formats and references such as `B7`."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from knowledge_pipeline.parsing.marks import join_runs, strike_out
from knowledge_pipeline.parsing.numerals import to_superscript
from knowledge_pipeline.parsing.office.ooxml.elements import Element, attribute, child, children, integer, switch, value
from knowledge_pipeline.parsing.office.ooxml.package import Package
from knowledge_pipeline.parsing.office.sheets.date_formats import DAY_ZERO
from knowledge_pipeline.parsing.office.sheets.number_formats import shown_number
from knowledge_pipeline.parsing.office.xlsx.cell_pictures import WPS_PICTURE, CellPictures
from knowledge_pipeline.parsing.symbol_fonts import symbol_text

# A file names these formats by number. Dates that depend on the reader's locale are written year first.
BUILT_IN_FORMATS = {
    **dict(enumerate(("General", "0", "0.00", "#,##0", "#,##0.00"))),
    **dict(enumerate(("0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??", "yyyy-mm-dd", "d-mmm-yy", "d-mmm"), 9)),
    **dict(enumerate(("mmm-yy", "h:mm AM/PM", "h:mm:ss AM/PM", "h:mm", "h:mm:ss", "yyyy-mm-dd h:mm"), 17)),
    **dict(enumerate(("mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0", "@"), 45)),
    **dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0;(#,##0)"),
    **dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00;(#,##0.00)"),
    **dict.fromkeys((27, 36, 50, 52, 57), "yyyy年m月"),
    **dict.fromkeys((28, 29, 51, 53, 54, 58), "m月d日"),
    **dict.fromkeys((34, 55), "上午/下午h时mm分"),
    **dict.fromkeys((35, 56), "上午/下午h时mm分ss秒"),
    30: "yyyy-mm-dd",
    31: "yyyy年m月d日",
    32: "h时mm分",
    33: "h时mm分ss秒",
}
ESCAPED_CHARACTER = re.compile("_x([0-9A-Fa-f]{4})_")
REFERENCE = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d{1,7})")
LAST_COLUMN_LETTERS = 3


@dataclass(frozen=True, slots=True)
class Font:
    name: str | None = None
    bold: bool = False
    struck: bool = False
    raised: bool = False

    @classmethod
    def of(cls, font: Element | None) -> "Font":
        name, is_raised = value(font, "name") or value(font, "rFont"), value(font, "vertAlign") == "superscript"
        return cls(name, bool(switch(font, "b")), bool(switch(font, "strike")), is_raised)

    def shown(self, text: str) -> str:
        text = symbol_text(self.name, text)
        text = to_superscript(text) if self.raised else text
        return strike_out(text) if self.struck else text


PLAIN_FONT = Font()
Runs = list[tuple[str, Font | None]]  # None stands for the cell's font


@dataclass(frozen=True, slots=True)
class CellStyle:
    code: str = "General"
    font: Font = PLAIN_FONT
    fill: int = 0


PLAIN = CellStyle()


class CellReader:
    def __init__(self, package: Package, from_1904: bool) -> None:
        self._package = package
        self._from_1904 = from_1904
        self._pictures = CellPictures(package)
        self._strings: list[str] = []
        self._rich: dict[int, Runs] = {}  # the strings whose runs have fonts of their own
        for part in package.related(package.main, "sharedStrings"):
            package.stream(part, "sst", self._add_string)
        self._styles: dict[str | None, CellStyle] = {}
        with package.optional("the part with the number formats"):
            self._styles = _styles(package.related_xml(package.main, "styles"))

    def _add_string(self, item: Element) -> None:
        if len(item) and item[0].tag.endswith("}r"):
            self._rich[len(self._strings)] = _runs(item)
        self._strings.append(rich_text(item))

    def style(self, cell: Element) -> CellStyle:
        return self._styles.get(cell.get("s"), PLAIN)

    def text(self, cell: Element) -> str:
        """Return a cell's text as its font shows it. A run with a font of its own keeps that."""
        if (rich := cell.get("vm")) and (text := self._pictures.of_rich_value(integer(rich))) is not None:
            return text
        text = self._typed(cell)
        # A program that does not know WPS's formula leaves an error or nothing in place of its result.
        formula = text if text[:1] == "=" or len(cell) == 1 else cell[0].text or ""
        return self._pictures.of_wps(picture[1]) if (picture := WPS_PICTURE.match(formula)) else text

    def _typed(self, cell: Element) -> str:
        font, last = self.style(cell).font, cell[-1]
        if last.tag.endswith("}is"):
            return rich_text(last, font)
        if self._rich and cell.get("t") == "s" and (rich := self._rich.get(integer(last.text, -1))) is not None:
            return _shown_runs(rich, font)
        shown = font.shown(text := self._value(cell))
        return text if shown == text else shown  # `text` may carry its exact number

    def _value(self, cell: Element) -> str:
        kind = cell.get("t")
        # The value is nearly always the last child, and a lookup by name would double the cost of a cell.
        last = cell[-1]
        saved = last if last.tag.endswith("}v") else child(cell, "v")
        if saved is None or not saved.text:
            is_empty_text = saved is not None and kind == "str"
            self._package.omissions["formula"] += not is_empty_text and child(cell, "f") is not None
            return ""
        match kind:
            case "s":
                return self._strings[abs(integer(saved.text, len(self._strings)))]
            case "b":
                return "TRUE" if saved.text in ("1", "true") else "FALSE"
            case "str" | "e":
                return _unescaped(saved.text).strip()
            case "d":
                return _shown_iso_date(saved.text, self.style(cell).code)
        return shown_number(saved.text, self.style(cell).code, self._from_1904)


def rich_text(item: Element | None, font: Font = PLAIN_FONT) -> str:
    """Return the text of a string, without its phonetic guide."""
    return _shown_runs(_runs(item), font)


def _runs(item: Element | None) -> Runs:
    runs: Runs = []
    for piece in () if item is None else item:
        if piece.tag.endswith("}t"):
            runs.append((piece.text or "", None))
        elif piece.tag.endswith("}r"):
            own = child(piece, "rPr")
            runs.append((piece.findtext("{*}t") or "", None if own is None else Font.of(own)))
    return runs


def _shown_runs(runs: Runs, font: Font) -> str:
    return join_runs([(own or font).shown(_unescaped(text)) for text, own in runs]).strip()


def _unescaped(text: str) -> str:
    return ESCAPED_CHARACTER.sub(lambda escape: chr(int(escape[1], 16)), text).replace("\r\n", "\n")


def _shown_iso_date(saved: str, code: str) -> str:
    """Format a date that strict OOXML has saved as text."""
    try:
        moment = datetime.fromisoformat(saved if "-" in saved[:5] else f"{DAY_ZERO}T{saved.lstrip('T')}")
    except ValueError:
        return saved
    days = (moment - datetime.combine(DAY_ZERO, datetime.min.time(), moment.tzinfo)) / timedelta(days=1)
    return saved if code == "General" or days < 0 else shown_number(repr(days), code)


def _styles(root: Element | None) -> dict[str | None, CellStyle]:
    codes = BUILT_IN_FORMATS | {
        integer(item.get("numFmtId")): item.get("formatCode", "") for item in children(child(root, "numFmts"))
    }
    fonts = dict(enumerate(map(Font.of, children(child(root, "fonts")))))
    return {
        str(index): CellStyle(
            codes.get(integer(item.get("numFmtId"))) or "General",
            fonts.get(integer(item.get("fontId")), PLAIN_FONT),
            integer(item.get("fillId")),
        )
        for index, item in enumerate(children(child(root, "cellXfs")))
    }


@cache
def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def column_of(cell: Element, previous: int) -> int:
    """Return a cell's column. A cell without a reference follows the one before it."""
    letters = cell.get("r", "").rstrip("0123456789")
    return _column_number(letters) if 0 < len(letters) <= LAST_COLUMN_LETTERS else previous + 1


def corners(item: Element) -> list[tuple[int, int]]:
    """Return the row and column of each corner of an element's `ref`, such as `A1:C2`."""
    return [(int(row), _column_number(letters)) for letters, row in REFERENCE.findall(attribute(item, "ref") or "")]
