"""Joins neighbouring chunks again without repeating their overlaps, to make parents and late-chunking windows."""

from collections.abc import Sequence

from knowledge_pipeline.chunking.flows import BLOCK_GAP, Cut
from knowledge_pipeline.chunking.prose import Span


def stitched(cuts: Sequence[Cut], opening: str = "") -> tuple[str, list[Span]]:
    """Return `opening` followed by the text that the chunks were cut from, and each chunk's span in that."""
    texts, length = [opening], len(opening)
    found = []
    for before, cut in zip([None, *cuts], cuts, strict=False):
        if before and before.flow is cut.flow and before.span and cut.span:
            texts.append(cut.flow.text[before.span[1] : cut.span[1]])
        else:
            texts.append(BLOCK_GAP + cut.chunk.content if before else cut.chunk.content)
        length += len(texts[-1])
        found.append((length - len(cut.chunk.content), length))
    return "".join(texts), found


def seam(before: Cut, cut: Cut) -> int:
    """Rank the break between two chunks: 3 between sections, 2 between pages, 1 between blocks, and otherwise 0."""
    apart = (
        before.chunk.parts[-1].block != cut.chunk.parts[0].block,
        before.chunk.page_to != cut.chunk.page_from,
        before.flow.section != cut.flow.section,
    )
    return max((rank for rank, is_apart in enumerate(apart, 1) if is_apart), default=0)
