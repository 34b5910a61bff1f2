"""`parent_child`: recursive chunks are searched, and each hit also returns its section, or a bounded part of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from knowledge_pipeline.chunking.flows import Cut
from knowledge_pipeline.chunking.packing import ALWAYS, Piece, pack
from knowledge_pipeline.chunking.recursive import recursive_cuts
from knowledge_pipeline.chunking.stitching import seam, stitched
from knowledge_pipeline.chunking.tokens import TokenLimit
from knowledge_pipeline.chunking.tools import ChunkTools
from knowledge_pipeline.document import Chunk, ParsedDocument
from knowledge_pipeline.settings import ChunkSettings

PARENT_CHARACTERS = 4_000  # a full page of English, so that five results still fit a small model's prompt
MIN_CHILDREN = 2  # a parent has room for at least this many full chunks, whatever the chunk size


def parent_child(parsed: ParsedDocument, settings: ChunkSettings, tools: ChunkTools) -> list[Chunk]:
    size = max(PARENT_CHARACTERS, MIN_CHILDREN * settings.chunk_size)
    cuts = recursive_cuts(parsed, settings, TokenLimit.of(tools.encoder))
    sections = groupby(cuts, key=lambda cut: cut.flow.section)
    return [child for _, section in sections for child in _with_parents(list(section), size)]


def _with_parents(section: Sequence[Cut], size: int) -> Iterator[Chunk]:
    text, spans = stitched(section)
    seams = (0, *(_seam(before, cut) for before, cut in pairwise(section)))
    pieces = [Piece(*span, rank) for span, rank in zip(spans, seams, strict=True)]
    for family in pack(pieces, (cut.chunk.content for cut in section), size):
        parent = text[spans[family[0]][0] : spans[family[-1]][1]]
        yield from (replace(section[child].chunk, parent_text=parent) for child in family)


def _seam(before: Cut, cut: Cut) -> float:
    """Rank a cut between two children.

    Text under no heading is always cut at a page break, so its page is its parent.
    """
    turns_page = before.chunk.page_from != cut.chunk.page_from
    return ALWAYS if turns_page and cut.chunk.section_title is None else seam(before, cut)
