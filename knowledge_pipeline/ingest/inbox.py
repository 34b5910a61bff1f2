"""Admits the files that are dropped into `inbox/<library>/`, each once it has stopped growing."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from knowledge_pipeline.errors import ErrorCode, Fault, IngestError
from knowledge_pipeline.ingest.admission import admit
from knowledge_pipeline.ingest.folders import files_below, is_passed_over
from knowledge_pipeline.ingest.libraries import check_library_name, ensure_library
from knowledge_pipeline.ingest.screening import Upload, normal_name, printable, read_screened
from knowledge_pipeline.store import seen
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.seen import SeenFile

ORIGIN = "inbox"
QUIET_SECONDS = 5  # a copy that stalls for longer is taken as finished; its remainder makes the next version


@dataclass(frozen=True, slots=True)
class Arrival:
    """A file that was admitted or, with a `refusal`, was not. Each state of a file is reported once."""

    library: str
    name: str
    refusal: Fault | None = None


def sweep_inbox(store: Store) -> Iterator[Arrival]:
    """The caller may stop at any point; the next sweep goes on from there."""
    inbox = store.settings.data_dir / "inbox"
    inbox.mkdir(parents=True, exist_ok=True)
    for folder in _library_folders(inbox):
        yield from _sweep_library(store, normal_name(folder.name), folder, inbox.resolve())


def misplaced(store: Store) -> list[str]:
    """What lies in the inbox but in no library's folder."""
    inbox = store.settings.data_dir / "inbox"
    entries = {path for path in inbox.iterdir() if not is_passed_over(path.name)}
    return sorted(printable(path.name) for path in entries - set(_library_folders(inbox)))


def _library_folders(inbox: Path) -> Iterator[Path]:
    for folder in sorted(inbox.iterdir()):
        if folder.is_dir() and not folder.is_symlink():
            with suppress(IngestError):
                check_library_name(folder.name)
                yield folder


def _sweep_library(store: Store, library: str, folder: Path, inbox: Path) -> Iterator[Arrival]:
    with store.transaction() as db:
        known = seen.of_origin(db, library, ORIGIN)
    unlisted: list[OSError] = []
    for relative, path in files_below(folder, unlisted.append):
        name = printable(normal_name(relative))
        before = known.pop(name, None)
        signature = _settled_signature(path)
        if signature is None or (before and before.signature == signature):
            continue
        ensure_library(store, library)
        after = _take(store, library, relative, path, inbox, replace(before or SeenFile(name, ""), signature=signature))
        with store.transaction() as db:
            seen.record(db, library, ORIGIN, after)
        if before is None or (before.sha, before.error) != (after.sha, after.error):
            yield Arrival(library, name, after.error)
    if known and not unlisted:
        with store.transaction() as db:
            seen.forget(db, library, ORIGIN, list(known))


def _settled_signature(path: Path) -> str | None:
    """None while the file is being written. The change time shows that even when a copy keeps the old date."""
    try:
        status = path.stat() if path.exists() else path.lstat()
    except OSError:
        return None
    if 0 <= time.time() - status.st_ctime < QUIET_SECONDS:
        return None
    return f"{status.st_size}:{status.st_ctime_ns}"


def _take(store: Store, library: str, relative: str, path: Path, inbox: Path, file: SeenFile) -> SeenFile:
    try:
        if not path.resolve().is_relative_to(inbox):
            raise IngestError(ErrorCode.UNREADABLE, f"{file.name} is a link out of the inbox; copy the file in instead")
        upload = Upload.of_path(relative, path)
        data = read_screened(upload, store.settings)
        sha = hashlib.sha256(data).hexdigest()
        if sha != file.sha:  # a file that was only touched must not undo a delete or a restore
            admit(store, library, [Upload.of_bytes(upload.name, data, upload.source)])
    except IngestError as error:
        if error.retryable:
            raise
        return replace(file, error=error.fault)
    return replace(file, sha=sha, error=None)
