"""The results that the tools return to an agent."""

from dataclasses import dataclass

from knowledge_pipeline.api.facets import Facet
from knowledge_pipeline.api.outline import OutlineEntry
from knowledge_pipeline.api.tables import TableInfo
from knowledge_pipeline.api.types import Copy, Neighbour
from knowledge_pipeline.document import Box, Hyperlink, PageKind, TablePart


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage:
    """`url` is the public `document_url` if there is one, or else the `inspector_url`, which needs `kp up`.

    `relevance` runs from 0 to 1 and compares across queries. `copies` are other documents with this passage.
    `missing` are the query's names, numbers and periods that its document lacks, so it is about something else.
    `newer_status` is that of a later version or file that is not searchable, so the passage may be out of date.
    `superseded_by` names the edition in force, if this is an older one. A draft's rules do not hold.
    """

    citation: str
    content: str
    parent_text: str | None = None
    library: str
    document_name: str
    version: int
    page_kind: PageKind
    page_from: int
    page_to: int
    page_label: str
    section_title: str | None
    chunk_type: str
    kind: str
    chunk_id: str
    boxes: list[Box]
    url: str
    inspector_url: str
    document_url: str | None
    chunk_index: int | None
    metadata: dict[str, str]
    links: tuple[Hyperlink, ...]
    table_part: TablePart | None
    score: float | None = None
    relevance: float | None = None
    missing: tuple[str, ...] = ()
    copies: tuple[Copy, ...] = ()
    newer_version: int | None = None
    newer_status: str | None = None
    date: str | None = None
    is_draft: bool = False
    superseded_by: str | None = None
    amended_by: tuple[str, ...] = ()
    priority: int = 0
    neighbours: tuple[Neighbour, ...] | None = None


# A tool's result has no slots, because the SDK would mistake them for default values.
@dataclass(frozen=True)
class Found:
    hits: list[Passage]
    note: str | None
    query: str
    max_characters: int | None


@dataclass(frozen=True, kw_only=True)
class PageText:
    page: int
    first_page: int
    last_page: int
    is_scanned: bool
    passages: list[Passage]
    next_offset: int | None


@dataclass(frozen=True)
class Markdown:
    markdown: str
    citation: str
    next_offset: int | None


@dataclass(frozen=True)
class Outline:
    page_kind: PageKind
    sections: list[OutlineEntry]
    tables: list[TableInfo]
    next_offset: int | None


@dataclass(frozen=True, slots=True)
class ListedDocument:
    library: str
    document_name: str
    status: str
    page_kind: PageKind | None
    pages: int
    unread_pages: list[int]
    metadata: dict[str, str]


@dataclass(frozen=True)
class DocumentList:
    documents: list[ListedDocument]
    next_offset: int | None
    total: int
    facets: list[Facet]
    note: str | None
