"""A library's documents and their versions."""

from typing import Annotated

from fastapi import Depends, Query, Response
from pydantic import Field

from knowledge_pipeline.api import documents, facets, ingest, originals, outline, tables
from knowledge_pipeline.api.editions import SeriesInfo, list_series
from knowledge_pipeline.api.filters import filter_of
from knowledge_pipeline.api.labels import update_documents
from knowledge_pipeline.api.records import DocumentInfo, IngestResult
from knowledge_pipeline.api.types import Filter
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import Body, DocumentId, LibraryName, TheDocument, TheGrant, TheStore, guarded
from knowledge_pipeline.server.responses import Accepted, accepted, download, note_header, records

known = guarded(auth.anyone_known, "/api/v1/documents", "Documents")
reading = guarded(auth.reader, "/api/v1/kb/{kb_id}/documents", "Documents")
writing = guarded(auth.writer, "/api/v1/kb/{kb_id}/documents", "Documents")
trash = guarded(auth.writer, "/api/v1/kb/{kb_id}/deleted", "Documents")
series = guarded(auth.reader, "/api/v1/kb/{kb_id}/editions", "Documents")
counting = guarded(auth.reader, "/api/v1/kb/{kb_id}/facets", "Documents")
routers = (known, reading, writing, trash, series, counting)

MOST_LISTED = 1_000
Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=1, le=MOST_LISTED)]
NamePart = Annotated[str, Query(description="Only names that contain this")]
Purge = Annotated[bool, Query(description="Also remove every version and all derived from it, now")]
Page = Annotated[int | None, Query(description="As a hit's `page_from` counts")]
MARKDOWN = "text/markdown"


async def _filter(
    where: Annotated[
        list[str], Query(default_factory=list, description="A condition on tags, as in a search. May repeat")
    ],
    folder: Annotated[list[str], Query(default_factory=list, description="Only below this folder. May repeat")],
) -> Filter:
    return filter_of(where, folder)


TheFilter = Annotated[Filter, Depends(_filter)]


class Labels(Body):
    metadata: dict[str, str | None] = Field({}, description="Tags to set; null removes one, and the others stay")
    readers: list[str] | None = Field(None, description="The groups that may read it; an empty list opens it to all")
    readers_from_source: bool = Field(
        False, description="Drop the readers set by hand, for those of its source's rules"
    )


class TableQuestion(Body):
    table: int | None = Field(None, description="Its number; needed if several tables have the columns")
    where: list[str] = Field([], description="Conditions that must all hold: Kind=Valves, 'Price>=10', Name~part")
    group_by: list[str] = Field([])
    count: bool = False
    sum: list[str] = Field([])
    mean: list[str] = Field([])
    min: list[str] = Field([])
    max: list[str] = Field([])
    columns: list[str] = Field([], description="The columns to show, if nothing is aggregated")
    sort: list[str] = Field([], description="Columns of the result; `-Price` falls")
    offset: int = 0
    limit: int = tables.TableQuery.limit


@reading.get("", response_model=list[DocumentInfo])
def list_documents(
    store: TheStore,
    grant: TheGrant,
    kb_id: LibraryName,
    keep: TheFilter,
    offset: Offset = 0,
    limit: Limit = 100,
    all_versions: Annotated[bool, Query(description="Also earlier and deleted versions")] = False,
    name: NamePart = "",
    start: Annotated[str, Query(description="Begin at this name, which is quicker than a large offset")] = "",
) -> Response:
    """List documents by name, with the keys of `kp documents`. The header `X-Total-Count` gives the total."""
    part, total = documents.documents_part(store, kb_id, offset, limit, all_versions, name, grant, start, keep)
    note = documents.listing_note(store, [kb_id], keep, total, grant)
    return records(part, {"X-Total-Count": str(total), **note_header(note)})


@counting.get("")
def list_facets(
    store: TheStore, grant: TheGrant, kb_id: LibraryName, keep: TheFilter, limit: Limit = facets.MOST_VALUES
) -> list[facets.Facet]:
    """Count the searchable documents by tag, folder, format and chunk type, with `limit` values of each."""
    return facets.list_facets(store, kb_id, keep, grant, limit)


@trash.get("", response_model=list[DocumentInfo])
def list_deleted(
    store: TheStore,
    grant: TheGrant,
    kb_id: LibraryName,
    keep: TheFilter,
    offset: Offset = 0,
    limit: Limit = 100,
    name: NamePart = "",
) -> Response:
    """List the deleted documents that can still be restored, each by the version that a restore should name."""
    found = [
        info for info in documents.list_deleted(store, kb_id, grant, keep) if name.casefold() in info.name.casefold()
    ]
    return records(found[offset : offset + limit], {"X-Total-Count": str(len(found))})


