"""A library's documents and their versions: finding, listing and deleting them.

A function that takes a `Grant` treats a document that its groups may not read as missing.
"""

from collections.abc import Sequence
from dataclasses import replace

from knowledge_pipeline.api.facets import NO_FILTER, for_caller, unknown_in
from knowledge_pipeline.api.filters import explain_no_match, folder_prefix
from knowledge_pipeline.api.masked_names import masked_for, name_for, real_name
from knowledge_pipeline.api.records import DocumentInfo, IngestResult
from knowledge_pipeline.api.tokens import OPERATOR, Grant
from knowledge_pipeline.document import Contents
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.names import normal_name, printable
from knowledge_pipeline.ingest.intake.sources.source import source_url
from knowledge_pipeline.ingest.labels.changes import describe_readers, narrowed_note
from knowledge_pipeline.ingest.versions import deletion
from knowledge_pipeline.ingest.versions.garbage import collect_garbage as collect_garbage
from knowledge_pipeline.ingest.versions.masking import masked_contents
from knowledge_pipeline.parsing.archives import is_archive
from knowledge_pipeline.reports.refresh import refresh_export_and_report
from knowledge_pipeline.store.catalog import documents, libraries, listings
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.listings import DocumentQuery
from knowledge_pipeline.store.catalog.names import stop_withholding
from knowledge_pipeline.store.catalog.readers import readable
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.intake import seen
from knowledge_pipeline.store.search import facets
from knowledge_pipeline.store.search.filters import Filter


def documents_part(
    store: Store,
    library: str,
    offset: int,
    limit: int | None,
    all_versions: bool = False,
    name_part: str = "",
    grant: Grant = OPERATOR,
    start: str = "",
    keep: Filter = NO_FILTER,
) -> tuple[list[DocumentInfo], int]:
    """List the documents, and then the refused files. Return a slice from the name `start` on, and the total."""
    wanted, groups = printable(normal_name(name_part)), grant.groups_in(library)
    with store.snapshot() as db:
        listing = DocumentQuery(libraries.get(db, library).id, groups, all_versions, not grant.may_write(library))
        listing = replace(listing, name_part=wanted, by_shown_name=not grant.sees_unmasked_names)
        shown = name_for(db, library, grant)
        if keep != NO_FILTER:
            listing = replace(listing, keep=for_caller(keep, library, grant))
        listing = listings.with_candidates(db, listing)
        ids = listings.document_ids(db, listing, first := printable(normal_name(start)), offset, limit)
        refused = [
            DocumentInfo(name=file.name, status="rejected", error=file.error)
            for file in seen.refused(db, listing.library_id, groups)
            if wanted.lower() in shown(file.name).lower()
            and not keep.conditions
            and shown(file.name).startswith((*keep.folders,) or "")
        ]
        passed = 0 if ids or not offset else offset - listings.length(db, listing, first)
        rows = {row.id: row for row in documents.by_ids(db, ids)}
        answering = listings.answering_versions(db, [row.name_id for row in rows.values()], groups)
        total = listings.length(db, listing) + len(refused)
    part = []
    for row in map(rows.__getitem__, ids):
        version, readers = answering.get(row.name_id, (None, None))
        info = replace(DocumentInfo.of(row), searchable_version=version, searchable_readers=readers)
        if version and row.is_newest and readers != row.readers:
            info = replace(info, notes=(narrowed_note(version, readers), *info.notes))
        part.append(info)
    return masked_for(store, grant, [*part, *refused[passed:]][:limit], [library]), total


def listing_note(store: Store, scope: Sequence[str], keep: Filter, total: int, grant: Grant = OPERATOR) -> str | None:
    """Return a note if the filter names a tag, value or folder that no document has."""
    doubt = None if total else explain_no_match([each for alternatives in keep.conditions for each in alternatives])
    return masked_for(store, grant, doubt or unknown_in(store, scope, keep, grant, is_empty=not total), scope)


def find_document(store: Store, document_id: int, grant: Grant = OPERATOR) -> DocumentRow | None:
    with store.snapshot() as db:
        return next(iter(_visible(db, documents.by_ids(db, [document_id]), grant)), None)


def versions_of(store: Store, library: str, name: str, grant: Grant = OPERATOR) -> list[DocumentRow]:
    """Return a name's versions, newest first."""
    with store.snapshot() as db:
        found = libraries.get(db, library)
        return _visible(
            db, documents.versions(db, found.id, real_name(db, found, grant, printable(normal_name(name)))), grant
        )


def get_version(
    store: Store, library: str, name: str, version: int | None = None, grant: Grant = OPERATOR
) -> DocumentRow:
    """Return a version of a name, by default the one that answers searches."""
    for each in versions_of(store, library, name, grant):
        if each.is_current if version is None else each.version == version:
            return each
    what = "searchable document" if version is None else f"version {version} of"
    raise NotFoundError(f"there is no {what} {name!r} in {library}; `kp documents` shows those there are")


