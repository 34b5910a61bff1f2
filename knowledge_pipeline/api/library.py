"""The `Library` and `Workspace` classes of the Python API."""

import dataclasses
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from knowledge_pipeline.api import documents, ingest
from knowledge_pipeline.api.editions import SeriesInfo, list_series
from knowledge_pipeline.api.facets import Facet, list_facets
from knowledge_pipeline.api.filters import filter_of
from knowledge_pipeline.api.ingest import Offer
from knowledge_pipeline.api.labels import update_documents
from knowledge_pipeline.api.libraries import change_settings
from knowledge_pipeline.api.markdown import stored_pages
from knowledge_pipeline.api.masked_names import masked_for
from knowledge_pipeline.api.outline import OutlineEntry, excerpt, outline
from knowledge_pipeline.api.records import DocumentInfo, IngestResult
from knowledge_pipeline.api.search import Question, search_library, search_workspace
from knowledge_pipeline.api.store import store_at
from knowledge_pipeline.api.tables import TableAnswer, TableInfo, TableQuery, frames_of, list_tables, query_table
from knowledge_pipeline.api.tokens import OPERATOR
from knowledge_pipeline.api.waiter import waiting
from knowledge_pipeline.ingest.intake.names import normal_name
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.libraries import check_library_name
from knowledge_pipeline.retrieval.search import Answer, Hit
from knowledge_pipeline.search_options import SearchOptions, Where
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store

if TYPE_CHECKING:
    import pandas as pd


class Library:
    """A set of documents that share settings and are searched together. `open_library` returns one."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self.name = name

    def ingest(
        self,
        *paths: str | os.PathLike[str],
        prefix: str = "",
        metadata: Mapping[str, str] | None = None,
        replace: bool = False,
        readers: Sequence[str] | None = None,
    ) -> list[IngestResult]:
        """Store files and folders, run the assets in Dagster, and wait. `metadata` sets tags.

        A file found in a folder may take over the name of another file's document only with `replace`.
        Without `readers` a document keeps the readers that it has, and an empty list opens it to everyone.
        """
        return self._ingest(ingest.offers_of(self._store, paths, prefix, metadata, replaces=replace, readers=readers))

    def ingest_bytes(
        self, name: str, data: bytes, *, metadata: Mapping[str, str] | None = None, readers: Sequence[str] | None = None
    ) -> list[IngestResult]:
        """Ingest a file that is in memory, and wait. The suffix of `name` gives its format."""
        return self._ingest([dataclasses.replace(Upload.of_bytes(name, data), metadata=metadata, readers=readers)])

    def search(self, query: str, *, groups: Sequence[str] | None = None, **options: Unpack[SearchOptions]) -> list[Hit]:
        """Return the best chunks with their citations. With `groups`, search only what those groups may read."""
        question = Question(query=query, **options)
        return _hits(search_library(self._store, self.name, question, OPERATOR.acting_for(groups)))

    def documents(
        self,
        *,
        all_versions: bool = False,
        where: Where | None = None,
        folders: Sequence[str] | None = None,
        groups: Sequence[str] | None = None,
    ) -> list[DocumentInfo]:
        """List the documents, with the filters of a search."""
        keep, grant = filter_of(where, folders), OPERATOR.acting_for(groups)
        found, total = documents.documents_part(self._store, self.name, 0, None, all_versions, grant=grant, keep=keep)
        if note := documents.listing_note(self._store, [self.name], keep, total, grant):
            logging.getLogger(__name__).warning("%s", note)
        return found

    def facets(
        self, *, where: Where | None = None, folders: Sequence[str] | None = None, groups: Sequence[str] | None = None
    ) -> list[Facet]:
        """Count the searchable documents by tag, folder, format and chunk type."""
        return list_facets(self._store, self.name, filter_of(where, folders), OPERATOR.acting_for(groups))

    def markdown(
        self,
        name: str,
        *,
        page_from: int | None = None,
        page_to: int | None = None,
        section: str | None = None,
        version: int | None = None,
        groups: Sequence[str] | None = None,
    ) -> str:
        """Return a document as Markdown, or a range of its pages, or a section by its title or number."""
        return excerpt(self._store, self._version(name, groups, version), page_from, page_to, section).markdown

    def outline(self, name: str, *, groups: Sequence[str] | None = None) -> list[OutlineEntry]:
        """Return a document's sections with their pages and sizes."""
        return outline(self._store, self._version(name, groups))

    def tables(self, name: str, *, groups: Sequence[str] | None = None) -> list[TableInfo]:
        """Describe a document's tables."""
        return list_tables(self._store, self._version(name, groups))

    def table(
        self, name: str, table: int | None = None, *, groups: Sequence[str] | None = None, **query: Any
    ) -> TableAnswer:
        """Filter and aggregate a table. `query` takes the options of `kp table`, such as `where` and `sum`."""
        grant = OPERATOR.acting_for(groups)
        answer = query_table(self._store, self._version(name, groups), table, TableQuery(**query), grant)
        return masked_for(self._store, grant, answer, [self.name])

    def dataframes(self, name: str, *, groups: Sequence[str] | None = None) -> "list[pd.DataFrame]":
        """Return a document's tables with typed columns, and without their rows of totals."""
        document = self._version(name, groups)
        return frames_of(stored_pages(self._store, document), document.page_offset)

    def update(
        self,
        name: str,
        *,
        metadata: Mapping[str, str | None] | None = None,
        readers: Sequence[str] | None = None,
        readers_from_source: bool = False,
    ) -> DocumentInfo:
        """Set tags and replace the readers, at once and without a new version. A tag of None is removed.

        `name` may be an archive's, which changes all of its members and returns the first.
        """
        updated = update_documents(self._store, self.name, name, metadata, readers, readers_from_source)
        return next(iter(updated), DocumentInfo(name=name, status="deleted"))

    def editions(self, *, groups: Sequence[str] | None = None) -> list[SeriesInfo]:
        """Return the series of documents that are editions of one another."""
        return list_series(self._store, self.name, OPERATOR.acting_for(groups))

    def deleted(self, *, where: Where | None = None, folders: Sequence[str] | None = None) -> list[DocumentInfo]:
        """Return the deleted documents that can be restored."""
        return documents.list_deleted(self._store, self.name, keep=filter_of(where, folders))

    def configure(self, **settings: object) -> None:
        """Change settings, as `kp library set` does. Stored documents keep their chunks until `backfill`."""
        change_settings(self._store, self.name, settings)

    def backfill(self) -> list[IngestResult]:
        """Bring the stale documents up to date, and wait."""
        with waiting(self._store) as waiter:
            return ingest.backfill(self._store, self.name, waiter=waiter)

    def restore(self, name: str, version: int | None = None) -> IngestResult:
        """Bring back a deleted document, or make an earlier version's content the next version, and wait."""
        with waiting(self._store) as waiter:
            return _as_one(name, ingest.restore_version(self._store, self.name, name, version, waiter=waiter))

    def delete(self, name: str, *, purge: bool = False) -> IngestResult:
        """Take a document out of search. With `purge`, its versions and all that was derived from them go too."""
        return _as_one(name, documents.delete_document(self._store, self.name, name, purge))

    def delete_all(
        self, *, folder: str | None = None, source: str | None = None, purge: bool = False, dry_run: bool = False
    ) -> list[IngestResult]:
        """Delete the documents below a folder of the library, or those that came from a folder or URL."""
        return documents.delete_below(self._store, self.name, folder, source, purge, dry_run)

    def discard(self, name: str) -> IngestResult:
        """Discard a document's newest version, which failed. The version that answers searches stays."""
        return documents.discard_version(self._store, self.name, name)

    def _version(self, name: str, groups: Sequence[str] | None, version: int | None = None) -> DocumentRow:
        return documents.get_version(self._store, self.name, name, version, OPERATOR.acting_for(groups))

    def _ingest(self, offers: Iterable[Offer]) -> list[IngestResult]:
        self._store.create()
        with waiting(self._store) as waiter:
            return ingest.ingest(self._store, self.name, offers, waiter=waiter)


