"""Where a text that is too long may be cut: at a sentence's end if there is one, else at ever weaker marks."""

import re
from collections.abc import Iterator

from knowledge_pipeline.chunking.packing import Piece

_CLOSERS = r"""["'”’」』）)\]】》]{0,3}"""
_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "No", "Fig", "Eq", "vs", "al", "cf", r"e\.g", r"i\.e", "[A-Z]")
_FULL_STOP = r"\." + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS) + r"(?<!^\d\.)(?<!^\d\d\.)"

# Each pattern matches what ends a piece.
LINE = re.compile(r"\n")
SENTENCE = re.compile(
    rf"[。！？｡][。！？…]{{0,5}}{_CLOSERS}|(?:[!?…।؟]|{_FULL_STOP}){_CLOSERS}(?=\s)(?! [a-z])|[!?](?=[一-鿿])",
    re.MULTILINE,
)
SEMICOLON = re.compile(r"；|;(?=\s)|[.!?](?= [a-z])")
CLAUSE = re.compile(r"[，、：]|[,:](?=\s|[一-鿿])")
WORD = re.compile(r"\s+")
SYMBOL = re.compile(r"[一-鿿]{4}|[^\w\s]")
CHARACTER = re.compile(r".", re.DOTALL)

PROSE_MARKS = (SENTENCE, LINE, SEMICOLON, CLAUSE, WORD, SYMBOL, CHARACTER)
_INK = re.compile(r"\S")


def spans(text: str, start: int, end: int, mark: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """The stretches of `text[start:end]` between marks, without the white space around them."""
    for stop in (*(match.end() for match in mark.finditer(text, start, end)), end):
        if ink := _INK.search(text, start, stop):
            yield ink.start(), start + len(text[start:stop].rstrip())
        start = stop


def split(text: str, whole: Piece, room: int, body: int, marks: tuple[re.Pattern[str], ...]) -> Iterator[Piece]:
    """Pieces of at most `room` characters. Nothing before `body` is cut, so a heading stays with its first words."""
    if whole.end - whole.start <= room or not marks:
        yield whole
        return
    for n, (start, end) in enumerate(spans(text, max(body, whole.start), whole.end, marks[0])):
        piece = Piece(start, end, len(marks)) if n else Piece(whole.start, end, whole.seam)
        yield from split(text, piece, room, body, marks[1:])
