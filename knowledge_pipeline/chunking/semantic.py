"""`semantic`: cuts between sentences where the vectors before and after diverge."""

from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean, pstdev
from typing import TYPE_CHECKING

from knowledge_pipeline.chunking.flows import Flow, flows
from knowledge_pipeline.chunking.packing import ALWAYS, Piece
from knowledge_pipeline.chunking.prose import Span, block_runs, packed_spans, paragraph_spans
from knowledge_pipeline.chunking.recursive import cut_flows
from knowledge_pipeline.chunking.splitting import SENTENCE, spans
from knowledge_pipeline.chunking.tokens import TokenLimit
from knowledge_pipeline.chunking.tools import ChunkTools, UnsuitableError
from knowledge_pipeline.document import Chunk, PageKind, ParsedDocument
from knowledge_pipeline.settings import ChunkSettings

if TYPE_CHECKING:
    import numpy as np

NEIGHBOURS = 2  # this many sentences are compared on each side of a seam; one alone is too noisy
PEAK_DEVIATIONS = 1  # a divergence this many standard deviations above the mean is a change of subject


def semantic(parsed: ParsedDocument, settings: ChunkSettings, tools: ChunkTools) -> list[Chunk]:
    if parsed.page_kind is PageKind.PAGE:
        raise UnsuitableError("it is not run on PDFs or scans")
    if not tools.embed:
        raise UnsuitableError("it needs an embedding model")
    size, limit = settings.chunk_size, TokenLimit.of(tools.encoder)
    all_flows = list(flows(parsed))
    keep_whole = size if parsed.page_kind is PageKind.SLIDE else 0
    sentences = {
        flow: list(_sentences(flow, size)) if len(flow.text) > keep_whole else [(0, len(flow.text))]
        for flow in all_flows
        if not flow.table
    }
    several = {flow: found for flow, found in sentences.items() if len(found) > 1}
    texts = [limit.clipped(flow.text[start:end]) for flow, found in several.items() for start, end in found]
    vectors = iter(tools.embed(texts) if texts else ())
    divergences = {flow: _divergences(list(islice(vectors, len(found)))) for flow, found in several.items()}
    everywhere = [divergence for found in divergences.values() for divergence in found] or [0]
    threshold = fmean(everywhere) + PEAK_DEVIATIONS * pstdev(everywhere)

    def by_subject(flow: Flow) -> list[Span]:
        seams = (0, *_seams(divergences.get(flow, ()), threshold))
        pieces = [Piece(*span, seam) for span, seam in zip(sentences[flow], seams, strict=True)]
        return packed_spans(flow.text, pieces, size)

    return [cut.chunk for cut in cut_flows(all_flows, by_subject, settings, limit)]


def _sentences(flow: Flow, size: int) -> Iterator[Span]:
    """Yield a flow's sentences. A heading joins its first sentence, code counts as one, and long ones are split."""
    for whole, body, is_code in block_runs(flow, (0, len(flow.text)), size):
        found = [(body, whole.end)] if is_code else spans(flow.text, body, whole.end, SENTENCE)
        for n, (start, end) in enumerate(found):
            yield from paragraph_spans(flow, (start if n else whole.start, end), size, overlap=0)


def _divergences(vectors: Sequence["np.ndarray"]) -> list[float]:
    """Return the cosine distance across each seam."""
    import numpy as np

    distances = []
    for at in range(1, len(vectors)):
        before = np.sum(vectors[max(at - NEIGHBOURS, 0) : at], axis=0)
        after = np.sum(vectors[at : at + NEIGHBOURS], axis=0)
        distances.append(1 - float(before @ after / (np.linalg.norm(before) * np.linalg.norm(after) or 1)))
    return distances


def _seams(divergences: Sequence[float], threshold: float) -> Iterator[float]:
    """Rank each seam. A change of subject raises the seams beside it too, so only the peak forces a cut."""
    for at, divergence in enumerate(divergences):
        is_peak = divergence > threshold and divergence == max(divergences[max(at - 1, 0) : at + 2])
        yield ALWAYS if is_peak else divergence
