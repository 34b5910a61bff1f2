"""A strategy that never joins blocks: each paragraph, cue or table is searched alone, under its heading."""

import textwrap

from knowledge_pipeline.plugins import BlockKind, BlockPart, Chunk, ChunkSettings, ChunkTools, ParsedDocument


def per_block(parsed: ParsedDocument, settings: ChunkSettings, tools: ChunkTools) -> list[Chunk]:
    chunks, title = [], None
    placed = ((page.number, block) for page in parsed.pages for block in page.blocks)
    for number, (page, block) in enumerate(placed):
        if block.kind is BlockKind.HEADING:
            title = block.text
            continue
        parts = (BlockPart(number),)  # this gives each chunk the block's boxes on the page
        for text in textwrap.wrap(block.content, settings.chunk_size, replace_whitespace=False):
            chunks.append(Chunk(text, page, page, title, parts=parts, preamble=title or "", ocr=block.ocr))
    return chunks
