"""Parses a Jupyter notebook: its Markdown, its code, and the output that each cell shows."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import normalize_text, storable
from knowledge_pipeline.parsing.embedded import without_headings
from knowledge_pipeline.parsing.errors import corrupt
from knowledge_pipeline.parsing.html import read_html
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.markdown import markdown_blocks

PICTURES = ("image/png", "image/jpeg")
OBJECT = re.compile(r"\[?<[^<>]+>\]?")  # the text form of a plot or a widget, such as `<Figure>`
OVERWRITTEN = re.compile(r"(?m)^[^\n]*\r(?=[^\n])")  # the earlier states of a progress bar


def parse_notebook(request: ParseRequest) -> ParsedDocument:
    try:
        notebook = json.loads(storable(request.text()), strict=False)
        sheets = notebook.get("worksheets") or [notebook]  # before version 4
        blocks = tuple(block for sheet in sheets for cell in sheet["cells"] for block in _cell(request, cell))
    except json.JSONDecodeError as error:
        raise corrupt(f"is not valid JSON at line {error.lineno}, or is cut short") from error
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        raise corrupt("is corrupt, or not a Jupyter notebook") from error
    return ParsedDocument((Page(1, blocks),))


def _text(value: Any) -> str:
    return normalize_text("".join(value or "")).replace("\r\n", "\n")


def _cell(request: ParseRequest, cell: Any) -> Iterator[Block]:
    source = _text(cell.get("source") or cell.get("input"))
    if cell["cell_type"] in ("markdown", "heading"):
        yield from markdown_blocks(request, f"{'#' * min(cell.get('level', 0), 6)} {source}".removeprefix(" "))
    else:
        yield Block(BlockKind.CODE, source.strip("\n"))
    for attachment in (cell.get("attachments") or {}).values():
        yield from _shown(request, attachment)
    for output in cell.get("outputs") or ():
        if "evalue" in output:
            yield Block(BlockKind.CODE, f"{output.get('ename')}: {output['evalue']}")
        else:
            yield from without_headings(_shown(request, output.get("data") or {"text/plain": output.get("text")}))


def _shown(request: ParseRequest, forms: Any) -> list[Block]:
    """Return the richest of an output's forms that has text."""
    if "text/markdown" in forms:
        return list(markdown_blocks(request, _text(forms["text/markdown"])))
    if "text/html" in forms and (page := read_html(_text(forms["text/html"]), request.embedded)).blocks:
        return list(page.blocks)
    for kind in filter(forms.__contains__, PICTURES):
        with suppress(ValueError):
            return request.embedded.picture(base64.b64decode(_text(forms[kind])))
    text = OVERWRITTEN.sub("", _text(forms.get("text/plain"))).strip("\n")
    return [] if OBJECT.fullmatch(text.strip()) else [Block(BlockKind.CODE, text)]
