"""Writes a local file atomically."""

import os
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """Replace the file so that a reader sees the old content or the new. The caller must be the only writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
