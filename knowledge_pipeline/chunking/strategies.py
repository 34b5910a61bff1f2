"""The table of strategies, and the fallback from any of them to `recursive`."""

from collections.abc import Callable, Mapping

from knowledge_pipeline.chunking.contextual import contextual
from knowledge_pipeline.chunking.fixed import fixed
from knowledge_pipeline.chunking.late import late
from knowledge_pipeline.chunking.parent_child import parent_child
from knowledge_pipeline.chunking.recursive import recursive
from knowledge_pipeline.chunking.semantic import semantic
from knowledge_pipeline.chunking.tools import ChunkTools, UnsuitableError
from knowledge_pipeline.document import Chunk, Chunking, Note, ParsedDocument
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.settings import ChunkSettings, Strategy

STRATEGIES: Mapping[Strategy, Callable[[ParsedDocument, ChunkSettings, ChunkTools], list[Chunk]]] = {
    "fixed": fixed,
    "recursive": recursive,
    "semantic": semantic,
    "parent_child": parent_child,
    "late": late,
    "contextual": contextual,
}
FALLBACK = "strategy_fallback"  # the code of the note
NO_TOOLS = ChunkTools()


def chunk_document(parsed: ParsedDocument, settings: ChunkSettings, tools: ChunkTools = NO_TOOLS) -> Chunking:
    """Chunk with the library's strategy, or recursively if that strategy cannot run."""
    strategy = settings.chunk_strategy
    try:
        return Chunking(tuple(STRATEGIES[strategy](parsed, settings, tools)), strategy)
    except Exception as error:
        if strategy == "recursive":
            raise
        # Only our own messages are known not to quote the document.
        is_ours = isinstance(error, IngestError | UnsuitableError)
        reason = str(error) if is_ours else f"it failed with {type(error).__name__}"
        may_pass = error.retryable if isinstance(error, IngestError) else isinstance(error, OSError | MemoryError)
    note = Note(FALLBACK, f"recursive was used in place of {strategy}: {reason}")
    return Chunking(tuple(recursive(parsed, settings, tools)), "recursive", (note,), provisional=may_pass)
