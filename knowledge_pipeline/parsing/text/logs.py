"""Parses a log. Each entry is a paragraph that keeps its lines, and none is a heading."""

import re

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import normalize_text
from knowledge_pipeline.parsing.request import ParseRequest

ENTRY = re.compile(
    r"^.*\S.*(?:\n[ \t]+\S.*)*", re.MULTILINE
)  # an indented line, as in a traceback, continues the entry


def parse_log(request: ParseRequest) -> ParsedDocument:
    entries = ENTRY.findall("\n".join(map(str.rstrip, normalize_text(request.text()).split("\n"))))
    return ParsedDocument((Page(1, tuple(Block(BlockKind.PARAGRAPH, entry.strip()) for entry in entries)),))
