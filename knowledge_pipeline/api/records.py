"""The results of operations on documents. Field names are the JSON keys."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from knowledge_pipeline.document import PageKind, Quality
from knowledge_pipeline.editions.dating import Dating
from knowledge_pipeline.errors import Fault
from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.intake.origins import describe_source
from knowledge_pipeline.ingest.intake.sources.changes import FileChange
from knowledge_pipeline.ingest.labels.changes import narrowed_note
from knowledge_pipeline.ingest.versions.gaps import unread_message
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.rows import adapter


@dataclass(frozen=True, slots=True, kw_only=True)
class IngestResult:
    """What an operation did to one document.

    Attributes:
        status: The document's status, or `skipped`, `rejected`, `deleted`, `would_delete` or `discarded`.
        embedded: How many chunks needed a new vector.
        notes: Warnings, each as `code: message`.
        unread_pages: The scan pages that no search can find.
        replaced: Where the previous version came from, if that was another file.
    """

    name: str
    status: str
    version: int | None = None
    chunks: int = 0
    embedded: int = 0
    error: Fault | None = None
    notes: tuple[str, ...] = ()
    unread_pages: tuple[int, ...] = ()
    replaced: str | None = None
    document_id: int | None = None

    @classmethod
    def of_admission(cls, admission: Admission, document: DocumentRow, status: str | None = None) -> Self:
        result = cls.of(document, "skipped" if admission.skipped else status)
        meanwhile = () if document.published_at else admission.meanwhile
        result = replace(result, notes=(*admission.notes, *meanwhile, *result.notes))
        if (old := admission.replaced) is None:
            return result
        note = f"replaced: it takes the place of version {old.version}, which came from {describe_source(old.source)}"
        return replace(result, replaced=describe_source(old.source), notes=(note, *result.notes))

    @classmethod
    def of(cls, document: DocumentRow, status: str | None = None) -> Self:
        """Pass `status` if no work was done. A failed refresh is `failed`, though the old chunks still answer."""
        return cls(
            name=document.name,
            status=status or ("failed" if document.text_state == "failed" else document.status),
            version=document.version,
            chunks=document.summary.chunks if document.summary and status not in ("deleted", "discarded") else 0,
            embedded=0 if status else document.encoded,
            error=None if status else document.error,
            notes=notes_of(document) if status in (None, "skipped") else (),
            unread_pages=() if status == "deleted" else document.unread_pages,
            document_id=document.id,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class DocumentInfo:
    """One version of a document. A followed file that was refused has the status `rejected` and no version.

    Attributes:
        id: Names this version in HTTP routes.
        is_current: Whether this version answers searches.
        searchable_version: In a listing, the version of this name that answers searches.
        searchable_readers: The readers of that version.
        scan_pages: The pages that show something but have no usable text layer.
        unread_pages: The scan pages that no search can find.
        quality: The findings, and counts of personal data.
        notes: Warnings, each as `code: message`.
        retry_at: When `kp up` tries again after a temporary error.
        is_owed: Whether work is queued or running, which can be so even for a `ready` document.
        step: `queued`, or the asset in progress, which has finished `done` of `total` items.
        metadata: The tags.
        date: The document's own date. `date_from` says where it was found.
        readers: The groups that may read it, or null if it is open.
        readers_from: `person` or `source`, whichever set the readers.
    """

    name: str
    status: str
    id: int | None = None
    version: int | None = None
    is_current: bool = False
    searchable_version: int | None = None
    searchable_readers: tuple[str, ...] | None = None
    chunk_strategy: str | None = None
    embedding_model: str | None = None
    chunks: int = 0
    pages: int = 0
    page_kind: PageKind | None = None
    scan_pages: tuple[int, ...] = ()
    unread_pages: tuple[int, ...] = ()
    quality: Quality | None = None
    notes: tuple[str, ...] = ()
    error: Fault | None = None
    retry_at: datetime | None = None
    is_owed: bool = False
    step: str | None = None
    done: int = 0
    total: int = 0
    size: int | None = None
    source: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    date: str | None = None
    date_from: str | None = None
    is_draft: bool = False
    readers: tuple[str, ...] | None = None
    readers_from: str | None = None
    updated_at: datetime | None = None
    deleted_at: datetime | None = None
    restorable_until: datetime | None = None

    @classmethod
    def of(cls, document: DocumentRow) -> Self:
        summary, dating = document.summary, adapter(Dating).validate_python(document.dating or {})
        made = ("chunk_strategy", "embedding_model", "chunks", "pages", "page_kind", "scan_pages", "quality")
        state = ("status", "is_current", "error", "retry_at", "is_owed", "done", "total", "unread_pages", "deleted_at")
        identity = ("name", "id", "version", "size", "source", "metadata", "readers")
        return cls(
            **{name: getattr(document, name) for name in (*identity, *state)},
            **{name: getattr(summary, name) for name in made if summary},
            step=document.step or ("queued" if document.is_owed else None),
            date=str(dating.date) if dating.date else None,
            date_from=dating.date_from,
            is_draft=dating.is_draft,
            readers_from="person" if document.own.readers_by else "source" if document.ruled.readers_by else None,
            notes=notes_of(document),
            updated_at=document.published_at or document.created_at,
        )


def entry_of(change: FileChange) -> Admission | IngestResult:
    """Return a sweep's change as `results_of` takes it."""
    outcome = change.outcome
    if isinstance(outcome, Admission):
        return outcome
    if isinstance(outcome, Fault):
        return IngestResult(name=change.name, status="rejected", error=outcome)
    if outcome is None:
        note = "stays_deleted: a person deleted this content, so it stays out until it changes or is restored"
        return IngestResult(name=change.name, status="skipped", notes=(note,))
    return IngestResult.of(outcome, "deleted")


def notes_of(document: DocumentRow) -> tuple[str, ...]:
    notes = [str(note) for note in document.summary.notes] if document.summary else []
    if unread := unread_message(document):
        notes.append(f"unread_pages: {unread}")
    if document.awaits_masking:
        notes.append("awaiting_mask: it is out of search until its personal data is masked")
    if document.is_current and document.readers != document.given.readers:
        notes.append(narrowed_note(document.version, document.readers))
    if document.visual_state in ("pending", "processing"):
        notes.append("visual_pending: its scanned pages are still to be encoded")
    if document.preview_error:
        notes.append(f"no_preview: {document.preview_error.message}")
    return tuple(notes)
