"""Lists the documents in a local folder, and tells when one has changed."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote_to_bytes

UNFINISHED_SUFFIXES = (".part", ".partial", ".crdownload", ".download", ".opdownload", ".tmp", ".filepart", ".!qb", "~")
SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx")


def is_passed_over(relative_path: str) -> bool:
    """Tell whether a path is a dot file, a lock file, a partial download or a desktop's leftover, or is in one."""
    return any(
        part.startswith((".", "~$")) or part.endswith(UNFINISHED_SUFFIXES) or part in SYSTEM_NAMES
        for part in relative_path.lower().split("/")
    )


def files_below(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[tuple[str, Path]]:
    """Yield each file with its path below the folder. A link to a folder is not followed, since it may loop."""
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = sorted(name for name in folders if not is_passed_over(name))
        for name in sorted(names):
            path = Path(parent, name)
            is_special = path.exists() and not path.is_file()  # reading a pipe would never end
            if not is_passed_over(name) and not is_special:
                yield path.relative_to(folder).as_posix(), path


def path_of(file_uri: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(file_uri.removeprefix("file://"))))


def signature_of(status: os.stat_result) -> str:
    """Return a text that changes when the file does. The ctime shows an edit even if a copy keeps the old date."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
