"""Puts documents into a library, and brings stored ones up to date. A call waits only if it has a `Waiter`."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from knowledge_pipeline.api import changes
from knowledge_pipeline.api.documents import members_of
from knowledge_pipeline.api.masked_names import under_real_names
from knowledge_pipeline.api.records import IngestResult, entry_of
from knowledge_pipeline.api.tokens import OPERATOR, Grant
from knowledge_pipeline.api.waiter import Waiter, lease_token_of, results_of
from knowledge_pipeline.contents import apply_contents, check_mappable
from knowledge_pipeline.document import Contents
from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError
from knowledge_pipeline.ingest.intake.admission import Admission, admit, queue_unfinished
from knowledge_pipeline.ingest.intake.archives import Members
from knowledge_pipeline.ingest.intake.chats import admit_chat
from knowledge_pipeline.ingest.intake.names import normal_name, prefixed, printable
from knowledge_pipeline.ingest.intake.sources.given import sweep_archive
from knowledge_pipeline.ingest.intake.sources.local import GivenFolder
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.labels.inheritance import label_container
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.ingest.versions.generations import switch_if_ready
from knowledge_pipeline.ingest.versions.restoring import locked_versions, restore
from knowledge_pipeline.ingest.versions.staleness import outdated, request_refresh
from knowledge_pipeline.parsing.archives import is_archive
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.labels import Labels
from knowledge_pipeline.store.catalog.readers import readable
from knowledge_pipeline.store.database import Store

Offer = Upload | IngestResult  # a file to admit, or its result if it is already rejected


@dataclass(frozen=True, slots=True, kw_only=True)
class PlannedRefresh(IngestResult):
    """What a backfill would do for a document: the settings that `changed`, and the assets to `recompute`."""

    changed: tuple[str, ...]
    recompute: tuple[str, ...]


def offers_of(
    store: Store,
    paths: Iterable[str | os.PathLike[str]],
    prefix: str = "",
    metadata: Mapping[str, str] | None = None,
    contents: Contents | None = None,
    replaces: bool = False,
    readers: Sequence[str] | None = None,
) -> list[Offer]:
    """Return files and folders as uploads, each named by its path below the folder that was given, under `prefix`.

    A file that is given by itself may replace another file's document. One in a folder may only with `replaces`.
    """
    offers: list[Offer] = []
    named: dict[tuple[str, str], Path] = {}  # by name and real path, so that one file given twice is no clash
    by_name = set()
    for path in map(Path, paths):
        if not path.is_dir():
            named[prefixed(prefix, path.name), os.path.realpath(path)] = path
            by_name.add(os.path.realpath(path))
            continue
        for page in GivenFolder(path, store.settings).pages(()):
            offers += [IngestResult(name=printable(str(path)), status="rejected", error=page.error)] * bool(page.error)
            for below in (each.path for each in page.files):
                named[prefixed(prefix, below), os.path.realpath(path / below)] = path / below
    if contents and len(named) != 1:
        raise UsageError("a table of contents belongs to one document; give exactly one file with it")
    uses = Counter(name for name, _ in named)
    for (name, real_path), file in named.items():
        try:
            if uses[name] > 1:
                reason = f"{printable(str(file))} and another input would both be named {printable(name)}"
                raise IngestError(ErrorCode.DUPLICATE_NAME, f"{reason}; ingest them apart, each with its own --prefix")
            upload = replace(Upload.of_path(name, file), metadata=metadata, contents=contents, readers=readers)
            found = replace(upload, replaces=replaces, readers_by="folder", is_named=False)
            offers.append(upload if real_path in by_name else found)
        except IngestError as error:
            offers.append(rejected(name, error))
    return offers


def ingest(store: Store, library: str, offers: Iterable[Offer], *, waiter: Waiter | None = None) -> list[IngestResult]:
    """Admit each file by itself, so that one refusal stops no other. The library is created if it is new."""
    ensure_library(store, library)
    return results_of(store, [each for offer in offers for each in _admitted(store, library, offer, waiter)], waiter)


def _admitted(store: Store, library: str, offer: Offer, waiter: Waiter | None) -> Iterator[Admission | IngestResult]:
    try:
        if isinstance(offer, IngestResult):
            yield offer
        elif is_archive(offer.name):
            yield from map(entry_of, sweep_archive(store, library, offer, lease_token_of(waiter)))
        else:
            yield from admit(store, library, [offer], lease_token_of(waiter))
    except IngestError as error:
        yield rejected(offer.name, error)


def upload(
    store: Store, library: str, uploads: Sequence[Upload], *, waiter: Waiter | None = None
) -> list[IngestResult]:
    """Admit all of the files or, if one is refused, none. A file in an archive is refused by itself, as in a folder."""
    uploads = under_real_names(store, library, uploads)
    for name, uses in Counter(each.name for each in uploads).items():
        if uses > 1:
            raise IngestError(ErrorCode.DUPLICATE_NAME, f"{uses} files are named {name}; give each its own name")
    archives = [each for each in uploads if is_archive(each.name)]
    for archive in archives:
        with Members(archive, store.settings) as members, store.transaction() as db:
            members.listed()
            # This refuses an archive that the caller may not read.
            label_container(db, libraries.get(db, library).id, archive.name, Labels(), archive.groups)
    admissions = admit(store, library, [each for each in uploads if not is_archive(each.name)], lease_token_of(waiter))
    unpacked = [each for archive in archives for each in _admitted(store, library, archive, waiter)]
    return results_of(store, [*admissions, *unpacked], waiter)


def import_chat(
    store: Store, library: str, log: Upload, may_drop: bool = False, *, waiter: Waiter | None = None
) -> list[IngestResult]:
    """Ingest a chat log. Without `may_drop`, one that lacks messages which its documents hold is refused."""
    ensure_library(store, library)
    (log,) = under_real_names(store, library, [log])
    admissions, leftover = admit_chat(store, library, log, may_drop, lease_token_of(waiter))
    return results_of(store, [*admissions, *(IngestResult.of(document, "deleted") for document in leftover)], waiter)


def set_contents(store: Store, document: DocumentRow, contents: Contents) -> list[IngestResult]:
    """Put a stored document under another table of contents, which parses and encodes nothing."""
    check_mappable(document.name)
    _check_newest(document)
    if document.summary:  # its pages are known, so a mapping that leaves them can be refused now
        apply_contents((), contents, document.summary.pages)
    stored = Upload.of_bytes(document.name, store.blobs.read(document.blob_sha))
    return upload(store, document.library, [replace(stored, contents=contents)])


def restore_version(
    store: Store, library: str, name: str, version: int | None = None, *, waiter: Waiter | None = None
) -> list[IngestResult]:
    """Restore a document, or the deleted members of an archive."""
    members = [each.name for each in members_of(store, library, name) if each.is_deleted and version is None]
    token = lease_token_of(waiter)
    restored = [restore(store, library, each, version, token) for each in members or [normal_name(name)]]
    return results_of(store, restored, waiter)


def backfill(
    store: Store, library: str, force: Collection[str] = (), grant: Grant = OPERATOR, *, waiter: Waiter | None = None
) -> list[IngestResult]:
    """Bring stale documents up to date. The stages in `force` are computed again for every document, cached or not.

    A caller that waits also has the library's alarms checked again, and shown in Dagster.
    """
    before = changes.alarms(store, library)
    queued = request_refresh(store, library, lease_token_of(waiter), force)
    results = results_of(store, queued, waiter.forcing(force) if waiter else None)
    switch_if_ready(store, library)
    if waiter:
        changes.recheck_alarms(store, library, before, did_work=bool(results))
    with store.transaction() as db:
        shown = readable(db, [each.document_id for each in results if each.document_id], grant.groups_in(library))
    return [each for each in results if each.document_id in shown]


def backfill_plan(store: Store, library: str, force: Collection[str] = ()) -> Iterator[PlannedRefresh]:
    for each in outdated(store, library, force):
        result = IngestResult.of(each.document, "stale" if each.changed else each.document.status)
        yield PlannedRefresh(
            **{name: getattr(result, name) for name in ("name", "status", "version", "chunks", "document_id")},
            changed=each.changed,
            recompute=each.recompute,
        )


def retry(store: Store, library: str, names: Sequence[str] = (), *, waiter: Waiter | None = None) -> list[IngestResult]:
    """Run again the documents that failed or never finished: the named ones, or all."""
    with store.transaction() as db:
        found = libraries.get(db, library, lock="share")
        named = [each for name in sorted(set(map(normal_name, names))) for each in locked_versions(db, found, name)]
        live = [each for each in named if each.is_live] if names else documents.live(db, found.id)
        token = lease_token_of(waiter)
        taken = [Admission(each.id, skipped=False) for each in live if queue_unfinished(db, each, token)]
    return results_of(store, taken, waiter)


def retry_version(store: Store, document: DocumentRow) -> list[IngestResult]:
    _check_newest(document)
    return retry(store, document.library, [document.name]) or [IngestResult.of(document, "skipped")]


def rejected(name: str, error: IngestError) -> IngestResult:
    """Turn a file's fault into its result. A fault of the request is raised."""
    if isinstance(error, UsageError):
        raise error
    return IngestResult(name=printable(name), status="rejected", error=error.fault)


def _check_newest(document: DocumentRow) -> None:
    if not document.is_newest:
        raise UsageError(f"version {document.version} of {document.name} was replaced or deleted; restore it first")
