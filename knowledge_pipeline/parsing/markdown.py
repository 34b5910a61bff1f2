"""Markdown to blocks."""

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument
from knowledge_pipeline.parsing.decoding import decode
from knowledge_pipeline.parsing.request import ParseRequest


def parse_markdown(request: ParseRequest) -> ParsedDocument:
    from markdown_it import MarkdownIt

    blocks, level = [], 0
    for token in MarkdownIt().parse(decode(request.path.read_bytes())):
        if token.type in ("fence", "code_block"):
            blocks.append(Block(BlockKind.CODE, token.content.rstrip()))
        elif token.content:
            blocks.append(Block(BlockKind.HEADING if level else BlockKind.PARAGRAPH, token.content, level))
        level = int(token.tag[1]) if token.type == "heading_open" else 0
    return ParsedDocument((Page(1, tuple(blocks)),))
