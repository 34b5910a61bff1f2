"""The `Library` class of the Python API."""

import logging
import os
from collections.abc import Mapping, Sequence

from knowledge_pipeline.api import documents, ingest
from knowledge_pipeline.api.filters import Where
from knowledge_pipeline.api.libraries import change_settings
from knowledge_pipeline.api.records import DocumentInfo, IngestResult
from knowledge_pipeline.api.search import Question, search_library
from knowledge_pipeline.api.store import store_at
from knowledge_pipeline.api.waiter import waiting
from knowledge_pipeline.ingest.libraries import check_library_name
from knowledge_pipeline.retrieval.search import Hit
from knowledge_pipeline.settings import Mode
from knowledge_pipeline.store.database import Store


class Library:
    """Get one from `open_library`. A request that cannot be met raises `IngestError`; a bad file gives a result."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self.name = name

    def ingest(
        self,
        *paths: str | os.PathLike[str],
        prefix: str = "",
        metadata: Mapping[str, str] | None = None,
        replace: bool = False,
    ) -> list[IngestResult]:
        """Admit files and folders, run the assets in Dagster, and wait.

        A file in a folder takes the name of another file's document only with `replace`.
        """
        self._store.create()
        with waiting(self._store) as waiter:
            return ingest.ingest(waiter, self.name, ingest.offers_of(paths, prefix, metadata, replaces=replace))

    def search(
        self,
        query: str,
        *,
        mode: Mode = "hybrid",
        top_k: int = 10,
        chunk_types: Sequence[str] = (),
        documents: Sequence[str] = (),
        where: Where | None = None,
        rerank: bool = False,
        min_relevance: float | None = None,
    ) -> list[Hit]:
        """The best chunks, best first, each with its citation."""
        question = Question(
            query=query,
            mode=mode,
            top_k=top_k,
            chunk_types=chunk_types,
            documents=documents,
            where=where or {},
            rerank=rerank,
            min_relevance=min_relevance,
        )
        answer = search_library(self._store, self.name, question)
        if answer.note:  # with hits, it says that a model failed
            logging.getLogger(__name__).log(logging.WARNING if answer.hits else logging.INFO, "%s", answer.note)
        return answer.hits

    def documents(self, *, all_versions: bool = False) -> list[DocumentInfo]:
        return documents.list_documents(self._store, self.name, all_versions)

    def deleted(self) -> list[DocumentInfo]:
        """Return the deleted documents that can be restored."""
        return documents.list_deleted(self._store, self.name)

    def configure(self, **settings: object) -> None:
        """Change settings, as `kp library set` does. Stored documents keep their chunks until `backfill`."""
        change_settings(self._store, self.name, settings)

    def backfill(self) -> list[IngestResult]:
        """Bring the stale documents up to date, and wait."""
        with waiting(self._store) as waiter:
            return ingest.backfill(waiter, self.name)

    def restore(self, name: str, version: int | None = None) -> IngestResult:
        """Bring back a deleted document, or make an earlier version's content the next version, and wait."""
        with waiting(self._store) as waiter:
            return ingest.restore_version(waiter, self.name, name, version)

    def delete(self, name: str, *, purge: bool = False) -> IngestResult:
        """Take a document out of search. With `purge`, its versions and all that was derived from them go too."""
        return documents.delete_document(self._store, self.name, name, purge)

    def discard(self, name: str) -> IngestResult:
        """Discard a document's newest version, which failed. The version that answers searches stays."""
        return documents.discard_version(self._store, self.name, name)


def open_library(
    name: str = "default", *, data_dir: str | os.PathLike[str] | None = None, database_url: str | None = None
) -> Library:
    """Return a library, which the first `ingest` or `configure` creates. Defaults come from `KP_*` variables."""
    check_library_name(name)
    return Library(store_at(data_dir=data_dir, database_url=database_url), name)
