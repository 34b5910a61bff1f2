"""Writing a local file in one step."""

import os
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """A reader finds the old file or the new one. The caller sees to it that there is one writer."""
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