def list_deleted(store: Store, library: str, grant: Grant = OPERATOR, keep: Filter = NO_FILTER) -> list[DocumentInfo]:
    """Return the deleted documents that can be restored, each by the version that a restore would bring back."""
    with store.snapshot() as db:
        library_id = libraries.get(db, library).id
        deleted = _visible(db, documents.deleted(db, library_id), grant)
        passing = facets.passing_ids(db, library_id, for_caller(keep, library, grant), [each.id for each in deleted])
    kept_for = store.settings.keep_deleted
    infos = [
        replace(DocumentInfo.of(each), restorable_until=each.deleted_at and each.deleted_at + kept_for)
        for each in deleted
        if each.id in passing
    ]
    return masked_for(store, grant, infos, [library])


def members_of(store: Store, library: str, name: str) -> list[DocumentRow]:
    """If the name is an archive's, return the last version of each member, deleted or not."""
    with store.snapshot() as db:
        folder = printable(normal_name(name)) + "/"
        return documents.in_folder(db, libraries.get(db, library).id, folder) if is_archive(name) else []


def delete_document(store: Store, library: str, name: str, purge: bool = False) -> list[IngestResult]:
    """Take a document, or an archive's members, out of search.

    A purge removes them for good. Its notes name the source files that still exist.
    """
    if any(purge or member.is_live for member in members_of(store, library, name)):
        return delete_below(store, library, name, purge=purge)
    return _delete(store, library, [normal_name(name)], purge)


def delete_below(
    store: Store,
    library: str,
    folder: str | None = None,
    source: str | None = None,
    purge: bool = False,
    dry_run: bool = False,
    grant: Grant = OPERATOR,
) -> list[IngestResult]:
    """Delete the documents in a folder of the library, or from a source. Given both, both must match."""
    if folder is None and source is None:
        raise UsageError("name a document, a folder or a source to delete")
    names = "" if folder is None else folder_prefix(folder)
    sources = "" if source is None else source_url(source).rstrip("/") + "/"
    with store.snapshot() as db:
        target = libraries.get(db, library)
        names, sources = real_name(db, target, grant, names), real_name(db, target, grant, sources)
        ids = listings.ids_below(db, target.id, grant.groups_in(library), names, sources, purge)
        found = sorted(documents.by_ids(db, ids), key=lambda document: document.name)
    if dry_run:
        return [IngestResult.of(document, "would_delete") for document in found]
    # An archive that was deleted as a whole comes back when it is given again, as any file does.
    is_in_archive = any(map(is_archive, names.split("/")[:-2]))
    if names and not is_in_archive and grant.groups_in(library) is None:
        with store.transaction() as db:
            stop_withholding(db, target.id, names)
    return _delete(store, library, [document.name for document in found], purge, withhold=is_in_archive)


def discard_version(
    store: Store, library: str, name: str, version: int | None = None, grant: Grant = OPERATOR
) -> IngestResult:
    """Delete a version that failed, the newest by default. The version that answers gets its own readers back."""
    before = {each.id: each.readers for each in versions_of(store, library, name)}
    result = IngestResult.of(deletion.discard_version(store, library, normal_name(name), version), "discarded")
    changed = [
        each for each in versions_of(store, library, name) if each.is_current and each.readers != before[each.id]
    ]
    if not changed:
        return result
    refresh_export_and_report(store, library)
    whom = describe_readers(changed[0].readers) if grant.groups_in(library) is None else "its own readers"
    return replace(result, notes=(f"readers_changed: version {changed[0].version} answers {whom} again",))


def contents_of(store: Store, document: DocumentRow) -> Contents:
    """Return a version's confirmed table of contents, masked if its library masks."""
    with store.transaction() as db:
        is_masked = libraries.get(db, document.library).settings.pii_mask
    contents = document.contents or Contents()
    return masked_contents(contents) if is_masked else contents


def _visible(db: Db, versions: Sequence[DocumentRow], grant: Grant) -> list[DocumentRow]:
    """A replaced or deleted version may hold what was taken out on purpose, so only writers see it.

    The versions are all of one library.
    """
    library = versions[0].library if versions else ""
    shown = readable(db, [each.id for each in versions], grant.groups_in(library)) if grant.may_read(library) else ()
    return [each for each in versions if each.id in shown and (each.is_live or grant.may_write(library))]


def _delete(store: Store, library: str, names: Sequence[str], purge: bool, withhold: bool = True) -> list[IngestResult]:
    if not purge:
        return [IngestResult.of(deletion.delete_document(store, library, name, withhold), "deleted") for name in names]
    results = []
    try:
        for name in names:
            purged, files = deletion.purge_document(store, library, name, withhold)
            notes = (f"still_in_source: {f} still exists, and may be ingested again; remove it there" for f in files)
            results.append(replace(IngestResult.of(purged, "deleted"), notes=tuple(notes)))
    finally:
        if results:
            refresh_export_and_report(store, library)
    return results
