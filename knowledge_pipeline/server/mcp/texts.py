"""Writes each result as the text that a model reads. The structured result beside it has every key."""

from collections.abc import Iterator
from functools import singledispatch

from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.api.passages import as_text, tags_text
from knowledge_pipeline.api.tables import ColumnInfo, TableAnswer, remarks_on
from knowledge_pipeline.document import PageKind, Table
from knowledge_pipeline.server.mcp.results import DocumentList, Found, Markdown, Outline, PageText


@singledispatch
def lines_of(result: object) -> Iterator[str]:
    raise NotImplementedError(type(result))


def text_of(result: object) -> str:
    return "\n".join(filter(None, lines_of(result)))


def _more(offset: int | None) -> str:
    return "" if offset is None else f"There is more: call again with offset={offset}."


def _pages(kind: PageKind, first: int, last: int) -> str:
    return "" if kind is PageKind.DOCUMENT else f"{kind} {first}{f'-{last}' * (last != first)}, "


@lines_of.register
def _found(found: Found) -> Iterator[str]:
    note = f"{'Note' if found.hits else 'No hits'}: {found.note}." if found.note else ""
    room = found.max_characters and found.max_characters - len(note) - bool(note)
    yield as_text(list(map(as_json, found.hits)), room, found.query)
    yield note


@lines_of.register
def _page(page: PageText) -> Iterator[str]:
    yield f"Page {page.page} of {page.first_page} to {page.last_page}{', a scan' * page.is_scanned}."
    yield as_text(list(map(as_json, page.passages)))
    yield _more(page.next_offset)


@lines_of.register
def _markdown(part: Markdown) -> Iterator[str]:
    yield from (f"{part.citation}\n", part.markdown, _more(part.next_offset))


@lines_of.register
def _listing(listing: DocumentList) -> Iterator[str]:
    yield f"Documents: {listing.total}" + (f"; {listing.note}" if listing.note else "")
    has_several = len({each.library for each in listing.documents} | {each.library for each in listing.facets}) > 1
    for facet in listing.facets:
        counts = ", ".join(f"{value} ({count})" for value, count in facet.counts.items())
        more = f" and {facet.distinct - len(facet.counts)} more" * (facet.distinct > len(facet.counts))
        yield f"{f'{facet.library}: ' * has_several}{facet.facet}{f' {facet.key}' * bool(facet.key)}: {counts}{more}"
    for each in listing.documents:
        facts = [each.document_name, f"library {each.library}" * has_several, each.status * (each.status != "ready")]
        facts += [f"{each.pages} {each.page_kind}s" * (each.pages > 1), tags_text(each.metadata)]
        facts += [f"unread pages {each.unread_pages}" * bool(each.unread_pages)]
        yield " | ".join(filter(None, facts))
    yield _more(listing.next_offset)


@lines_of.register
def _outline(outline: Outline) -> Iterator[str]:
    yield "" if outline.sections or outline.tables else "It has no headings and no tables."
    for each in outline.sections:
        pages = _pages(outline.page_kind, each.page_from, each.page_to)
        yield f"{' ' * (each.level - 1)}#{each.position} {each.section_title} ({pages}{each.characters} characters)"
    for table in outline.tables:
        title = ", ".join(filter(None, (table.section_title, table.caption)))
        pages = _pages(outline.page_kind, table.page_from, table.page_to)
        yield f"Table {table.table} {title} ({pages}{table.rows} rows): {'; '.join(map(_column, table.columns))}"
    yield _more(outline.next_offset)


def _column(column: ColumnInfo) -> str:
    return f"{column.name} ({', '.join(column.values) or ' in '.join(filter(None, (column.type, column.unit)))})"


@lines_of.register
def _table(answer: TableAnswer) -> Iterator[str]:
    rows = tuple(tuple("" if row[name] is None else str(row[name]) for name in answer.columns) for row in answer.rows)
    yield answer.citation
    yield Table(tuple(answer.columns), rows).markdown() if rows else "No row matches."
    yield from (f"Note: {remark}." for remark in remarks_on(answer))
