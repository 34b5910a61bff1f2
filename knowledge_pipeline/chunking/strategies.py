"""The table of chunk strategies, those that plug-ins add, and the fallback from any of them to `recursive`."""

from collections.abc import Callable, Mapping
from functools import partial

from knowledge_pipeline.chunking.contextual import contextual
from knowledge_pipeline.chunking.fixed import fixed
from knowledge_pipeline.chunking.late import late
from knowledge_pipeline.chunking.parent_child import parent_child
from knowledge_pipeline.chunking.plugin import chunk_with_plugin
from knowledge_pipeline.chunking.recursive import recursive
from knowledge_pipeline.chunking.references import with_references
from knowledge_pipeline.chunking.semantic import semantic
from knowledge_pipeline.chunking.tools import ChunkTools, UnsuitableError
from knowledge_pipeline.document import Chunk, Chunking, Note, ParsedDocument
from knowledge_pipeline.entry_points import CHUNKERS, installed
from knowledge_pipeline.errors import IngestError, UsageError, spelling_hint
from knowledge_pipeline.settings import ChunkSettings

Chunker = Callable[[ParsedDocument, ChunkSettings, ChunkTools], list[Chunk]]

CHUNKING_VERSION = "3"  # raise it when the same document and settings would give other chunks
STRATEGIES: Mapping[str, Chunker] = {
    "recursive": recursive,
    "fixed": fixed,
    "semantic": semantic,
    "parent_child": parent_child,
    "late": late,
    "contextual": contextual,
}
FALLBACK = "strategy_fallback"  # the code of the note
NO_TOOLS = ChunkTools()


def strategy_names() -> list[str]:
    return list(dict.fromkeys((*STRATEGIES, *installed(CHUNKERS))))


def check_strategy(changes: Mapping[str, object]) -> None:
    """Refuse a change to an unknown strategy. Stored settings are not checked, as their plug-in may be gone."""
    name = changes.get("chunk_strategy", "recursive")
    if name not in strategy_names():
        raise UsageError(f"chunk_strategy: there is no strategy {name!r}; {spelling_hint(str(name), strategy_names())}")


def strategy_version(name: str) -> str:
    """Return the version of a strategy's code. A plug-in's includes ours, since it may fall back to `recursive`."""
    plugin = None if name in STRATEGIES else installed(CHUNKERS).get(name)
    return f"{CHUNKING_VERSION} with {plugin.version}" if plugin else CHUNKING_VERSION


def chunk_document(parsed: ParsedDocument, settings: ChunkSettings, tools: ChunkTools = NO_TOOLS) -> Chunking:
    """Chunk with the library's strategy, or recursively if that strategy cannot run."""
    strategy = settings.chunk_strategy
    try:
        return Chunking(with_references(_chunker(strategy)(parsed, settings, tools), parsed), strategy)
    except Exception as error:
        if strategy == "recursive":
            raise
        # Only our own messages are known not to quote the document.
        is_ours = isinstance(error, IngestError | UnsuitableError)
        reason = str(error) if is_ours else f"it failed with {type(error).__name__}"
        is_transient = error.retryable if isinstance(error, IngestError) else isinstance(error, OSError | MemoryError)
    note = Note(FALLBACK, f"recursive was used in place of {strategy}: {reason}")
    chunks = with_references(recursive(parsed, settings, tools), parsed)
    return Chunking(chunks, "recursive", (note,), provisional=is_transient)


def _chunker(name: str) -> Chunker:
    if name in STRATEGIES:
        return STRATEGIES[name]
    if name not in installed(CHUNKERS):
        raise UnsuitableError("no installed plug-in provides it")
    return partial(chunk_with_plugin, installed(CHUNKERS)[name])
