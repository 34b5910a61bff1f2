"""Exports a library's searchable documents to `source/`, `parsed/manifest.json` and `parsed/chunks.jsonl`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from pydantic_core import to_json

from knowledge_pipeline.document import PARTIAL, SCANNED
from knowledge_pipeline.errors import ErrorCode, Fault, IngestError
from knowledge_pipeline.ingest.versions.gaps import backfill_command
from knowledge_pipeline.reports.export_folder import CHUNKS, MANIFEST, ExportFolder
from knowledge_pipeline.reports.folder_lock import locked_folder
from knowledge_pipeline.reports.paths import library_folder
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow, Summary, each_current
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.search.chunks import chunk_rows

AWAITING_MASK = "awaiting_mask"


@dataclass(frozen=True, slots=True)
class Export:
    """`copied` and `removed` count originals. `errors` names the documents of which a part had to be left out."""

    library: str
    folder: Path
    documents: int
    chunks: int
    copied: int
    removed: int
    errors: tuple[Fault, ...]


@dataclass(frozen=True, slots=True)
class _Entry:
    document: DocumentRow
    summary: Summary
    source_file: str | None
    chunks: list[dict[str, Any]]
    errors: list[Fault]


def export_library(store: Store, name: str, folder: Path | None = None) -> Export:
    """Write a snapshot of the library to `folder`, or else to its own folder in the data folder."""
    folder = (folder or library_folder(store.settings, name)).absolute()
    with locked_folder(store, folder), store.snapshot() as db:
        library = libraries.get(db, name)
        target = ExportFolder(folder, name)
        target.begin()
        try:
            documents, chunks, errors = _stage(store, db, library, target)
            removed = target.commit()
        finally:
            target.discard_staging()
    return Export(name, folder, documents, chunks, len(target.copied), removed, tuple(errors))


def _stage(store: Store, db: Db, library: LibraryRow, target: ExportFolder) -> tuple[int, int, list[Fault]]:
    active = generations.get(db, library.active_generation_id)
    documents, chunks, errors = 0, 0, []
    with (
        each_current(db, library.id) as current,
        _synced(target.staging / MANIFEST) as manifest,
        _synced(target.staging / CHUNKS) as lines,
    ):
        manifest.write(b"[")
        for document in current:
            entry = _entry(store, db, library, document, target)
            manifest.write(b",\n" if documents else b"\n")
            manifest.write(_one_line(_manifest_record(entry, active.profile.model if active else None)))
            lines.writelines(_one_line(record) + b"\n" for record in _chunk_records(entry))
            documents, chunks = documents + 1, chunks + len(entry.chunks)
            errors += entry.errors
        manifest.write(b"\n]\n")
    return documents, chunks, errors


def _entry(store: Store, db: Db, library: LibraryRow, document: DocumentRow, target: ExportFolder) -> _Entry:
    assert document.summary, "a current document has been through the pipeline"
    source_file, chunks, errors = None, [], []
    try:
        source_file = target.add_original(document.name, document.blob_sha, store.blobs)
    except IngestError as error:
        if error.code != ErrorCode.BLOB_MISSING:
            raise
        errors.append(Fault(error.code.value, f"the stored original of {document.name} is missing; ingest it again"))
    if document.awaits_masking:
        reason = f"the chunks of {document.name} are not masked yet, and were left out"
        errors.append(Fault(AWAITING_MASK, f"{reason}; run `{backfill_command(library.name)}` first", retryable=True))
    else:
        chunks = chunk_rows(db, document.id)
    return _Entry(document, document.summary, source_file, chunks, errors)


def _manifest_record(entry: _Entry, embedding_model: str | None) -> dict[str, Any]:
    document, summary = entry.document, entry.summary
    return {
        "document_id": document.id,
        "document_name": document.name,
        "library": document.library,
        "version": document.version,
        "source_file": entry.source_file,
        "sha256": document.blob_sha,
        "size": document.size,
        "source": document.source,
        "metadata": document.metadata,
        "readers": document.readers,
        "parse_status": document.status,
        "parse_quality": _parse_quality(summary),
        "parse_notes": list(map(str, summary.notes)),
        "page_kind": summary.page_kind,
        "page_count": summary.pages,
        "page_offset": document.page_offset,
        "scan_pages": summary.scan_pages,
        "unread_pages": document.unread_pages,
        "chunk_count": len(entry.chunks),
        "chunk_strategy": summary.chunk_strategy,
        "embedding_model": embedding_model,
        "quality": summary.quality,
        "indexed_at": document.published_at,
        "errors": entry.errors,
    }


def _chunk_records(entry: _Entry) -> Iterator[dict[str, Any]]:
    document = entry.document
    of_document = {"parse_quality": _parse_quality(entry.summary), "page_kind": entry.summary.page_kind}
    for chunk in entry.chunks:
        yield {
            "id": chunk["id"],
            "document_id": document.id,
            "document_name": document.name,
            "readers": document.readers,
            "chunk_index": chunk["chunk_index"],
            "content": chunk["content"],
            "embedding_ref": chunk["id"],
            **{key: chunk[key] for key in ("page_from", "page_to", "page_label", "section_title")},
            "metadata": {**{key: chunk[key] for key in ("chunk_type", "kind", "ocr")}, **of_document},
            **{key: chunk[key] for key in ("parent_text", "table_json", "boxes")},
        }


def _parse_quality(summary: Summary) -> str:
    codes = {note.code for note in summary.notes}
    return next((code for code in (SCANNED, PARTIAL) if code in codes), "good")


def _one_line(record: Mapping[str, Any]) -> bytes:
    line = to_json(record)
    for separator in "\x85\u2028\u2029":  # JSON allows these as they are, but many readers of lines break at them
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return line


@contextmanager
def _synced(path: Path) -> Iterator[IO[bytes]]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
