"""The tools that an agent may call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Unpack
from uuid import UUID

from mcp.server.mcpserver import Image
from pydantic import Field

from knowledge_pipeline.api import documents, libraries, originals, outline, pages, search, tables, workspaces
from knowledge_pipeline.api.citations import citation
from knowledge_pipeline.api.facets import list_facets
from knowledge_pipeline.api.filters import filter_of
from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.api.markdown import part_of, stored_pages
from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.api.types import Answer, Citation, DocumentRow, Hit, Store
from knowledge_pipeline.document import PageKind
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.search_options import OPTIONS, SearchOptions, Where, with_parameters
from knowledge_pipeline.server.mcp.results import (
    DocumentList,
    Found,
    ListedDocument,
    Markdown,
    Outline,
    PageText,
    Passage,
)
from knowledge_pipeline.server.mcp.texts import text_of

# An agent pays for every token that it is given.
MOST_HITS = 50
MOST_ROWS = 200
SECTIONS_AT_ONCE = 200
PASSAGES_AT_ONCE = 30
DOCUMENTS_AT_ONCE = 100
PICTURE_SIDE = 1_200
MARKDOWN_AT_ONCE = 20_000  # characters
# The search options that an agent may give, with their bounds.
SEARCH_OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("mode", "documents", "chunk_types", "folders", "where")},
    "top_k": {"ge": 1, "le": MOST_HITS},
    "min_relevance": {"ge": 0, "le": 1},
    "context": {"ge": 0, "le": 3},
    "per_document": {"ge": 1, "le": MOST_HITS},
    "max_characters": {"ge": 500},
}
EDITION_KEYS = ("date", "is_draft", "superseded_by", "amended_by", "priority")
Several = Sequence[str] | str
DocumentName = Annotated[str, Field(description="A hit's `document_name`")]
Library = Annotated[str | None, Field(description="A hit's `library`; needed only if two have a document of this name")]
Offset = Annotated[int, Field(ge=0, description="The `next_offset` of the call before")]


def _option(name: str, bounds: dict[str, Any]) -> object:
    hint, about = OPTIONS[name]
    return Annotated[hint, Field(description=about.help, **bounds)]


@dataclass(frozen=True, slots=True)
class Tools:
    """The tools over one scope. The docstring of each is what the agent is told of it."""

    store: Store
    name: str
    is_workspace: bool
    grant: Grant

    @with_parameters({name: _option(name, bounds) for name, bounds in SEARCH_OPTIONS.items()})
    def search(
        self,
        query: Annotated[str, Field(description="A question or some words, in Chinese or English")],
        **options: Unpack[SearchOptions],
    ) -> Found:
        """Find the passages that best answer a query, best first, each with its citation, tags and links.

        For "which documents say…", set `per_document` to 1. A passage marked `weak` or `lacks` may not answer.
        """
        budget = options.pop("max_characters", None)  # which here counts the citations too
        question = search.Question(query=query, **options)
        answer = search.search_scope(self.store, self.name, self.is_workspace, question, self.grant)
        passages = [self._hit(hit, query) for hit in answer.hits]

        def found(best: Answer, room: int | None = None) -> Found:
            return Found(passages[: len(best.hits)], best.note, query, room)

        return found(
            search.within(answer, budget, lambda best: len(text_of(found(best)))) if budget else answer, budget
        )

    def read_page(
        self,
        document_name: DocumentName,
        page: Annotated[int | None, Field(description="A page, slide, sheet or topic, as `page_from` counts")] = None,
        chunk_id: Annotated[UUID | None, Field(description="A hit's, to read the part of its page around it")] = None,
        offset: Offset | None = None,
        library: Library = None,
    ) -> PageText:
        """Read a page's passages in order, each with its citation. Word, HTML and text files are one long page."""
        document = self._document(document_name, library)
        physical = None if page is None else self._physical(document, page)
        view = pages.view_page(self.store, document, physical, chunk_id=chunk_id, offset=offset, limit=PASSAGES_AT_ONCE)
        shift, end = document.page_offset, view.offset + len(view.chunks)
        return PageText(
            page=view.printed_page,
            first_page=1 - shift,
            last_page=view.pages - shift,
            is_scanned=view.page in pages.parsed_summary(document).scan_pages,
            passages=[self._passage(chunk) for chunk in view.chunks],
            next_offset=end if end < view.total else None,
        )

    def read_markdown(
        self,
        document_name: DocumentName,
        page_from: Annotated[int | None, Field(description="The first page, as a hit's counts")] = None,
        page_to: Annotated[int | None, Field(description="The last page")] = None,
        section: Annotated[str | None, Field(description="A title, a number such as 4.2, or the outline's #7")] = None,
        offset: Offset = 0,
        library: Library = None,
    ) -> Markdown:
        """Read a section, a range of pages or a whole document as Markdown, with its tables and links."""
        whole = outline.excerpt(self.store, self._document(document_name, library), page_from, page_to, section)
        text, end = part_of(whole.markdown, offset, MARKDOWN_AT_ONCE)
        return Markdown(text, whole.citation, end)

    def outline(self, document_name: DocumentName, offset: Offset = 0, library: Library = None) -> Outline:
        """List a document's sections with their pages and sizes, and its tables with their columns."""
        document, end = self._document(document_name, library), offset + SECTIONS_AT_ONCE
        parsed = stored_pages(self.store, document)
        sections, found = outline.outline(self.store, document, parsed), tables.tables_in(parsed, document.page_offset)
        has_more = end < max(len(sections), len(found))
        return Outline(parsed.page_kind, sections[offset:end], found[offset:end], end if has_more else None)

    def query_table(
        self,
        document_name: DocumentName,
        *,
        table: Annotated[int | None, Field(description="Its number in a hit or the outline")] = None,
        where: Annotated[
            Several,
            Field(description="All must hold: Kind=Valves, 'Kind in A,B', 'Price>=10', 'Date<2024-03', Name~part"),
        ] = (),
        group_by: Several = (),
        count: bool = False,
        sum: Several = (),
        mean: Several = (),
        min: Several = (),
        max: Several = (),
        columns: Annotated[Several, Field(description="Show only these, if nothing is aggregated")] = (),
        sort: Annotated[Several, Field(description="Columns of the result; -Price falls")] = (),
        offset: Annotated[int, Field(ge=0)] = 0,
        limit: Annotated[int, Field(ge=1, le=MOST_ROWS)] = tables.TableQuery.limit,
        library: Library = None,
    ) -> tables.TableAnswer:
        """Filter, sort, count, sum or average a whole table, however long. Never add up a hit's rows yourself.

        The lists name columns. Rows of totals are left out, and `min` and `max` also show the row that has the value.
        """
        figures: dict[str, Any] = {"count": count, "sum": sum, "mean": mean, "min": min, "max": max}
        query = tables.TableQuery(
            where=where, group_by=group_by, **figures, columns=columns, sort=sort, offset=offset, limit=limit
        )
        return tables.query_table(self.store, self._document(document_name, library), table, query, self.grant)

    def view_page(
        self,
        document_name: DocumentName,
        page: Annotated[int, Field(description="A page or slide, as `page_from` counts")],
        library: Library = None,
    ) -> Image:
        """See a page of a PDF, an image or a presentation as a picture: for figures, and scans that have no text."""
        document = self._document(document_name, library)
        if libraries.library_info(self.store, document.library).settings.pii_mask:
            raise UsageError(f"{document.library} masks personal data, which a picture would show; use read_page")
        if pages.parsed_summary(document).page_kind not in (PageKind.PAGE, PageKind.SLIDE):
            raise UsageError(f"{document.name} is not cited by pages that can be drawn; use read_page")
        png = originals.page_image(self.store, document, self._physical(document, page), PICTURE_SIDE)
        return Image(data=png, format="png")

    def list_documents(
        self,
        name_part: Annotated[str, Field(description="Only names that contain this")] = "",
        offset: Offset = 0,
        where: Annotated[Where | None, Field(description=OPTIONS["where"][1].help)] = None,
        folders: Annotated[Several, Field(description=OPTIONS["folders"][1].help)] = (),
        facets: Annotated[
            bool, Field(description="Give the tags, values, folders and types with counts instead")
        ] = False,
    ) -> DocumentList:
        """List the documents with their tags. Search cannot find `unread_pages`, but `view_page` shows them."""
        listed: list[ListedDocument] = []
        passed, scope, keep = 0, self.libraries(), filter_of(where, folders)
        for library in scope:
            room = 0 if facets else DOCUMENTS_AT_ONCE - len(listed)
            part, total = documents.documents_part(
                self.store, library, max(offset - passed, 0), room, False, name_part, self.grant, keep=keep
            )
            listed += [
                ListedDocument(
                    library, info.name, info.status, info.page_kind, info.pages, list(info.unread_pages), info.metadata
                )
                for info in part
            ]
            passed += total
        end, note = offset + len(listed), documents.listing_note(self.store, scope, keep, passed, self.grant)
        counted = [each for library in scope if facets for each in list_facets(self.store, library, keep, self.grant)]
        return DocumentList(listed, end if end < passed and not facets else None, passed, counted, note)

    def libraries(self) -> list[str]:
        """Return the libraries in scope. A workspace's bindings may change while the server runs."""
        if not self.is_workspace:
            return [libraries.library_info(self.store, self.name).name]
        workspace = workspaces.visible_workspace(self.store, self.name, self.grant)
        floor = workspace.settings.min_priority
        return [bound.library for bound in workspace.bindings if floor is None or bound.priority >= floor]

    def _document(self, name: str, library: str | None) -> DocumentRow:
        searched = [each for each in self.libraries() if library in (None, each)]
        versions = (row for each in searched for row in documents.versions_of(self.store, each, name, self.grant))
        found = [row for row in versions if row.is_current]
        head, _, rest = name.partition("/")
        if not found and head in searched and rest:  # the name as a citation has it
            found = [row for row in documents.versions_of(self.store, head, rest, self.grant) if row.is_current]
        if not found:
            raise NotFoundError(f"there is no searchable document {name!r} here; list_documents lists the documents")
        if len(found) > 1:
            raise UsageError(f"{name} is in {' and '.join(row.library for row in found)}; say which `library`")
        return found[0]

    def _physical(self, document: DocumentRow, printed: int) -> int:
        shift, count = document.page_offset, pages.parsed_summary(document).pages
        if not 1 <= printed + shift <= count:
            raise NotFoundError(f"{document.name} has no page {printed}; its pages are {1 - shift} to {count - shift}")
        return printed + shift

    def _hit(self, hit: Hit, query: str) -> Passage:
        kept = ("parent_text", "missing", "copies", "newer_version", "newer_status", "neighbours", *EDITION_KEYS)
        passage = self._passage(hit, pages.page_with_words(hit, query))
        passage = replace(passage, score=round(hit.score, 3), relevance=round(hit.relevance, 3))
        return replace(passage, **{name: getattr(hit, name) for name in kept})

    def _passage(self, chunk: Citation, page: int | None = None) -> Passage:
        kept = ("content", "library", "document_name", "version", "page_kind", "page_from", "page_to", "section_title")
        anchor = f"chunk={chunk.chunk_id}" if chunk.content else f"page={chunk.boxes[0].page}"
        anchor += f"&page={page}" if page else ""
        inspector = f"{self.store.settings.service_url}/#/documents/{chunk.document_id}?{anchor}"
        return Passage(
            **{name: getattr(chunk, name) for name in ("chunk_index", "metadata", "links", "table_part")},
            **{name: getattr(chunk, name) for name in (*kept, "page_label", "chunk_type", "kind", "chunk_id")},
            citation=citation(as_json(chunk)),
            boxes=[box for box in chunk.boxes if box.row is None],  # a table has one for each cell
            url=chunk.url or inspector,
            inspector_url=inspector,
            document_url=chunk.url,
        )
