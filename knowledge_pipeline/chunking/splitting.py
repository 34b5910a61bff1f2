"""Finds where a long text may be cut: at the end of a sentence if possible, and otherwise at weaker marks."""

import re
from collections.abc import Iterator, Sequence

from knowledge_pipeline.chunking.packing import Piece

_CLOSERS = r"""["'”’」』）)\]】》]{0,3}"""
# Abbreviations that belong to the word after them. Those that often end a sentence, such as `etc.`, are not listed.
_ABBREVIATIONS = (
    r"Mr Mrs Ms Dr Prof St Mt Gen Gov Sen Rev No Nos [Ff]ig [Ff]igs Eq [Vv]ol [Ss]ec Art [Pp]ara Ch [Rr]ef "
    r"[Dd]ept vs v al cf viz e\.g i\.e [Aa]pprox ca [Ii]ncl [Ee]xcl esp resp [Aa]vg [A-Z]"
)
_NOT_ABBREVIATED = "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS.split())
# Any other short word counts as an abbreviation if a number follows it, as in `max. 40` or `Jan. 5`.
_BEFORE_NUMBER = r"(?<=[^\W\d]\.)(?<!\w{7}\.)\s+[~$€£¥]?\d++(?![A-Z]|[.)]\s)"
_FULL_STOP = rf"\.{_NOT_ABBREVIATED}(?<!^\d\.)(?<!^\d\d\.)(?!{_BEFORE_NUMBER})"
_MARKER = r"[ \t]{0,12}(?:[-*•] |\d{1,3}[.)、]\s)"
_QUESTION_LABEL = r"(?:Q|Question|问|问题|問)[ ]?\d{0,3}[ ]?[:：.]"
_QUESTION = re.compile(rf"\A[*_]*{_QUESTION_LABEL}|[?？][*_]*{_CLOSERS}\Z")

# Each pattern matches what ends a piece.
# A question or a lead-in on a line of its own begins a piece, which then holds the answer or the list if they fit.
_TOPIC = re.compile(
    rf"\n(?={_QUESTION_LABEL})|(?<=[.!。！])\n(?=[^\n]{{1,300}}[?？:：]\n)"
    rf"|^{_MARKER}[^\n]*\n(?!{_MARKER}|[ \ta-z])(?=[^\n]{{1,300}}[?？:：]\n)",
    re.MULTILINE,
)
_ITEM = re.compile(rf"(?<![:：?？])\n(?={_MARKER})|(?<=[。！])\n")
_STATEMENT_END = rf"[。！｡][。！？…]{{0,5}}{_CLOSERS}|(?:[!…।]|{_FULL_STOP}){_CLOSERS}(?=\s)(?! [a-z])|!(?=[一-鿿])"
_QUESTION_END = rf"？[。！？…]{{0,5}}{_CLOSERS}|[?؟]{_CLOSERS}(?=\s)(?! [a-z])|\?(?=[一-鿿])"
_STATEMENT = re.compile(_STATEMENT_END, re.MULTILINE)  # the sentence after a question is likely its answer
SENTENCE = re.compile(f"{_STATEMENT_END}|{_QUESTION_END}", re.MULTILINE)
_LINE = re.compile(rf"(?=\n){_NOT_ABBREVIATED}\n")
_SEMICOLON = re.compile(rf"；|;(?=\s)|(?:[!?]|\.{_NOT_ABBREVIATED})(?= [a-z])")
_CLAUSE = re.compile(r"[，、：]|[,:](?=\s|[一-鿿])")
_WORD = re.compile(r"(?<![.\s])\s+")
_SPACE = re.compile(r"\s+")
# Text with no marks at all is cut after certain characters, not every so many, so that an insertion moves no later cut.
_ONE_IN_EIGHT = re.compile(f"[{re.escape(''.join(map(chr, range(0x30, 0xA000, 8))))}]+")
_RUN = re.compile(r".{16}", re.DOTALL)
_CHARACTER = re.compile(r".", re.DOTALL)

MARKS = (
    *(_TOPIC, _ITEM, _STATEMENT, SENTENCE, _LINE, _SEMICOLON, _CLAUSE),
    *(_WORD, _SPACE, _ONE_IN_EIGHT, _RUN, _CHARACTER),
)
BETWEEN_BLOCKS = len(MARKS) + 1  # this ranks above any seam within a block

_NON_SPACE = re.compile(r"\S")
_WHOLE_LINE = re.compile(rf"[.!?;:。！？；：]{_CLOSERS}[ \t]*\n\s*\Z")
_CODE_LINE = re.compile(r"[^\n]+")
# Chinese has no spaces, so an overlap begins at one of its clauses or, failing that, at any of its characters.
_CLAUSE_START = re.compile(r"(?<=[，。；：！？、])[\w“‘「（《]")
_WORD_START = re.compile(r"(?<=\s)\S|[぀-ヿ一-鿿]")


def is_question(text: str) -> bool:
    return bool(_QUESTION.search(text))


def spans(text: str, start: int, end: int, mark: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """Yield the stretches of `text[start:end]` between marks, without the white space around them."""
    for stop in (*(match.end() for match in mark.finditer(text, start, end)), end):
        if first := _NON_SPACE.search(text, start, stop):
            yield first.start(), start + len(text[start:stop].rstrip())
        start = stop


def split_prose(
    text: str, whole: Piece, size: int, body: int = 0, marks: Sequence[re.Pattern[str]] = MARKS
) -> Iterator[Piece]:
    """Yield pieces of at most `size` characters. Nothing before `body` is cut, so a heading keeps its first words."""
    if whole.end - whole.start <= size or not marks:
        yield whole
        return
    for n, (start, end) in enumerate(spans(text, max(body, whole.start), whole.end, marks[0])):
        piece = Piece(start, end, len(marks)) if n else _first_piece(whole, body, start, end)
        yield from split_prose(text, piece, size, body, marks[1:])


def split_code(text: str, whole: Piece, size: int, body: int = 0) -> Iterator[Piece]:
    """Yield whole lines with their indentation. The best seam is before a line that is not indented."""
    lines = (line for line in _CODE_LINE.finditer(text, max(body, whole.start), whole.end) if line[0].strip())
    for n, line in enumerate(lines):
        end = line.start() + len(line[0].rstrip())
        seam = BETWEEN_BLOCKS - (0.5 if line[0][0].isspace() else 0.25)
        piece = Piece(line.start(), end, seam) if n else _first_piece(whole, body, line.start(), end)
        yield from split_prose(text, piece, size, body)


def _first_piece(whole: Piece, body: int, start: int, end: int) -> Piece:
    """Return the first piece of `whole`, which keeps its seam and any heading before `body`."""
    return Piece(whole.start if whole.start < body else start, end, whole.seam)


def with_overlap(text: str, piece: Piece, earliest: int) -> Piece:
    """Give the piece an overlap of the whole words from `earliest` to its start, unless it follows a complete line."""
    if _WHOLE_LINE.search(text, earliest, piece.start):
        return piece
    word = _CLAUSE_START.search(text, earliest, piece.start) or _WORD_START.search(text, earliest, piece.start)
    return piece._replace(overlap=piece.start - word.start()) if word else piece
