"""Writes parsed pages as Markdown."""

import re
from collections.abc import Iterator

from knowledge_pipeline.document import Block, BlockKind, PageKind, ParsedDocument
from knowledge_pipeline.errors import NotFoundError, UsageError

DEEPEST_HEADING = 6
# What would turn a document's own text into a heading, a fence or HTML. A span of code is matched to be left alone.
MARKUP = re.compile(r"^ {0,3}(?P<start>#{1,6}(?=\s)|```|~~~|=+ *$|-{3,} *$)|`[^`\n]+`|(?P<tag><)(?=[A-Za-z/!?])", re.M)


def as_markdown(parsed: ParsedDocument, first: int | None = None, last: int | None = None, page_offset: int = 0) -> str:
    """A comment such as `<!-- page 3 -->` begins each page, slide, sheet or topic."""
    lowest, highest = 1 - page_offset, len(parsed.pages) - page_offset
    first, last = lowest if first is None else first, highest if last is None else last
    if not lowest <= first <= highest:
        raise NotFoundError(f"there is no page {first}; the pages are {lowest} to {highest}")
    if last < first:
        raise UsageError(f"the pages {first} to {last} are in the wrong order")

    def parts() -> Iterator[str]:
        for page in parsed.pages[first - lowest : last - lowest + 1]:
            if parsed.page_kind is not PageKind.DOCUMENT:
                yield f"<!-- {parsed.page_kind} {page.number - page_offset} -->"
            yield from (_block(block) for block in page.blocks if block.has_text)

    return "\n\n".join(parts()) + "\n"


def _block(block: Block) -> str:
    if block.kind is BlockKind.CODE:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
        return f"{fence}\n{block.text}\n{fence}"
    text = MARKUP.sub(lambda found: "\\" + found[0].lstrip() if found.lastgroup else found[0], block.content)
    if block.kind is BlockKind.HEADING:
        return f"{'#' * min(max(block.level, 1), DEEPEST_HEADING)} {' '.join(text.split())}"
    return text
