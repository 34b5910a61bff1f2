"""Cuts a parsed document into chunks, with a built-in strategy or a plug-in's."""

from knowledge_pipeline.chunking.provenance import boxes_of_each
from knowledge_pipeline.chunking.strategies import CHUNKING_VERSION, chunk_document
from knowledge_pipeline.chunking.tools import ChunkTools, Contexts, Encoder

__all__ = ["CHUNKING_VERSION", "ChunkTools", "Contexts", "Encoder", "boxes_of_each", "chunk_document"]
