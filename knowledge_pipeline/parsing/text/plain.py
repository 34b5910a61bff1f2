"""Parses plain text. Only whitespace changes, so a chunk can be found in its source by its characters."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument
from knowledge_pipeline.parsing.clauses import clause_of
from knowledge_pipeline.parsing.line_breaks import columns, paragraphs, unwrap
from knowledge_pipeline.parsing.request import ParseRequest

MAX_HEADING_COLUMNS = 80  # a heading fits on a line

FENCED = re.compile(r"^(```[^`\n]*\n(?:(?!```).*\n)*+```)[ \t]*$", re.MULTILINE)
RULE = re.compile(r"([=\-~*_#＝－—─])\1{2,}")
HASHES = re.compile(r"(#{1,6}) +\S")
SENTENCE = re.compile(r"[。；;]|[，,、.]$")
UNNUMBERED = re.compile(r"(?i)prologue|epilogue|preface|楔子|序章|序言|前言|尾声|后记")

Style = tuple[int, int]  # a heading's level is the rank of its style among those in the text
HASHED, RULED, OUTLINED = range(3)


def parse_text(request: ParseRequest) -> ParsedDocument:
    return ParsedDocument((Page(1, text_blocks(request.text())),))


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
        for has_text, run in groupby(lines, bool):
            yield from _run_pieces(list(run)) if has_text else ()


def _run_pieces(run: Sequence[str]) -> Iterator[tuple[Block, Style | None]]:
    """Yield the headings and paragraphs in a run of lines with no blank one between them."""
    start = 0
    for index, line in enumerate(run):
        if style := _heading_style(run, index):
            yield from ((block, None) for block in _paragraphs(run[start:index]))
            yield Block(BlockKind.HEADING, line.strip()), style
            start = index + 1
    yield from ((block, None) for block in _paragraphs(run[start:]))


def _heading_style(run: Sequence[str], index: int) -> Style | None:
    line = run[index].strip()
    if columns(line) > MAX_HEADING_COLUMNS or RULE.fullmatch(line):
        return None
    above = run[index - 1].strip() if index else ""
    below = run[index + 1].strip() if index + 1 < len(run) else ""
    if not above and (hashes := HASHES.match(run[index])) and not below.startswith(hashes[1] + " "):
        return HASHED, len(hashes[1])
    if SENTENCE.search(line):
        return None
    if UNNUMBERED.fullmatch(line):
        return RULED, 0
    if (above and not RULE.fullmatch(above)) or not RULE.fullmatch(below):
        return None
    if (clause := clause_of(line)) and not clause.is_named:
        return OUTLINED, clause.depth
    return RULED, int(below[0] not in "=＝#*")


def _paragraphs(lines: Sequence[str]) -> Iterator[Block]:
    return (Block(BlockKind.PARAGRAPH, text) for text in paragraphs(unwrap(lines)))
