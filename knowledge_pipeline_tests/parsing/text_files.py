"""Parses text that a test gives, as a file of some format."""

import tempfile
from pathlib import Path

from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import Limits


def parsed(name, content, **limits):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "original")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return parse_file(name, ParseRequest(path, Limits(**limits)))


def shown(blocks):
    """A heading as (level, text), code as ("code", text), a table as a list of rows, a paragraph as its text."""
    forms = {
        "heading": lambda block: (block.level, block.text),
        "code": lambda block: ("code", block.text),
        "table": lambda block: [list(row) for row in (block.table.header, *block.table.rows)],
        "paragraph": lambda block: block.text,
    }
    return [forms[block.kind](block) for block in blocks]


def read(name, content, **limits):
    return shown(parsed(name, content, **limits).blocks())
