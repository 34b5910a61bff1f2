"""Parses plain text. Only whitespace changes, so a chunk can be found in its source by its characters."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import HAN_NUMBER, NUMBER
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.line_breaks import LIST_ITEM, columns, unwrap
from knowledge_pipeline.parsing.request import ParseRequest

MAX_HEADING_COLUMNS = 80  # a heading fits on a line
PARAGRAPH_COLUMNS = 80  # a line this long, once unwrapped, is a paragraph and not an item of a list or an address

FENCED = re.compile(r"^(```[^`\n]*\n(?:(?!```).*\n)*+```)[ \t]*$", re.MULTILINE)
RULE = re.compile(r"([=\-~*_#＝－—─])\1{2,}")
HASHES = re.compile(r"(#{1,6}) +\S")
SENTENCE = re.compile(r"[。；;]|[，,、.]$")
_ENGLISH_NUMBER = (
    r"(?:\d+|(?-i:[IVXLC]+|[A-Z])|(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:-\w+)?))"
)
_TITLE = r"(?:\s*[.:：\-–—].*|\s+(?-i:[^a-z]).*)?"  # "Chapter 2 explains how" is a sentence
# From the outermost to the innermost. A level is a rank among the styles that a text uses.
NUMBERED_STYLES = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"第\s*{NUMBER}\s*(?:[卷编篇部]|部分)(?:[\s:：、].*)?|(?:book|part|volume)\s+{_ENGLISH_NUMBER}{_TITLE}",
        rf"第\s*{NUMBER}\s*(?:[章回](?:[\s:：、].*)?|章[^，]{{1,15}})|(?:chapter|appendix)\s+{_ENGLISH_NUMBER}{_TITLE}"
        r"|prologue|epilogue|preface|楔子|序章|序言|前言|尾声|后记",
        rf"第\s*{NUMBER}\s*节(?:[\s:：、].*)?|section\s+{_ENGLISH_NUMBER}{_TITLE}",
        rf"{HAN_NUMBER}、[^，：]{{2,20}}",
    )
)
DECIMAL = re.compile(r"(\d{1,2}(?:\.\d{1,2}){0,3})[.、]?\s+(?:[A-Z]|[^\x00-\x7f])")

Style = tuple[int, int]
HASHED, NUMBERED, RULED, OUTLINED = range(4)


def parse_text(request: ParseRequest) -> ParsedDocument:
    return ParsedDocument((Page(1, text_blocks(decode(request.path.read_bytes()))),))


def text_blocks(text: str) -> tuple[Block, ...]:
    pieces = list(_pieces(text.replace("\xa0", " ")))
    levels = {style: rank for rank, style in enumerate(sorted({style for _, style in pieces if style}), 1)}
    return tuple(Block(BlockKind.HEADING, block.text, levels[style]) if style else block for block, style in pieces)


def _pieces(text: str) -> Iterator[tuple[Block, Style | None]]:
    for position, part in enumerate(FENCED.split(text)):
        if position % 2:
            yield Block(BlockKind.CODE, part), None
            continue
        lines = (line.rstrip() for line in part.splitlines())
        runs = [list(run) for has_text, run in groupby(lines, bool) if has_text]
        for before, run, after in zip([[""], *runs], runs, [*runs[1:], [""]], strict=False):
            yield from _run_pieces(run, (before[-1].strip(), after[0].strip()))


def _run_pieces(run: Sequence[str], neighbours: tuple[str, str]) -> Iterator[tuple[Block, Style | None]]:
    """Return the headings and paragraphs of lines that no blank line parts."""
    start = 0
    for index, line in enumerate(run):
        if style := _heading_style(run, index, neighbours):
            yield from ((block, None) for block in _paragraphs(run[start:index]))
            yield Block(BlockKind.HEADING, line.strip()), style
            start = index + 1
    yield from ((block, None) for block in _paragraphs(run[start:]))


def _heading_style(run: Sequence[str], index: int, neighbours: tuple[str, str]) -> Style | None:
    line = run[index].strip()
    if columns(line) > MAX_HEADING_COLUMNS or RULE.fullmatch(line):
        return None
    above = run[index - 1].strip() if index else ""
    below = run[index + 1].strip() if index + 1 < len(run) else ""
    if not above and (hashes := HASHES.match(run[index])) and not below.startswith(hashes[1] + " "):
        return HASHED, len(hashes[1])
    if SENTENCE.search(line):
        return None
    for rank, style in enumerate(NUMBERED_STYLES):
        # Side by side, such lines are a list or a table of contents.
        if style.fullmatch(line) and not style.fullmatch(above) and not style.fullmatch(below):
            return NUMBERED, rank
    if above and not RULE.fullmatch(above):
        return None
    return _underlined_style(line, below) or (None if below else _outline_style(line, *neighbours))


def _underlined_style(line: str, below: str) -> Style | None:
    if not RULE.fullmatch(below):
        return None
    if number := DECIMAL.match(line):
        return OUTLINED, number[1].count(".")
    return RULED, int(below[0] not in "=＝#*")


def _outline_style(line: str, preceding: str, following: str) -> Style | None:
    """Recognize `2.1 Scope` on its own as a heading, unless it is one of a row of numbered items."""
    number = DECIMAL.match(line)
    if not number or line.endswith((":", "：")) or columns(line) > MAX_HEADING_COLUMNS / 2:
        return None
    depth = number[1].count(".")
    before, after = DECIMAL.match(preceding), DECIMAL.match(following)
    if (before and before[1].count(".") == depth) or (after and after[1].count(".") <= depth):
        return None
    return (OUTLINED, depth) if following and (depth or line.startswith(f"{number[1]}.")) else None


def _paragraphs(lines: Sequence[str]) -> Iterator[Block]:
    held: list[str] = []
    for line, following in pairwise([*unwrap(lines), ""]):
        held.append(line)
        if not following or (columns(line) > PARAGRAPH_COLUMNS and not LIST_ITEM.match(following)):
            yield Block(BlockKind.PARAGRAPH, "\n".join(held).strip())
            held.clear()
