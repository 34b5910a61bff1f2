"""Finds inline answers in a quoted message: those after the sender's name, or in a colour that they announce."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from xml.etree.ElementTree import Element

from knowledge_pipeline.document import Block, BlockKind
from knowledge_pipeline.parsing.html.elements import style_of
from knowledge_pipeline.parsing.html.tree import walk

# The words that announce answers in red, green and blue.
COLOURS = tuple(
    re.compile(rf"(?i)\b(?:in|en) (?:{words})\b|[{han}][色字]")
    for words, han in (
        ("red|rot|rouge|rojo", "红紅"),
        ("green|grün|vert|verde", "绿綠"),
        ("blue|blau|bleu|azul", "蓝藍"),
    )
)
ANSWERS = re.compile(
    r"(?i)answer|repl[yi]|respon|comment|below|inline|antwort|unten|répon|respuesta|答|回[复覆]|[见見如]下"
)
WORD = re.compile(r"[A-Za-z0-9]+|\S")
MAX_WORDS = 500  # an answer must begin within this many words, which keeps the time linear
MIN_LEAD = 0.15  # a colour's strongest channel exceeds the next by this much; in grey all are equal


@dataclass(frozen=True, slots=True)
class Answers:
    """The inline answers of one message. `sender` is its `From`, and `root` is its body if that is HTML."""

    sender: str
    root: Element | None

    def apart(self, history: Sequence[Block], introduction: str) -> Iterator[tuple[Block, bool]]:
        """Split the blocks where an answer begins or its line ends. Yield each piece, and whether it is an answer."""
        tag, coloured = self._tag(), self._coloured(introduction)
        for block in history:
            lines = block.text.split("\n") if block.kind is BlockKind.PARAGRAPH else []
            starts = [_start(line, tag, coloured) for line in lines]
            if starts == list(map(len, lines)):
                yield block, False
                continue
            pieces: list[tuple[str, bool]] = []
            for line, start in zip(lines, starts, strict=True):
                for text, is_answer in ((line[:start].rstrip(), False), (line[start:], True)):
                    if text:
                        goes_on = pieces and pieces[-1][1] == is_answer
                        pieces.append((f"{pieces.pop()[0]}\n{text}" if goes_on else text, is_answer))
            yield from ((replace(block, text=text), is_answer) for text, is_answer in pieces)

    def _tag(self) -> re.Pattern[str]:
        """Return a pattern for `[Ann Reed]`, which Outlook puts before a comment, and for `[Ann]` and `[AR]`."""
        name = self.sender.partition("<")[0].strip(' "')
        words = re.findall(r"\w+", " ".join(reversed(name.split(","))))
        names = [name, " ".join(words), *words[:1], "".join(word[0] for word in words) * (len(words) > 1)]
        either = "|".join(map(re.escape, filter(None, names))) or "(?!)"
        return re.compile(rf"[\[【](?:{either})(?:回复|答复)?[:：]?[\]】](?=\W*\w)")

    def _coloured(self, introduction: str) -> set[str]:
        """Return the runs of text in the colour that the introduction announces for answers."""
        named = {at for at, words in enumerate(COLOURS) if words.search(introduction)}
        if self.root is None or not named or not ANSWERS.search(introduction):
            return set()
        stretches: list[list[str]] = [[]]
        inside = [False]
        for element, opens in walk(self.root):
            if opens:
                stated = style_of(element.attrib).get("color") or element.get("color")
                inside.append(_hue(stated) in named if stated else inside[-1])
            else:
                inside.pop()
            text = (element.text if opens else element.tail) or ""
            if element.tag in ("p", "div", "br", "li") or (text.strip() and not inside[-1]):
                stretches.append([])
            if inside[-1] or text.isspace():
                stretches[-1].append(text)
        return {" ".join("".join(pieces).split()) for pieces in stretches} - {""}


def _start(line: str, tag: re.Pattern[str], coloured: set[str]) -> int:
    found = tag.search(line)
    words = (word.start() for word in islice(WORD.finditer(line), MAX_WORDS if coloured else 0))
    return min(found.start() if found else len(line), next((at for at in words if line[at:] in coloured), len(line)))


def _hue(stated: str) -> int | None:
    """Return the index in `COLOURS` of a CSS colour."""
    from tinycss2.color3 import RGBA, parse_color

    colour = parse_color(stated)
    if not isinstance(colour, RGBA):
        return None
    *_, second, strongest = sorted(colour[:3])
    return colour.index(strongest) if strongest - second >= MIN_LEAD else None
