"""Which files of a folder are documents, and the names that they get."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

UNFINISHED_SUFFIXES = (".part", ".partial", ".crdownload", ".download", ".opdownload", ".tmp", ".filepart", ".!qb", "~")
SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx")


def is_passed_over(relative_path: str) -> bool:
    """Dot files, Office's lock files, unfinished downloads and what desktops leave behind, at any depth."""
    return any(
        part.startswith((".", "~$")) or part.endswith(UNFINISHED_SUFFIXES) or part in SYSTEM_NAMES
        for part in relative_path.lower().split("/")
    )


def files_below(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[tuple[str, Path]]:
    """Each file with its path below the folder. A link to a folder is not followed, since it may loop."""
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = sorted(name for name in folders if not is_passed_over(name))
        for name in sorted(names):
            path = Path(parent, name)
            is_special = path.exists() and not path.is_file()  # reading a pipe would never end
            if not is_passed_over(name) and not is_special:
                yield path.relative_to(folder).as_posix(), path
