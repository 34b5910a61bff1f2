"""Where a text that is too long may be cut: at a sentence's end if there is one, else at ever weaker marks."""

import re
from collections.abc import Iterator, Sequence

from knowledge_pipeline.chunking.packing import Piece

_CLOSERS = r"""["'”’」』）)\]】》]{0,3}"""
_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "No", "Fig", "Eq", "vs", "al", "cf", r"e\.g", r"i\.e", "[A-Z]")
_FULL_STOP = r"\." + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS) + r"(?<!^\d\.)(?<!^\d\d\.)"

# Each pattern matches what ends a piece.
_ITEM = re.compile(r"\n(?=[ \t]{0,12}(?:[-*•] |\d{1,3}[.)、]\s))|(?<=[。！？])\n")
SENTENCE = re.compile(
    rf"[。！？｡][。！？…]{{0,5}}{_CLOSERS}|(?:[!?…।؟]|{_FULL_STOP}){_CLOSERS}(?=\s)(?! [a-z])|[!?](?=[一-鿿])",
    re.MULTILINE,
)
_LINE = re.compile(r"\n")
_SEMICOLON = re.compile(r"；|;(?=\s)|[.!?](?= [a-z])")
_CLAUSE = re.compile(r"[，、：]|[,:](?=\s|[一-鿿])")
_WORD = re.compile(r"\s+")
# Text with no marks at all is cut after certain characters, not every so many, so that an insertion moves no later cut.
_ONE_IN_EIGHT = re.compile(f"[{re.escape(''.join(map(chr, range(0x30, 0xA000, 8))))}]+")
_RUN = re.compile(r".{16}", re.DOTALL)
_CHARACTER = re.compile(r".", re.DOTALL)

MARKS = (_ITEM, SENTENCE, _LINE, _SEMICOLON, _CLAUSE, _WORD, _ONE_IN_EIGHT, _RUN, _CHARACTER)
BETWEEN_BLOCKS = len(MARKS) + 1  # a better seam than any within a block

_INK = re.compile(r"\S")
_CODE_LINE = re.compile(r"[^\n]+")
# Chinese has no spaces, so an overlap begins at one of its clauses or, failing that, at any of its characters.
_CLAUSE_START = re.compile(r"(?<=[，。；：！？、])[\w“‘「（《]")
_WORD_START = re.compile(r"(?<=\s)\S|[぀-ヿ一-鿿]")


def spans(text: str, start: int, end: int, mark: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """The stretches of `text[start:end]` between marks, without the white space around them."""
    for stop in (*(match.end() for match in mark.finditer(text, start, end)), end):
        if ink := _INK.search(text, start, stop):
            yield ink.start(), start + len(text[start:stop].rstrip())
        start = stop


def split_prose(
    text: str, whole: Piece, size: int, body: int = 0, marks: Sequence[re.Pattern[str]] = MARKS
) -> Iterator[Piece]:
    """Pieces of at most `size` characters. Nothing before `body` is cut, so a heading stays with its first words."""
    if whole.end - whole.start <= size or not marks:
        yield whole
        return
    for n, (start, end) in enumerate(spans(text, max(body, whole.start), whole.end, marks[0])):
        piece = (
            Piece(start, end, len(marks)) if n else Piece(whole.start if whole.start < body else start, end, whole.seam)
        )
        yield from split_prose(text, piece, size, body, marks[1:])


def split_code(text: str, whole: Piece, size: int, body: int = 0) -> Iterator[Piece]:
    """Whole lines with their indentation. The best seam is before a line that has none."""
    lines = (line for line in _CODE_LINE.finditer(text, max(body, whole.start), whole.end) if line[0].strip())
    for n, line in enumerate(lines):
        end = line.start() + len(line[0].rstrip())
        seam = BETWEEN_BLOCKS - (0.5 if line[0][0].isspace() else 0.25)
        piece = (
            Piece(line.start(), end, seam)
            if n
            else Piece(whole.start if whole.start < body else line.start(), end, whole.seam)
        )
        yield from split_prose(text, piece, size, body)


def with_overlap(text: str, piece: Piece, earliest: int) -> Piece:
    """The piece, set to repeat the whole words between `earliest` and its start."""
    word = _CLAUSE_START.search(text, earliest, piece.start) or _WORD_START.search(text, earliest, piece.start)
    return piece._replace(overlap=piece.start - word.start()) if word else piece
