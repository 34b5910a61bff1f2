"""Turns names, which may be any text, into paths that every common file system takes and keeps apart."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from pathlib import Path, PurePosixPath

from knowledge_pipeline.settings import Settings

MAX_PART_BYTES = 255
MAX_PATH_BYTES = 700  # macOS allows 1,024, and the folder above needs some
MAX_SUFFIX_LENGTH = 10
UNPORTABLE = re.compile(r'[\x00-\x1f\x7f\\/<>:"|?*]|[. ]\Z|\A\Z')
WINDOWS_DEVICE = re.compile(r"\A(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|\Z))", re.IGNORECASE)


def library_folder(settings: Settings, library: str) -> Path:
    """Return the folder, within the data folder, of a library's report and export."""
    is_portable = _portable(library) == library and len(library.encode()) <= MAX_PART_BYTES
    return settings.data_dir / "libraries" / (library if is_portable else _with_hash(_portable(library), library))


class FreePaths:
    """Hands out relative paths that never clash, even where case is ignored or a file has a folder's name."""

    def __init__(self) -> None:
        self._folders: dict[str, str] = {}
        self._files: set[str] = set()

    def reserve(self, path: str) -> None:
        """Mark a path as taken by an existing file or, if it ends in a slash, by a folder."""
        self._files.add(_folded(path))
        for slash in re.finditer("/", path):
            self._folders[_folded(path[: slash.end()])] = path[: slash.end()]

    def take(self, name: str) -> str:
        """Return a free path for a name. Unportable characters become `_`, and a taken name gets a hash."""
        *folders, file = name.split("/")
        if len(name.encode()) > MAX_PATH_BYTES:
            folders, file = [], _with_hash(_portable(file), name)
        parent = ""
        for part in folders:
            parent = next(f"{path}/" for path in _candidates(parent, part) if self._can_hold_files(path))
            self._folders[_folded(parent)] = parent
        path = next(path for path in _candidates(parent, file) if self._is_free(path))
        self._files.add(_folded(path))
        return path

    def _can_hold_files(self, path: str) -> bool:
        return self._is_free(path) or self._folders.get(_folded(f"{path}/")) == f"{path}/"

    def _is_free(self, path: str) -> bool:
        return _folded(path) not in self._files and _folded(f"{path}/") not in self._folders


def _candidates(parent: str, part: str) -> Iterator[str]:
    portable = _portable(part)
    if len(portable.encode()) <= MAX_PART_BYTES:
        yield parent + portable
    for attempt in count():
        yield parent + _with_hash(portable, f"{attempt}:{part}")


def _portable(part: str) -> str:
    return WINDOWS_DEVICE.sub("_", UNPORTABLE.sub("_", part))


def _with_hash(part: str, identity: str) -> str:
    """Return a name such as `plan~1a2b3c4d.pdf`, cut to fit."""
    suffix = PurePosixPath(part).suffix
    suffix = suffix if len(suffix) <= MAX_SUFFIX_LENGTH else ""
    ending = f"~{hashlib.sha256(identity.encode()).hexdigest()[:8]}{suffix}"
    return part.removesuffix(suffix).encode()[: MAX_PART_BYTES - len(ending.encode())].decode(errors="ignore") + ending


def _folded(path: str) -> str:
    return unicodedata.normalize("NFD", path).upper().casefold()
