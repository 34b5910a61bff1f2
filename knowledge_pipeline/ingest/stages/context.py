"""Derives what search knows beyond a chunk's own text: its document's identity, and its place among the pages."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from knowledge_pipeline.analysis.terms import label_terms, term_counts
from knowledge_pipeline.document import Chunk, ChunkRole, PageKind, ParsedDocument
from knowledge_pipeline.quality import mask_page_label, mask_path, mask_text
from knowledge_pipeline.store.context import Context, Field, Placing

OPENING_CHARACTERS = 1_500  # about a title page, which says whose document it is and of what period
TITLE_CHARACTERS = 300
PAGE_CHARACTERS = 6_000  # a full printed page; a longer page or section is split into several rows
BOILERPLATE_REPEATS = 3  # twice can be chance


def context_of(
    name: str,
    tags: Mapping[str, str],
    parsed: ParsedDocument,
    chunks: Sequence[Chunk],
    *,
    page_offset: int = 0,
    is_masked: bool = False,
) -> Context:
    """Return the context of a document's chunks. Nothing in it is encoded, so a new name or tag costs no vector."""
    labels = {
        page.number - page_offset: mask_page_label(page.label) if is_masked else page.label for page in parsed.pages
    }
    repeats = Counter(chunk.content for chunk in chunks)
    headings = {title: term_counts(title or "").keys() for title in {chunk.section_title for chunk in chunks}}
    placings = [
        Placing(
            row,
            [labels.get(page) for page in range(chunk.page_from, chunk.page_to + 1)],
            is_minor=chunk.role is not ChunkRole.BODY or repeats[chunk.content] >= BOILERPLATE_REPEATS,
            heading=headings[chunk.section_title],
        )
        for chunk, row in zip(chunks, _page_rows(chunks, parsed.page_kind), strict=True)
    ]
    identity = {Field.LABEL: label_terms(mask_path(name) if is_masked else name, tags)}
    if placings and placings[-1].page_row:  # in a document of one page, that page's row already holds these words
        title = "\n".join((mask_text(text) if is_masked else text) for text in (parsed.title, parsed.subject))
        opening = "\n".join(chunk.content for chunk in islice(chunks, OPENING_CHARACTERS // 10))
        identity[Field.TITLE] = term_counts(title[:TITLE_CHARACTERS]).keys() - identity[Field.LABEL]
        identity[Field.OPENING] = term_counts(opening[:OPENING_CHARACTERS]).keys() - identity[Field.TITLE]
    return Context(identity, placings)


def _page_rows(chunks: Sequence[Chunk], page_kind: PageKind) -> Iterator[int]:
    """Number each chunk by its page or slide. In other formats, a section takes the place of a page."""
    row, length, previous = -1, 0, None
    for chunk in chunks:
        place = (chunk.page_from, None if page_kind in (PageKind.PAGE, PageKind.SLIDE) else chunk.section_title)
        if place != previous or length > PAGE_CHARACTERS:
            row, length = row + 1, 0
        previous, length = place, length + len(chunk.content)
        yield row
