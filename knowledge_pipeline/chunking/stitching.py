"""Putting neighbouring chunks together again, with each overlap once: for parents and for windows."""

from collections.abc import Sequence

from knowledge_pipeline.chunking.flows import BLOCK_GAP, Cut
from knowledge_pipeline.chunking.prose import Span


def stitched(cuts: Sequence[Cut], opening: str = "") -> tuple[str, list[Span]]:
    """The text that the chunks were cut from, after `opening`, and the span of each one's content in it."""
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
    """How far apart two neighbours stand: in other sections, on other pages, in other blocks, or in none of these."""
    apart = (
        before.chunk.parts[-1].block != cut.chunk.parts[0].block,
        before.chunk.page_to != cut.chunk.page_from,
        before.flow.section != cut.flow.section,
    )
    return max((rank for rank, is_apart in enumerate(apart, 1) if is_apart), default=0)