class Workspace:
    """Several libraries that are searched together. `open_workspace` returns one."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self.name = name

    def search(self, query: str, *, groups: Sequence[str] | None = None, **options: Unpack[SearchOptions]) -> list[Hit]:
        """Search the bound libraries. An option that is left out is the workspace's."""
        question = Question(query=query, **options)
        return _hits(search_workspace(self._store, self.name, question, OPERATOR.acting_for(groups)))


def open_library(
    name: str = "default", *, data_dir: str | os.PathLike[str] | None = None, database_url: str | None = None
) -> Library:
    """Return a library, which the first `ingest` or `configure` creates. Defaults come from `KP_*` variables."""
    check_library_name(name)
    return Library(store_at(data_dir=data_dir, database_url=database_url), name)


def open_workspace(
    name: str, *, data_dir: str | os.PathLike[str] | None = None, database_url: str | None = None
) -> Workspace:
    """Return a workspace that `kp workspace` has set up. Defaults come from `KP_*` variables."""
    return Workspace(store_at(data_dir=data_dir, database_url=database_url), name)


def _as_one(name: str, results: Sequence[IngestResult]) -> IngestResult:
    """Sum up the results of an archive's members, by the first that has an error."""
    first = next((result for result in results if result.error), results[0])
    if "/" not in first.name.removeprefix(normal_name(name))[:1]:
        return first
    notes = (f"members: {', '.join(result.name for result in results)}", *(n for each in results for n in each.notes))
    return IngestResult(name=name, status=first.status, error=first.error, notes=notes)


def _hits(answer: Answer) -> list[Hit]:
    if answer.note:  # with hits, it says that a model failed or a spelling was corrected
        logging.getLogger(__name__).log(logging.WARNING if answer.hits else logging.INFO, "%s", answer.note)
    return answer.hits
