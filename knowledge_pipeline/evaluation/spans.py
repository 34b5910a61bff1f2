"""Finds the spans of a document that each of its chunks shows."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from knowledge_pipeline.document import Chunk
from knowledge_pipeline.evaluation.questions import Document, Span


def without_spaces(text: str) -> str:
    """Return the characters that a span counts."""
    return "".join(text.split())


def shown_spans(document: Document, chunks: Sequence[Chunk], overlap: int) -> list[tuple[Span, ...]]:
    """Return what a hit on each chunk shows the reader: the chunk or, if it has one, its parent."""
    shown = []
    located = zip(chunks, _locate_chunks(document, chunks, overlap), strict=True)
    for parent, family in groupby(located, key=lambda pair: pair[0].parent_text):
        children = [spans for _, spans in family]
        shown += [sum(children, ())] * len(children) if parent else children
    return shown


def _locate_chunks(document: Document, chunks: Sequence[Chunk], overlap: int) -> Iterator[tuple[Span, ...]]:
    """Yield each chunk's spans, by searching its own blocks from where the chunk before it ended."""
    blocks = [without_spaces(block.content) for block in document.parsed.blocks()]
    text, edges = "".join(blocks), [0, *accumulate(map(len, blocks))]
    cursor = 0
    for chunk in chunks:
        numbers = [part.block for part in chunk.parts]
        first, last = edges[min(numbers)], edges[max(numbers) + 1]
        spans = []
        # A piece of a table repeats the header, so it is no single stretch.
        for piece in map(without_spaces, chunk.content.split("\n") if chunk.table else [chunk.content]):
            start = text.find(piece, max(first, cursor), last)
            start = start if start >= 0 else text.find(piece, first, last)
            if piece and start >= 0:
                spans.append(Span(document.id, start, start + len(piece)))
                cursor = max(cursor, start + 1, start + len(piece) - (0 if chunk.table else overlap))
        yield tuple(spans)
