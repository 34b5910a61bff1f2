"""Admits the files that are dropped into `inbox/<library>/`, each once it has stopped growing."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from knowledge_pipeline.errors import Fault, IngestError
from knowledge_pipeline.ingest.intake.names import is_ignored, normal_name, printable
from knowledge_pipeline.ingest.intake.origins import INBOX
from knowledge_pipeline.ingest.intake.sources.changes import FileChange
from knowledge_pipeline.ingest.intake.sources.listing import Cursor, FollowedLocation, ListingPage, Removal
from knowledge_pipeline.ingest.intake.sources.local import Folder
from knowledge_pipeline.ingest.intake.sources.sweep import Sweep
from knowledge_pipeline.ingest.libraries import check_library_name
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.folders import subfolder
from knowledge_pipeline.store.intake import seen


class RemovedFolder(Folder):
    """A library's folder that has left the inbox. Sweeping it handles each of its files as removed."""

    def pages(self, after: Cursor) -> Iterator[ListingPage]:
        return iter(())


def sweep_inbox(store: Store, seconds: float = math.inf) -> Iterator[FileChange | Fault]:
    """Sweep each library's folder for an equal share of the time. Yield a fault for one that cannot be listed."""
    deadline = time.monotonic() + seconds
    inbox = subfolder(store.settings.data_dir, INBOX)
    folders = {normal_name(folder.name): Folder(folder, store.settings) for folder in _library_folders(inbox)}
    with store.transaction() as db:
        for library in sorted(seen.libraries_with(db, INBOX) - folders.keys()):
            folders[library] = RemovedFolder(inbox / library, store.settings)
    for done, (library, folder) in enumerate(folders.items()):
        share = (deadline - time.monotonic()) / (len(folders) - done)
        followed = FollowedLocation(library, INBOX, folder, Removal.ROUTINE)
        sweep = Sweep(store, followed, time.monotonic() + share)
        yield from sweep
        if sweep.listing.error:
            yield sweep.listing.error


def misplaced(store: Store) -> list[str]:
    """Return the inbox's entries that are in no library's folder."""
    inbox = subfolder(store.settings.data_dir, INBOX)
    entries = {path for path in inbox.iterdir() if not is_ignored(path.name)}
    return sorted(printable(path.name) for path in entries - set(_library_folders(inbox)))


def _library_folders(inbox: Path) -> Iterator[Path]:
    for folder in sorted(inbox.iterdir()):
        if folder.is_dir() and not folder.is_symlink() and not is_ignored(folder.name):
            with suppress(IngestError):
                check_library_name(folder.name)
                yield folder
