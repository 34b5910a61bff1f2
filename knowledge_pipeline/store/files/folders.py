"""Keeps our folders closed to the machine's other users, and keeps our own files from being ingested."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from knowledge_pipeline.settings import Settings

Subfolder = Literal["blobs", "dagster", "inbox", "libraries", "postgres"]
OWNER_ONLY = 0o700
OTHERS = stat.S_IRWXG | stat.S_IRWXO
# These files do not count as a sign that the user keeps other work in the data folder.
HARMLESS = ("service.json", "README.md", "lost+found")
EXPORT_LEDGER, EXPORT_FOLDERS = ".kp-export.json", ("source", "parsed")  # the ledger marks a folder as an export


def subfolder(data_dir: Path, name: Subfolder) -> Path:
    """Return a subfolder of the data folder, creating both with access for their owner only."""
    folder = data_dir / name
    if not folder.exists():
        data_dir.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        folder.mkdir(OWNER_ONLY, exist_ok=True)
        close_data_folder(data_dir)
    return folder


def close_data_folder(data_dir: Path) -> None:
    """Close the data folder to other users. An inbox that is a link keeps its mode, since users share it that way."""
    close_folder(data_dir, lambda entry: entry.name in get_args(Subfolder), keep=data_dir / "inbox")


def close_folder(folder: Path, is_ours: Callable[[Path], object], keep: Path | None = None) -> None:
    """Close our entries in `folder` to other users, and the folder too unless the user keeps other things in it."""
    entries = list(folder.iterdir()) if os.access(folder, os.R_OK) else []
    ours = [entry for entry in entries if is_ours(entry)]
    is_shared = any(not (is_ours(entry) or entry.name in HARMLESS or entry.name[0] == ".") for entry in entries)
    for path in [*ours, folder] if ours and not is_shared else ours:
        if path == keep and path.is_symlink():
            continue
        with suppress(OSError):  # missing, or on a disk that has no modes; `kp doctor` names what stays open
            status = path.stat()
            # Run as root, Postgres could not enter another user's closed folder. A sticky folder is one like /tmp.
            if status.st_mode & OTHERS and status.st_uid == os.geteuid() and not status.st_mode & stat.S_ISVTX:
                path.chmod(stat.S_IMODE(status.st_mode) & ~OTHERS)


def open_subfolders(data_dir: Path) -> list[Path]:
    """Return the subfolders with stored data that other users can enter."""
    folders = (data_dir / name for name in get_args(Subfolder) if name != "inbox")
    return [folder for folder in folders if folder.exists() and folder.stat().st_mode & OTHERS]


class OwnFiles:
    """Recognizes the files that must never become documents: the data folder's own entries, and exports."""

    def __init__(self, settings: Settings) -> None:
        self._inbox = settings.data_dir.resolve() / "inbox"
        names = (name for name in (*get_args(Subfolder), "service.json") if name != "inbox")
        self._entries = {(settings.data_dir / name).resolve() for name in names}
        self._names = {path.name for path in (*self._entries, self._inbox)} | set(EXPORT_FOLDERS)

    def holds(self, path: Path) -> bool:
        """Tell whether a path is ours or lies in a folder of ours, wherever its links lead."""
        real = Path(os.path.realpath(path))
        return any(map(self._is_ours, (real, *real.parents)))

    def is_skipped(self, folder: Path, name: str) -> bool:
        """Tell whether a folder walk must skip this entry. It skips the inbox too, which has other libraries' files."""
        if name not in self._names:
            return False
        path = Path(os.path.realpath(folder), name)
        return path == self._inbox or self._is_ours(path)

    def _is_ours(self, path: Path) -> bool:
        return path in self._entries or (path.name in EXPORT_FOLDERS and os.path.lexists(path.with_name(EXPORT_LEDGER)))
