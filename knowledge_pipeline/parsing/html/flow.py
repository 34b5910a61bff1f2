"""Gathers running text into paragraphs, folding whitespace as a browser does."""

import re
from dataclasses import dataclass, field
from string import ascii_lowercase

from knowledge_pipeline.document import Block, BlockKind
from knowledge_pipeline.parsing.html.elements import Attributes, whole_number
from knowledge_pipeline.parsing.wrapping import UNSPACED_BREAK

LINE_BREAK = "\u2028"  # `<br>`, as opposed to a line end in the source
INVISIBLE = re.compile("[\u00ad\u200b\u2060]")
EMPTY_LINES = re.compile(r"\n{2,}")
MAX_INDENT = 6  # lists nested deeper were left unclosed
ROMAN = ((100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"))
MAX_ROMAN = 399
ALL_BOLD = -1  # the level of a paragraph that may yet turn out to be a heading


@dataclass(slots=True)
class Numbering:
    """An open list. `style` is the `type` of an ordered one."""

    style: str | None
    number: int = 1

    def next_marker(self, attributes: Attributes) -> str:
        number = whole_number(attributes, "value", self.number)
        self.number = number + 1
        if self.style is None:
            return "- "
        label = str(number)
        if self.style in ("a", "A") and 1 <= number <= len(ascii_lowercase):
            label = ascii_lowercase[number - 1]
        elif self.style in ("i", "I") and 1 <= number <= MAX_ROMAN:
            label = _roman(number)
        return f"{label.upper() if self.style.isupper() else label}. "


def _roman(number: int) -> str:
    numeral = ""
    for value, letters in ROMAN:
        times, number = divmod(number, value)
        numeral += letters * times
    return numeral


@dataclass(slots=True)
class Flow:
    """The blocks so far, and the pieces of the paragraph that is still open."""

    blocks: list[Block] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    lists: list[Numbering] = field(default_factory=list)
    marker: str = ""
    has_plain_text: bool = False

    def begin_item(self, attributes: Attributes) -> None:
        marker = self.lists[-1].next_marker(attributes) if self.lists else "- "
        self.marker = "  " * min(len(self.lists) - 1, MAX_INDENT) + marker

    def end_paragraph(self) -> None:
        if not self.pieces:
            return
        source = UNSPACED_BREAK.sub("", INVISIBLE.sub("", "".join(self.pieces)))
        text = "\n".join(" ".join(line.split()) for line in source.split(LINE_BREAK)).strip()
        for paragraph in filter(None, EMPTY_LINES.split(text)):
            level = 0 if self.has_plain_text or self.marker else ALL_BOLD
            self.blocks.append(Block(BlockKind.PARAGRAPH, self.marker + paragraph, level))
            self.marker = ""
        self._clear()

    def end_code(self) -> None:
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
