"""Lets one process at a time write to a report's or an export's folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.folders import subfolder
from knowledge_pipeline.store.queue.leases import advisory_lock


@contextmanager
def locked_folder(store: Store, folder: Path) -> Iterator[None]:
    """Lock the folder. Read the store inside the block, or older data could overwrite newer."""
    with store.transaction() as db:
        advisory_lock(db, f"folder:{os.fsencode(folder.resolve())!r}")
        try:
            if folder.parent == store.settings.data_dir / "libraries":
                subfolder(store.settings.data_dir, "libraries")
            yield
        except OSError as error:
            reason = f"cannot write to {folder}: {error.strerror or error}"
            raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, reason, retryable=True) from error
