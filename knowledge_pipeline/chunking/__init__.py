"""Cutting a parsed document into chunks, by one of six strategies."""

from knowledge_pipeline.chunking.provenance import boxes_of
from knowledge_pipeline.chunking.recursive import recursive
from knowledge_pipeline.chunking.tools import ChunkTools, Contexts, Encoder
from knowledge_pipeline.document import Chunking, ParsedDocument
from knowledge_pipeline.settings import ChunkSettings

__all__ = ["CHUNKING_VERSION", "ChunkTools", "Contexts", "Encoder", "boxes_of", "chunk_document"]

CHUNKING_VERSION = "1"
NO_TOOLS = ChunkTools()


def chunk_document(parsed: ParsedDocument, settings: ChunkSettings, tools: ChunkTools = NO_TOOLS) -> Chunking:
    return Chunking(tuple(recursive(parsed, settings, tools)), "recursive")
