"""Cutting a parsed document into chunks, by one of six strategies."""

from knowledge_pipeline.chunking.provenance import boxes_of_each
from knowledge_pipeline.chunking.strategies import chunk_document
from knowledge_pipeline.chunking.tools import ChunkTools, Contexts, Encoder

__all__ = ["CHUNKING_VERSION", "ChunkTools", "Contexts", "Encoder", "boxes_of_each", "chunk_document"]

CHUNKING_VERSION = "1"  # raise it when the same document and settings would give other chunks
