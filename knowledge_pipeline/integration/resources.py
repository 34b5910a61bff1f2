"""The public resource, through which a user's assets, ops and sensors reach the knowledge base."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Unpack

import dagster as dg
from pydantic import Field

from knowledge_pipeline.api.ingest import ingest, offers_of
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.records import DocumentInfo, IngestResult
from knowledge_pipeline.api.tables import frames_of
from knowledge_pipeline.document import Chunk, ParsedDocument
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.libraries import check_library_name
from knowledge_pipeline.ingest.stages.values import load_chunks, load_pages
from knowledge_pipeline.retrieval.search import Hit
from knowledge_pipeline.search_options import SearchOptions
from knowledge_pipeline.settings import Settings, validated
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store, open_store

if TYPE_CHECKING:
    import pandas as pd


class UnknownPartitionError(NotFoundError):
    """The store has no document with this key: it never had one, or the document was purged."""


class KnowledgeBase(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A knowledge base in Postgres. What is not given here is read from the `KP_*` variables."""

    data_dir: str | None = Field(default=None, description="The inbox, originals, exports and the private cluster.")
    database_url: str | None = Field(
        default=None, description="A Postgres server. Pass an `EnvVar`, since Dagster's UI shows a plain string."
    )
    blob_url: str | None = Field(default=None, description="An fsspec URL for originals, in place of the data folder.")
    service_url: str | None = Field(default=None, description="Where links in Dagster find the inspector.")

    @property
    def store(self) -> Store:
        given = {name: getattr(self, name) for name in KnowledgeBase.model_fields}
        store = open_store(validated(Settings, {name: value for name, value in given.items() if value}))
        store.create()  # the inbox's sensor may be the first to use it
        return store

    def library(self, name: str) -> Library:
        """Return a library, with all that the Python API can do."""
        check_library_name(name)
        return Library(self.store, name)

    def library_of(self, partition_key: str) -> Library:
        """Return the library that holds a partition's document."""
        return Library(self.store, self._row(partition_key).library)

    def search(
        self, library: str, query: str, *, groups: Sequence[str] | None = None, **options: Unpack[SearchOptions]
    ) -> list[Hit]:
        """Return the best chunks with their citations."""
        return self.library(library).search(query, groups=groups, **options)

    def admit(
        self,
        library: str,
        *paths: str | os.PathLike[str],
        prefix: str = "",
        metadata: Mapping[str, str] | None = None,
        replace: bool = False,
        readers: Sequence[str] | None = None,
    ) -> list[IngestResult]:
        """Store files and folders, and return a result for each at once. `documents_sensor` then runs them."""
        offers = offers_of(self.store, paths, prefix, metadata, replaces=replace, readers=readers)
        return ingest(self.store, library, offers)

    def admit_bytes(
        self,
        library: str,
        name: str,
        data: bytes,
        *,
        metadata: Mapping[str, str] | None = None,
        readers: Sequence[str] | None = None,
    ) -> IngestResult:
        """Store a file that is in memory, as `admit` does. The suffix of `name` gives its format."""
        upload = dataclasses.replace(Upload.of_bytes(name, data), metadata=metadata, readers=readers)
        return ingest(self.store, library, [upload])[0]

    def document(self, partition_key: str) -> DocumentInfo:
        """Return the name, version, status, tags and counts of a partition's document."""
        return DocumentInfo.of(self._row(partition_key))

    def pages(self, partition_key: str) -> ParsedDocument:
        """Return a partition's pages, masked if its library masks. A replaced or deleted version has none."""
        document = self._row(partition_key)
        return load_pages(self.store, document) if document.is_live else ParsedDocument(())

    def tables(self, partition_key: str) -> "list[pd.DataFrame]":
        """Return a partition's tables with typed columns and no rows of totals, masked if its library masks."""
        return frames_of(self.pages(partition_key), self._row(partition_key).page_offset)

    def chunks(self, partition_key: str) -> list[Chunk]:
        """Return a partition's chunks, masked if its library masks. A replaced or deleted version has none."""
        document = self._row(partition_key)
        return list(load_chunks(self.store, document)) if document.is_live else []

    def _row(self, partition_key: str) -> DocumentRow:
        with self.store.transaction() as db:
            if document := documents.by_key(db, partition_key):
                return document
        raise UnknownPartitionError(f"there is no document {partition_key!r}; a key looks like 'handbook/leave.pdf@v1'")
