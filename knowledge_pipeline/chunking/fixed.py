"""`fixed`: the baseline strategy, which cuts at a fixed number of characters regardless of structure."""

from collections.abc import Iterator

from knowledge_pipeline.chunking.flows import Flow, flows
from knowledge_pipeline.chunking.prose import Span
from knowledge_pipeline.chunking.recursive import cut_flows
from knowledge_pipeline.chunking.tokens import TokenLimit
from knowledge_pipeline.chunking.tools import ChunkTools
from knowledge_pipeline.document import Chunk, ParsedDocument
from knowledge_pipeline.settings import ChunkSettings


def fixed(parsed: ParsedDocument, settings: ChunkSettings, tools: ChunkTools) -> list[Chunk]:
    size, overlap = settings.chunk_size, settings.chunk_overlap

    def spans(flow: Flow) -> Iterator[Span]:
        for start in range(0, max(len(flow.text) - overlap, 1), size - overlap):
            text = flow.text[start : start + size]
            if text.strip():
                yield start + len(text) - len(text.lstrip()), start + len(text.rstrip())

    return [cut.chunk for cut in cut_flows(flows(parsed), spans, settings, TokenLimit.of(tools.encoder))]
