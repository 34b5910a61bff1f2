"""A stored document's outline, and its sections as Markdown."""

from dataclasses import dataclass, replace
from itertools import accumulate

from knowledge_pipeline.api.citations import place
from knowledge_pipeline.api.documents import contents_of
from knowledge_pipeline.api.markdown import stored_pages
from knowledge_pipeline.contents.structure import find_span, spans_of
from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.parsing.to_markdown import as_markdown
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store


@dataclass(frozen=True, slots=True, kw_only=True)
class OutlineEntry:
    """A section, which can be asked for as `#position`. Its pages and `characters` include the sections under it."""

    position: int
    section_title: str
    level: int
    page_from: int
    page_to: int
    characters: int


@dataclass(frozen=True, slots=True)
class Excerpt:
    markdown: str
    citation: str


def outline(store: Store, document: DocumentRow, parsed: ParsedDocument | None = None) -> list[OutlineEntry]:
    """Return the sections of the confirmed contents, or else the headings. Pass the pages if they are loaded."""
    parsed, shift = parsed or stored_pages(store, document), document.page_offset
    ends = list(accumulate((sum(map(len, block.texts())) for block in parsed.blocks()), initial=0))
    return [
        OutlineEntry(
            position=position,
            section_title=span.title,
            level=span.level,
            page_from=span.page_from - shift,
            page_to=span.page_to - shift,
            characters=max(ends[span.stop] - ends[span.start], 0),
        )
        for position, span in enumerate(spans_of(parsed, contents_of(store, document)), 1)
    ]


def excerpt(
    store: Store, document: DocumentRow, first: int | None = None, last: int | None = None, section: str | None = None
) -> Excerpt:
    """Return a version, a range of its pages or a section. Pages count as a hit's `page_from` does."""
    if section is not None and (first, last) != (None, None):
        raise UsageError("give a section or pages, not both")
    parsed, shift, title = stored_pages(store, document), document.page_offset, None
    if section is not None:
        span = find_span(parsed, spans_of(parsed, contents_of(store, document)), section)
        starts = accumulate((len(page.blocks) for page in parsed.pages), initial=0)
        pages = (
            replace(page, blocks=page.blocks[max(span.start - at, 0) : max(span.stop - at, 0)])
            for page, at in zip(parsed.pages, starts, strict=False)
        )
        parsed, first, last = replace(parsed, pages=tuple(pages)), span.page_from - shift, span.page_to - shift
        title = span.title
    text, highest = as_markdown(parsed, first, last, shift), len(parsed.pages) - shift
    first, last = 1 - shift if first is None else first, highest if last is None else min(last, highest)
    where = place(parsed.page_kind, first, last, title)
    return Excerpt(text, f"{document.library}/{document.name} (v{document.version}), {where}")
