"""Parses and chunks a file with no database, model or Dagster."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

from knowledge_pipeline.background import usable_cores
from knowledge_pipeline.chunking import chunk_document
from knowledge_pipeline.chunking.strategies import check_strategy
from knowledge_pipeline.document import Box, Chunk, PageKind, ParsedDocument, Table
from knowledge_pipeline.errors import Fault, IngestError
from knowledge_pipeline.ingest.intake.names import printable
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import validate
from knowledge_pipeline.parsing.dispatch import parse_isolated
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.to_markdown import as_markdown
from knowledge_pipeline.quality import mask_document
from knowledge_pipeline.settings import LibrarySettings, load_settings


@dataclass(frozen=True, slots=True, kw_only=True)
class ParsedChunk:
    """A chunk of a file that is not stored. Its fields mean the same as a hit's."""

    content: str
    section_title: str | None
    page_from: int
    page_to: int
    boxes: tuple[Box, ...]
    table_json: Table | None
    chunk_type: str
    parent_text: str | None
    ocr: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class ParseResult:
    """What `parse` read from a file. `pages` is a count. With an `error` there are no chunks."""

    file: str
    pages: int = 0
    page_kind: PageKind | None = None
    scan_pages: tuple[int, ...] = ()
    is_scanned: bool = False
    unread_pages: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    chunks: tuple[ParsedChunk, ...] = ()
    error: Fault | None = None


def parse(path: str | os.PathLike[str], *, settings: Mapping[str, object] | None = None) -> ParseResult:
    """Read a file as a library with these `settings` would. A file that cannot be read gives a result with an error."""
    chosen, shown = _settings(settings), printable(os.fspath(path))
    try:
        parsed = _parsed(Path(path), chosen)
        chunking = chunk_document(parsed, chosen)
    except IngestError as error:
        return ParseResult(file=shown, error=error.fault)
    return ParseResult(
        file=shown,
        pages=len(parsed.pages),
        page_kind=parsed.page_kind,
        scan_pages=parsed.scan_pages,
        is_scanned=parsed.is_scanned,
        unread_pages=parsed.unread_pages,
        notes=tuple(map(str, parsed.notes + chunking.notes)),
        chunks=tuple(map(_shown, chunking.chunks)),
    )


def parse_markdown(file: Path, settings: Mapping[str, object], first: int | None, last: int | None) -> str:
    return as_markdown(_parsed(file, _settings(settings)), first, last)


def _settings(changes: Mapping[str, object] | None) -> LibrarySettings:
    chosen = LibrarySettings().changed(changes or {})
    check_strategy(changes or {})
    return chosen


def _parsed(file: Path, settings: LibrarySettings) -> ParsedDocument:
    upload, limits = Upload.of_path(printable(file.name), file), load_settings().limits
    validate(upload, limits)
    request = ParseRequest.for_library(file.absolute(), limits, settings, cores=usable_cores())
    parsed = parse_isolated(upload.name, request)
    return mask_document(parsed) if settings.pii_mask else parsed


def _shown(chunk: Chunk) -> ParsedChunk:
    same = {each.name: getattr(chunk, each.name) for each in fields(ParsedChunk) if each.name != "table_json"}
    return ParsedChunk(**same, table_json=chunk.table)
