"""Runs a plug-in's chunk strategy, and checks that its chunks can be stored, embedded and cited."""

from dataclasses import replace

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from knowledge_pipeline.chunking.provenance import boxes_of_each
from knowledge_pipeline.chunking.tokens import TokenLimit
from knowledge_pipeline.chunking.tools import ChunkTools, UnsuitableError
from knowledge_pipeline.document import Chunk, ParsedDocument
from knowledge_pipeline.entry_points import Plugin
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import NOT_TEXT
from knowledge_pipeline.settings import ChunkSettings


def chunk_with_plugin(
    plugin: Plugin, parsed: ParsedDocument, settings: ChunkSettings, tools: ChunkTools
) -> list[Chunk]:
    try:
        result = plugin.call(parsed, settings, tools)
    except IngestError as error:
        # The plug-in may be repaired without a new version, for example by installing a package that it needs.
        is_retryable = error.retryable or error.code is ErrorCode.PLUGIN_FAILED
        raise IngestError(error.code, error.message, is_retryable) from error
    try:
        chunks = TypeAdapter(list[Chunk]).validate_python(to_jsonable_python(result))
    except ValueError:
        raise UnsuitableError(f"{plugin} returned something other than a list of Chunk") from None
    if fault := _first_problem(chunks, parsed, TokenLimit.of(tools.encoder)):
        raise UnsuitableError(f"{plugin} returned {fault}")
    found = boxes_of_each((chunk.parts for chunk in chunks), dict(enumerate(parsed.blocks())))
    return [replace(chunk, boxes=chunk.boxes or own, window=None) for chunk, own in zip(chunks, found, strict=True)]


def _first_problem(chunks: list[Chunk], parsed: ParsedDocument, limit: TokenLimit) -> str | None:
    if not chunks and any(parsed.blocks()):
        return "no chunks"
    for chunk in chunks:
        cells = (cell for row in (chunk.table.all_rows if chunk.table else ()) for cell in row)
        texts = (chunk.indexed_text, chunk.section_title, chunk.parent_text, chunk.chunk_type, *cells)
        if not chunk.content.strip() or any(NOT_TEXT.search(text or "") for text in texts):
            return "a chunk that is empty or holds control characters"
        if not 1 <= chunk.page_from <= chunk.page_to <= len(parsed.pages):
            return "a chunk on pages that the document lacks"
        if not limit.fits(chunk.indexed_text):
            return "a chunk that is longer than the embedding model can read"
    return None
