"""Sweeps a folder or an archive that a person names in a command, against all documents that came from it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from uuid import uuid4

from knowledge_pipeline.ingest.intake.archives import GivenArchive
from knowledge_pipeline.ingest.intake.names import archive_of, normal_name, path_of, prefixed, printable
from knowledge_pipeline.ingest.intake.sources.changes import FileChange
from knowledge_pipeline.ingest.intake.sources.listing import FollowedLocation, Removal
from knowledge_pipeline.ingest.intake.sources.local import GivenFolder
from knowledge_pipeline.ingest.intake.sources.sweep import Sweep
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.store.caches.artefacts import key_of
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.intake import seen
from knowledge_pipeline.store.intake.seen import GIVEN, SeenFile


def follow_once(
    store: Store, library: str, folder: Path, prefix: str, request: Upload
) -> tuple[FollowedLocation, list[DocumentRow]]:
    """Return a folder as a location to sweep, with the documents that came from it."""
    head, real_path = prefixed(prefix, ""), cache(os.path.realpath)
    origin = GIVEN + key_of("folder", Path(real_path(folder)).as_uri(), printable(head))
    location = GivenFolder(folder.absolute(), store.settings)
    followed = FollowedLocation(library, origin, location, Removal.MIRRORED, prefix, request=request)
    with store.transaction() as db:
        listed = documents.listed(db, libraries.get(db, library).id)
        own = [each for each in listed if (root := _root(each, head)) and real_path(root) == real_path(folder)]
        _align_seen_files(db, followed, own)
    return followed, own


def sweep_archive(store: Store, library: str, archive: Upload, lease_token: int | None) -> list[FileChange]:
    """Take every member. An archive that was named or uploaded replaces the last, so members that have left it go."""
    removal = Removal.MIRRORED if archive.replaces else Removal.ROUTINE
    followed = FollowedLocation(
        library, f"{GIVEN}{uuid4()}", GivenArchive(archive), removal, request=archive, is_confirmed=True
    )
    try:
        with store.transaction() as db:
            stored = documents.in_folder(db, libraries.get(db, library).id, archive.name + "/")
            _align_seen_files(db, followed, [each for each in stored if each.is_live], archive.name)
        depth = archive.name.count("/") + 1
        real_paths = {each.shown_name.split("/", depth)[-1]: each.name.split("/", depth)[-1] for each in stored}
        return list(Sweep(store, replace(followed, real_paths=real_paths), lease_token=lease_token))
    finally:
        with store.transaction() as db:
            seen.forget_origin(db, library, followed.origin)


def _align_seen_files(
    db: Db, followed: FollowedLocation, own: Sequence[DocumentRow], archive: str | None = None
) -> None:
    """Make a location's seen files agree with its documents.

    The sweep then admits a file again if its document has failed, was deleted or lacks the requested labels.
    """
    key, wanted = (followed.library, followed.origin), followed.request.own
    known = seen.named(db, *key, [document.name for document in own])
    seen.forget_origin(db, *key, but=known)
    for document in own:
        before = known.get(document.name) or SeenFile(document.name, "-")
        is_finished = {document.text_state, document.visual_state} <= {"done", None}
        is_labelled = wanted.over(document.own) == document.own and wanted.readers in (None, document.own.readers)
        sha = document.blob_sha if is_finished and is_labelled and not archive else None
        signature = before.signature if sha and before.sha == sha and not before.error else ""
        inside = archive or archive_of(document.name, document.source)
        file = replace(before, signature=signature, uri=document.source, sha=sha, error=None, archive=inside)
        if file != before and not before.moved_to:
            seen.record(db, *key, file)


def _root(document: DocumentRow, head: str) -> Path | None:
    """Return the folder whose ingest, under the prefix `head`, would give the document's file this name."""
    if not (document.source and document.source.startswith("file://") and document.name.startswith(head)):
        return None
    relative = (archive_of(document.name, document.source) or document.name).removeprefix(head).split("/")
    parts = path_of(document.source).parts
    return Path(*parts[: -len(relative)]) if list(map(normal_name, parts[-len(relative) :])) == relative else None
