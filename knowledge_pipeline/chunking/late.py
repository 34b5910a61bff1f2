"""`late`: recursive chunks, each placed in a window of its neighbours that the encoder reads in one pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from knowledge_pipeline.chunking.flows import Cut
from knowledge_pipeline.chunking.packing import Piece, pack
from knowledge_pipeline.chunking.recursive import recursive_cuts
from knowledge_pipeline.chunking.stitching import seam, stitched
from knowledge_pipeline.chunking.tokens import TokenLimit
from knowledge_pipeline.chunking.tools import ChunkTools, UnsuitableError
from knowledge_pipeline.document import Chunk, ParsedDocument, Window
from knowledge_pipeline.settings import ChunkSettings


def late(parsed: ParsedDocument, settings: ChunkSettings, tools: ChunkTools) -> list[Chunk]:
    if not (tools.encoder and tools.encoder.supports_late):
        raise UnsuitableError("it needs a local embedding model that can pool by span")
    limit = TokenLimit(tools.encoder, min(settings.late_window_tokens, tools.encoder.max_tokens))
    cuts = list(recursive_cuts(parsed, settings, limit))
    if not cuts:
        return []
    contents = [cut.chunk.content for cut in cuts]
    preambles = list({cut.chunk.preamble for cut in cuts})
    preamble_tokens = dict(zip(preambles, tools.encoder.count_tokens(preambles), strict=True))
    # Lengths are in tokens here, with one for each gap. A window opens with its first chunk's preamble.
    edges = accumulate((count + 1 for count in tools.encoder.count_tokens(contents)), initial=0)
    seams = (0, *(seam(before, cut) for before, cut in pairwise(cuts)))
    pieces = [
        Piece(start, end, rank, preamble_tokens[cut.chunk.preamble])
        for cut, (start, end), rank in zip(cuts, pairwise(edges), seams, strict=True)
    ]
    windows = pack(pieces, contents, limit.tokens)
    return [chunk for window in windows for chunk in _in_window(cuts[window.start : window.stop], limit)]


def _in_window(cuts: Sequence[Cut], limit: TokenLimit) -> Iterator[Chunk]:
    first = cuts[0].chunk
    text, spans = stitched(cuts, opening=first.indexed_text.removesuffix(first.content))
    # Joined texts can take more tokens than their sum.
    if len(cuts) > 1 and not limit.fits(text):
        yield from _in_window(cuts[: len(cuts) // 2], limit)
        yield from _in_window(cuts[len(cuts) // 2 :], limit)
    else:
        yield from (replace(cut.chunk, window=Window(text, *span)) for cut, span in zip(cuts, spans, strict=True))
