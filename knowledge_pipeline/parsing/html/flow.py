"""Gathers running text into paragraphs, folding whitespace as a browser does."""

import re
from dataclasses import dataclass, field
from string import ascii_lowercase

from knowledge_pipeline.document import Block, BlockKind
from knowledge_pipeline.parsing.html.elements import Attributes, style_of, whole_number
from knowledge_pipeline.parsing.line_breaks import UNSPACED_BREAK
from knowledge_pipeline.parsing.links import Anchors
from knowledge_pipeline.parsing.marks import join_runs
from knowledge_pipeline.parsing.numerals import numeral

LINE_BREAK = "\u2028"  # `<br>`, as opposed to a line end in the source
INVISIBLE = re.compile("[\u00ad\u200b\u2060]")
EMPTY_LINES = re.compile(r"\n{2,}")
MAX_INDENT = 6  # lists nested deeper were left unclosed
NUMERALS_BY_TYPE = {"1": "decimal", "a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
NUMERALS_BY_STYLE = {
    "decimal-leading-zero": "decimalZero",
    "decimal": "decimal",
    "lower-(?:alpha|latin)": "lowerLetter",
    "upper-(?:alpha|latin)": "upperLetter",
    "lower-roman": "lowerRoman",
    "upper-roman": "upperRoman",
    "cjk-ideographic|chinese-informal": "chineseCounting",
    "simp-chinese-formal": "chineseLegalSimplified",
    "trad-chinese-formal": "ideographLegalTraditional",
    "cjk-heavenly-stem": "ideographTraditional",
}
COUNTER = re.compile(
    r'(?:"([^"\\]*)" ?)?counter\([^()]*\)(?: ?"([^"\\]*)")?'
)  # a CSS counter with its prefix and suffix
HAN_STYLES = ("chinese", "ideograph")
ALL_BOLD = -1  # this level marks a bold paragraph, which may become a heading


@dataclass(slots=True)
class Numbering:
    """The counter of an open list. `style` is a key of `NUMERALS`, or None for bullets."""

    style: str | None
    number: int = 1
    step: int = 1

    def next_marker(self, attributes: Attributes) -> str:
        number = whole_number(attributes, "value", self.number)
        self.number = number + self.step
        style = list_style(attributes) or self.style
        counter = COUNTER.fullmatch(style_of(attributes).get("content", ""))
        if style is None and not counter:
            return "- "
        style = style or "decimal"
        is_past_z = style.endswith("Letter") and number > len(
            ascii_lowercase
        )  # browsers go on with aa, ab, and Word with aa, bb
        shown = number if is_past_z else numeral(number, style)
        if counter and (counter[1] or counter[2] or "").strip():
            return f"{(counter[1] or '').capitalize()}{shown}{(counter[2] or '').rstrip()} "
        return f"{shown}{'、' if style.startswith(HAN_STYLES) else '. '}"


def list_style(attributes: Attributes) -> str | None:
    """Return the key of `NUMERALS` that a list or an item sets with a counter, its CSS or its `type`."""
    if not attributes:
        return None
    css = style_of(attributes)
    counter = css.get("content", "").partition("counter(")[2].partition(",")[2]
    for stated in filter(None, (counter, css.get("list-style-type"), css.get("list-style"))):
        for pattern, style in NUMERALS_BY_STYLE.items():
            if re.search(pattern, stated):
                return style
    return NUMERALS_BY_TYPE.get(attributes.get("type", ""))


@dataclass(slots=True)
class Flow:
    """The blocks so far, and the pieces of the paragraph that is still open."""

    blocks: list[Block] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    lists: list[Numbering] = field(default_factory=list)
    marker: str = ""
    has_plain_text: bool = False
    anchors: Anchors = field(default_factory=Anchors)

    def begin_item(self, attributes: Attributes) -> None:
        marker = self.lists[-1].next_marker(attributes) if self.lists else "- "
        self.marker = "  " * min(len(self.lists) - 1, MAX_INDENT) + marker

    def end_paragraph(self) -> None:
        if not self.pieces:
            return
        self.anchors.read([self.marker, *self.pieces])
        source = UNSPACED_BREAK.sub("", INVISIBLE.sub("", join_runs(self.pieces)))
        text = "\n".join(" ".join(line.split()) for line in source.split(LINE_BREAK)).strip()
        for paragraph in filter(None, EMPTY_LINES.split(text)):
            level = 0 if self.has_plain_text or self.marker else ALL_BOLD
            self.blocks.append(Block(BlockKind.PARAGRAPH, self.marker + paragraph, level))
            self.marker = ""
        self._clear()

    def end_code(self) -> None:
        self.anchors.read(self.pieces)
        lines = "".join(self.pieces).replace("\xa0", " ").split("\n")
        code = "\n".join(map(str.rstrip, lines)).strip("\n")
        if code:
            self.blocks.append(Block(BlockKind.CODE, code))
        self._clear()

    def take_from(self, mark: int) -> list[Block]:
        """Remove and return the blocks added since there were `mark` of them."""
        self.end_paragraph()
        taken = self.blocks[mark:]
        del self.blocks[mark:]
        return taken

    def _clear(self) -> None:
        self.pieces = []
        self.has_plain_text = False
