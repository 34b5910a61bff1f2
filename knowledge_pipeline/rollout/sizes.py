"""Estimates the bytes that Postgres takes for chunks and cached outputs, with their indexes, once it has vacuumed."""

import zlib
from collections.abc import Sequence

from pydantic_core import to_json

from knowledge_pipeline.analysis.terms import term_counts
from knowledge_pipeline.document import Chunk

PAGE_BYTES = 8_160  # this is the usable size of a page, and a row never spans two
COMPRESSED_ABOVE = 2_000  # Postgres compresses a row of kp.chunks that has more bytes
POSTGRES_COMPRESSION = 1.45  # its output is this much larger than zlib's
MOVED_BYTES = 100  # a field that is stored outside its row costs this much more
JSONB_GROWTH = 2.0  # binary JSON, relative to its text
CHUNK_ROW_BYTES, SEARCH_ROW_BYTES, GRAPH_NODE_BYTES, VECTOR_ROW_BYTES = 170, 170, 300, 130
CHUNK_INDEX_BYTES, VECTOR_INDEX_BYTES, ARTEFACT_ROW_BYTES = 160, 110, 300
TERM_BYTES, POSTING_BYTES, DIMENSION_BYTES = 10, 2, 2


def index_bytes(chunks: Sequence[Chunk], dimension: int) -> int:
    """Return the size of the chunks' rows, their search rows, and their part of the graph and of the term index."""
    total, vector = 0.0, DIMENSION_BYTES * dimension
    for chunk in chunks:
        terms = len(term_counts(chunk.indexed_text))
        total += _chunk_row(chunk) + CHUNK_INDEX_BYTES + POSTING_BYTES * terms
        total += _with_page_slack(SEARCH_ROW_BYTES + TERM_BYTES * terms + vector) + _with_page_slack(
            GRAPH_NODE_BYTES + vector
        )
    return round(total)


def vector_bytes(dimension: int) -> int:
    """Return the size of one cached vector."""
    return round(_with_page_slack(VECTOR_ROW_BYTES + DIMENSION_BYTES * dimension)) + VECTOR_INDEX_BYTES


def artefact_bytes(value: object) -> int:
    return ARTEFACT_ROW_BYTES + len(zlib.compress(to_json(value)))


def _chunk_row(chunk: Chunk) -> float:
    """Estimate a row's size. Postgres compresses its largest fields until it is small enough, then moves them out."""
    texts = (chunk.content, chunk.section_title, chunk.parent_text, chunk.preamble)
    fields = [(float(len(each)), each) for each in (text.encode() for text in texts if text)]
    fields += [(JSONB_GROWTH * len(each), each) for each in map(to_json, (chunk.table, chunk.boxes, chunk.parts))]
    size = CHUNK_ROW_BYTES + sum(whole for whole, _ in fields)
    for whole, content in sorted(fields, reverse=True):
        packed = POSTGRES_COMPRESSION * len(zlib.compress(content)) * whole / len(content)
        if size > COMPRESSED_ABOVE and packed < 0.75 * whole:  # Postgres discards a compression that saves less
            size -= whole - packed
    return (
        _with_page_slack(size)
        if size <= COMPRESSED_ABOVE
        else size * _with_page_slack(COMPRESSED_ABOVE) / COMPRESSED_ABOVE + MOVED_BYTES
    )


def _with_page_slack(size: float) -> float:
    """Add a row's share of the half row that is left empty at the end of a page, on average."""
    return size * PAGE_BYTES / (PAGE_BYTES - min(size, PAGE_BYTES / 2) / 2)