@series.get("", response_model=list[SeriesInfo])
def list_editions(
    store: TheStore, grant: TheGrant, kb_id: LibraryName, offset: Offset = 0, limit: Limit = 100
) -> Response:
    """List the series of editions, with the keys of `kp editions`. The header `X-Total-Count` gives the total."""
    found = list_series(store, kb_id, grant)
    return records(found[offset : offset + limit], {"X-Total-Count": str(len(found))})


@known.get("/{document_id}")
def locate_document(store: TheStore, grant: TheGrant, document_id: DocumentId) -> dict[str, str]:
    """Return the `library` that holds a document, for links that have only its id."""
    document = documents.find_document(store, document_id, grant)
    if document is None:
        raise auth.no_document(document_id)
    return {"library": document.library}


@reading.get("/{document_id}")
def read_document(document: TheDocument) -> DocumentInfo:
    """Return a version's status. While it is processed, `step`, `done` and `total` show its progress."""
    return DocumentInfo.of(document)


@reading.get("/{document_id}/versions")
def list_versions(store: TheStore, grant: TheGrant, document: TheDocument) -> list[DocumentInfo]:
    """List this document's versions, newest first. A read token gets no replaced or deleted one."""
    versions = documents.versions_of(store, document.library, document.shown_name, grant)
    return list(map(DocumentInfo.of, versions))


@reading.get("/{document_id}/original", response_class=Response)
def download_original(store: TheStore, document: TheDocument) -> Response:
    """Download the file as it was uploaded. It is never masked."""
    return download(document.name, originals.original(store, document))


@reading.get("/{document_id}/markdown", response_class=Response, responses={200: {"content": {MARKDOWN: {}}}})
def read_markdown(
    store: TheStore,
    document: TheDocument,
    page_from: Page = None,
    page_to: Page = None,
    section: Annotated[str | None, Query(description="A title, a printed number, or `#` and a position")] = None,
) -> Response:
    """Return the document, a range of its pages or a section as Markdown. It is masked if the library masks."""
    return Response(outline.excerpt(store, document, page_from, page_to, section).markdown, media_type=MARKDOWN)


@reading.get("/{document_id}/outline")
def read_outline(store: TheStore, document: TheDocument) -> list[outline.OutlineEntry]:
    """List the sections of the confirmed contents, or else the headings, with their pages and sizes."""
    return outline.outline(store, document)


@reading.get("/{document_id}/tables")
def list_tables(store: TheStore, document: TheDocument) -> list[tables.TableInfo]:
    """List the tables with their captions, columns and counts of rows. One that runs over pages is one table."""
    return tables.list_tables(store, document)


@reading.post("/{document_id}/tables/query")
def query_table(store: TheStore, grant: TheGrant, document: TheDocument, question: TableQuestion) -> tables.TableAnswer:
    """Filter, sort and aggregate a table, and cite the rows that were used."""
    query = tables.TableQuery(**question.model_dump(exclude={"table"}))
    return tables.query_table(store, document, question.table, query, grant)


@writing.patch("/{document_id}")
def update_document(store: TheStore, grant: TheGrant, document: TheDocument, labels: Labels) -> DocumentInfo:
    """Change the document's tags or readers. It applies at once, makes no version and encodes nothing."""
    return update_documents(store, document.library, document.name, **labels.model_dump(), grant=grant)[0]


@writing.delete("")
def delete_documents(
    store: TheStore,
    grant: TheGrant,
    kb_id: LibraryName,
    folder: Annotated[str | None, Query(description="The documents whose names lie below this folder")] = None,
    source: Annotated[str | None, Query(description="The documents that came from this folder or URL")] = None,
    purge: Purge = False,
    dry_run: Annotated[bool, Query(description="Only list them")] = False,
) -> list[IngestResult]:
    """Delete the documents of a folder or of a source."""
    return documents.delete_below(store, kb_id, folder, source, purge, dry_run, grant)


@writing.post("/{document_id}/restore", status_code=202)
def restore_version(store: TheStore, document: TheDocument) -> Accepted:
    """Make this version's content the next version."""
    return accepted(ingest.restore_version(store, document.library, document.name, document.version))


@writing.post("/{document_id}/retry", status_code=202)
def retry_document(store: TheStore, document: TheDocument) -> Accepted:
    """Retry a failed document."""
    return accepted(ingest.retry_version(store, document))


@writing.post("/{document_id}/discard")
def discard_version(store: TheStore, grant: TheGrant, document: TheDocument) -> IngestResult:
    """Delete this version, which failed. The earlier version that answers searches stays."""
    return documents.discard_version(store, document.library, document.name, document.version, grant)


@writing.delete("/{document_id}")
def delete_document(
    store: TheStore,
    document: TheDocument,
    purge: Purge = False,
) -> IngestResult:
    """Take the document out of search, whichever version is given. `KP_KEEP_DELETED_DAYS` limits a restore."""
    return documents.delete_document(store, document.library, document.name, purge)[0]
