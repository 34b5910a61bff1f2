"""The public names that a parser or chunker plug-in needs. `docs/how-to/plug-in.md` shows how to write one."""

from knowledge_pipeline.chunking.tools import ChunkTools
from knowledge_pipeline.document import (
    Block,
    BlockKind,
    BlockPart,
    Box,
    Chunk,
    Note,
    Page,
    PageKind,
    ParsedDocument,
    Table,
)
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import ChunkSettings

__all__ = [
    "Block",
    "BlockKind",
    "BlockPart",
    "Box",
    "Chunk",
    "ChunkSettings",
    "ChunkTools",
    "ErrorCode",
    "IngestError",
    "Note",
    "Page",
    "PageKind",
    "ParseRequest",
    "ParsedDocument",
    "Table",
    "decode",
]
