"""The default strategy, and the walk over a document's flows that the others share."""

from collections.abc import Callable, Iterable, Iterator

from knowledge_pipeline.chunking.flows import Cut, Flow, flows
from knowledge_pipeline.chunking.prose import Span, paragraph_spans, prose_cuts
from knowledge_pipeline.chunking.roles import with_roles
from knowledge_pipeline.chunking.tables import table_cuts
from knowledge_pipeline.chunking.tokens import TokenLimit
from knowledge_pipeline.chunking.tools import ChunkTools
from knowledge_pipeline.document import Chunk, ParsedDocument
from knowledge_pipeline.settings import ChunkSettings


def recursive(parsed: ParsedDocument, settings: ChunkSettings, tools: ChunkTools) -> list[Chunk]:
    return [cut.chunk for cut in recursive_cuts(parsed, settings, TokenLimit.of(tools.encoder))]


def recursive_cuts(parsed: ParsedDocument, settings: ChunkSettings, limit: TokenLimit) -> Iterator[Cut]:
    def spans(flow: Flow) -> list[Span]:
        return paragraph_spans(flow, (0, len(flow.text)), settings.chunk_size, settings.chunk_overlap)

    return cut_flows(flows(parsed), spans, settings, limit)


def cut_flows(
    all_flows: Iterable[Flow], spans: Callable[[Flow], Iterable[Span]], settings: ChunkSettings, limit: TokenLimit
) -> Iterator[Cut]:
    """Cut each flow. Strategies differ only in the `spans` of prose; tables and the token limit are handled alike."""
    for flow in all_flows:
        if flow.table and flow.table.block.table:
            cuts = table_cuts(flow, flow.table, flow.table.block.table, settings.chunk_size, limit)
        else:
            cuts = prose_cuts(flow, spans(flow), settings.chunk_overlap, limit)
        yield from with_roles(cuts)
