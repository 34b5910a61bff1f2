"""Cuts a flow of prose between paragraphs where they fit, and otherwise within a paragraph, with an overlap."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from knowledge_pipeline.chunking.flows import Cut, Flow
from knowledge_pipeline.chunking.packing import Piece, pack
from knowledge_pipeline.chunking.provenance import make_chunk, preamble_of
from knowledge_pipeline.chunking.sections import PlacedBlock
from knowledge_pipeline.chunking.splitting import (
    BETWEEN_BLOCKS,
    is_question,
    split_code,
    split_prose,
    with_overlap,
)
from knowledge_pipeline.chunking.tokens import TokenLimit
from knowledge_pipeline.document import Chunk
from knowledge_pipeline.parsing.clauses import HAN_BRACKETED, clause_of, is_list_item

Span = tuple[int, int]

WHOLE_CODE_CHARACTERS = 4_000  # about a hundred lines, and less than the quality check's limit


def paragraph_spans(
    flow: Flow, within: Span, size: int, overlap: int, whole_code: int = WHOLE_CODE_CHARACTERS
) -> list[Span]:
    """Return spans of at most `size` characters. A code block stays whole up to `whole_code` characters."""
    pieces: list[Piece] = []
    for whole, body, is_code in block_runs(flow, within, size):
        if is_code:
            pieces += [whole] if whole.end - body <= whole_code else split_code(flow.text, whole, size, body)
            continue
        first, *rest = split_prose(flow.text, whole, size, body)
        pieces.append(first)
        # At least half of each chunk is new text.
        repeat = min(overlap, size // 2)
        pieces += (with_overlap(flow.text, piece, max(piece.start - repeat, piece.end - size, body)) for piece in rest)
    return packed_spans(flow.text, pieces, size)


def packed_spans(text: str, pieces: Sequence[Piece], size: int) -> list[Span]:
    groups = pack(pieces, (text[piece.start : piece.end] for piece in pieces), size)
    return [(pieces[group[0]].start - pieces[group[0]].overlap, pieces[group[-1]].end) for group in groups]


def block_runs(flow: Flow, within: Span, size: int) -> Iterator[tuple[Piece, int, bool]]:
    """Yield the runs of blocks that belong together, each with the earliest place for a cut and whether it is code.

    A block stays with the headings, question or lead-in just before it. So does a whole answer or list, if it fits.
    """
    indexes = flow.within(*within)
    blocks = flow.prose[indexes.start : indexes.stop]
    edges = [(max(start, within[0]), min(end, within[1])) for start, end in map(flow.span, indexes)]
    openers: deque[Piece] = deque()
    at = 0
    while at < len(blocks):
        start, end = edges[at]
        # Headings and lead-ins that would leave less than a quarter of the chunk are packed like paragraphs.
        first_word = end - len(flow.text[start:end].lstrip())
        while openers and first_word - openers[0].start > size * 3 // 4:
            alone = openers.popleft()
            yield alone, alone.start, False
        first = openers[0].start if openers else start
        stop = bisect_right(edges, first + size, lo=at + 1, key=lambda edge: edge[1])
        last = at + _count_dependents(blocks[at : stop + 1], stop - at - 1)
        if last == at and (blocks[at].is_heading or (_introduces(blocks[at : at + 2]) and end - first <= size // 2)):
            openers.append(Piece(start, end, _seam(blocks[at])))
        else:
            seam = openers[0].seam if openers else _seam(blocks[at])
            yield Piece(first, edges[last][1], seam), start, blocks[at].is_code
            openers.clear()
        at = last + 1
    yield from ((opener, opener.start, False) for opener in openers)


def _seam(placed: PlacedBlock) -> float:
    """Rank a cut before a block. It is best before a top-level clause, and worst before a list item."""
    clause = clause_of(placed.text)
    if clause and not clause.may_be_item:
        return BETWEEN_BLOCKS + 1 + 1 / (1 + clause.depth)
    if clause and clause.style != HAN_BRACKETED:
        return BETWEEN_BLOCKS + 1
    return BETWEEN_BLOCKS - 0.1 * (is_list_item(placed.text) or placed.text[:1].islower())


def _introduces(blocks: Sequence[PlacedBlock]) -> bool:
    """Tell whether the first block is a question that the second answers, or a lead-in to it."""
    if len(blocks) < 2 or not (blocks[0].is_paragraph and blocks[1].is_paragraph):
        return False
    text, following = blocks[0].text, blocks[1].text
    if text.rstrip("*_").endswith((":", "：")):
        return True
    return not is_question(following) if is_question(text) else is_list_item(following) and not is_list_item(text)


def _count_dependents(blocks: Sequence[PlacedBlock], room: int) -> int:
    """Count the blocks that make up the first block's list or answer. Return 0 if there are more than `room`."""
    if not _introduces(blocks):
        return 0
    if is_question(blocks[0].text):
        answer = len(list(takewhile(lambda placed: placed.is_paragraph and not is_question(placed.text), blocks[1:])))
        if 0 < answer <= room:
            return answer
    rest = takewhile(lambda placed: placed.is_paragraph and is_list_item(placed.text), blocks[2:])
    count = 1 + len(list(rest))
    return count if count <= room and (count > 1 or not _introduces(blocks[1:3])) else 0


def prose_cuts(flow: Flow, spans: Iterable[Span], overlap: int, limit: TokenLimit) -> Iterator[Cut]:
    """Make a chunk of each span, except one that lies wholly within a neighbour's overlap."""
    kept: list[tuple[Span, Chunk]] = []
    for (start, end), chunk in _chunks_within_limit(flow, list(spans), overlap, limit):
        if kept and end <= kept[-1][0][1]:
            continue
        while kept and start <= kept[-1][0][0]:
            kept.pop()
        kept.append(((start, end), chunk))
    return (Cut(chunk, flow, span) for span, chunk in kept)


def _chunks_within_limit(
    flow: Flow, spans: Sequence[Span], overlap: int, limit: TokenLimit
) -> Iterator[tuple[Span, Chunk]]:
    """Make chunks that fit the token limit. One that is too long is cut again by itself, so that no other cut moves."""
    chunks = [_chunk(flow, span, limit) for span in spans]
    fractions = limit.fitting([chunk.indexed_text for chunk in chunks])
    for span, chunk, fraction in zip(spans, chunks, fractions, strict=True):
        if fraction == 1 or len(chunk.content) == 1:
            yield span, chunk
        else:
            size = max(int(len(chunk.content) * fraction), 1)
            smaller = paragraph_spans(flow, span, size, min(overlap, size // 4), whole_code=0)
            yield from _chunks_within_limit(flow, smaller, overlap, limit)


def _chunk(flow: Flow, span: Span, limit: TokenLimit) -> Chunk:
    blocks, parts = zip(*flow.parts_within(*span), strict=True)
    numbers = [placed.number for placed in blocks]
    preamble = preamble_of([heading.title for heading in blocks[-1].path if heading.block not in numbers], limit)
    chunk = make_chunk(flow.text[span[0] : span[1]], blocks, parts, preamble)
    is_code = {placed.is_code for placed in blocks if not placed.is_heading} == {True}
    return replace(chunk, chunk_type="code") if is_code else chunk
