"""Cutting a flow of prose: between paragraphs where they fit, else within one, with an overlap."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from knowledge_pipeline.chunking.flows import Cut, Flow
from knowledge_pipeline.chunking.packing import Piece, pack
from knowledge_pipeline.chunking.provenance import cited, preamble_of
from knowledge_pipeline.chunking.splitting import BETWEEN_BLOCKS, split_code, split_prose, with_overlap
from knowledge_pipeline.chunking.tokens import TokenLimit
from knowledge_pipeline.document import BlockPart, Chunk

Span = tuple[int, int]

WHOLE_CODE_CHARACTERS = 4_000  # about a hundred lines, and short of what the quality check calls too long


def paragraph_spans(
    flow: Flow, within: Span, size: int, overlap: int, whole_code: int = WHOLE_CODE_CHARACTERS
) -> list[Span]:
    """Spans of at most `size` characters, but for a piece of code of at most `whole_code`."""
    pieces: list[Piece] = []
    for whole, body, is_code in blocks_with_headings(flow, within, size):
        if is_code:
            pieces += [whole] if whole.end - body <= whole_code else split_code(flow.text, whole, size, body)
            continue
        first, *rest = split_prose(flow.text, whole, size, body)
        pieces.append(first)
        # Half of a chunk, at least, is new.
        repeat = min(overlap, size // 2)
        pieces += (with_overlap(flow.text, piece, max(piece.start - repeat, piece.end - size, body)) for piece in rest)
    return packed_spans(flow.text, pieces, size)


def packed_spans(text: str, pieces: Sequence[Piece], size: int) -> list[Span]:
    groups = pack(pieces, (text[piece.start : piece.end] for piece in pieces), size)
    return [(pieces[group[0]].start - pieces[group[0]].overlap, pieces[group[-1]].end) for group in groups]


def blocks_with_headings(flow: Flow, within: Span, size: int) -> Iterator[tuple[Piece, int, bool]]:
    """Each block as one piece with the headings just before it; where its own text starts; and whether it is code."""
    headings: list[Piece] = []
    for index in flow.within(*within):
        start, end = flow.span(index)
        start, end = max(start, within[0]), min(end, within[1])
        placed = flow.prose[index]
        if placed.is_heading:
            headings.append(Piece(start, end, BETWEEN_BLOCKS))
            continue
        # Headings that would leave less than a quarter of the chunk are packed like paragraphs.
        first_word = end - len(flow.text[start:end].lstrip())
        joined = [heading.start for heading in headings if first_word - heading.start <= size * 3 // 4]
        yield from ((heading, heading.start, False) for heading in headings[: len(headings) - len(joined)])
        yield Piece(min(joined, default=start), end, BETWEEN_BLOCKS), start, placed.is_code
        headings = []
    yield from ((heading, heading.start, False) for heading in headings)


def prose_cuts(flow: Flow, spans: Iterable[Span], overlap: int, limit: TokenLimit) -> Iterator[Cut]:
    """A chunk for each span, but for one that lies wholly in a neighbour's overlap."""
    kept: list[tuple[Span, Chunk]] = []
    for (start, end), chunk in _fitted(flow, list(spans), overlap, limit):
        if kept and end <= kept[-1][0][1]:
            continue
        while kept and start <= kept[-1][0][0]:
            kept.pop()
        kept.append(((start, end), chunk))
    return (Cut(chunk, flow, span) for span, chunk in kept)


def _fitted(flow: Flow, spans: Sequence[Span], overlap: int, limit: TokenLimit) -> Iterator[tuple[Span, Chunk]]:
    """A chunk with too many tokens is cut again on its own, so that no other cut moves."""
    chunks = [_chunk(flow, span, limit) for span in spans]
    fractions = limit.fitting([chunk.indexed_text for chunk in chunks])
    for span, chunk, fraction in zip(spans, chunks, fractions, strict=True):
        if fraction == 1 or len(chunk.content) == 1:
            yield span, chunk
        else:
            size = max(int(len(chunk.content) * fraction), 1)
            smaller = paragraph_spans(flow, span, size, min(overlap, size // 4), whole_code=0)
            yield from _fitted(flow, smaller, overlap, limit)


def _chunk(flow: Flow, span: Span, limit: TokenLimit) -> Chunk:
    held = [flow.prose[index] for index in flow.within(*span)]
    numbers = [placed.number for placed in held]
    preamble = preamble_of([heading.title for heading in held[-1].path if heading.block not in numbers], limit)
    chunk = cited(flow.text[span[0] : span[1]], held, [BlockPart(number) for number in numbers], preamble)
    is_code = {placed.is_code for placed in held if not placed.is_heading} == {True}
    return replace(chunk, chunk_type="code") if is_code else chunk
