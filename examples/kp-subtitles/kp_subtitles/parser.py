"""Reads SubRip subtitles. Each cue is a paragraph, and each minute is a section, so that a hit cites its time."""

import re

from knowledge_pipeline.plugins import (
    Block,
    BlockKind,
    ErrorCode,
    IngestError,
    Page,
    ParsedDocument,
    ParseRequest,
    decode,
)

CUE = re.compile(r"^(\d+:\d\d):\d\d[,.]\d+ --> .*\n((?:.+\n?)*)", re.MULTILINE)
MARKUP = re.compile(r"</?(?:[biu]|font[^>]*)>")


def parse_subtitles(request: ParseRequest) -> ParsedDocument:
    cues = CUE.findall(decode(request.path.read_bytes()))
    if not cues:
        # The file's name is put in front of this message.
        raise IngestError(ErrorCode.CORRUPT, "holds no SubRip cue; export the subtitles again")
    blocks, current = [], None
    for minute, text in cues:
        if minute != current:
            blocks.append(Block(BlockKind.HEADING, f"At {minute}:00", level=1))
            current = minute
        blocks.append(Block(BlockKind.PARAGRAPH, " ".join(MARKUP.sub("", text).split())))
    return ParsedDocument((Page(1, tuple(blocks)),))
