"""Keeps the data folder, and a local folder of originals, closed to the machine's other users."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

Subfolder = Literal["blobs", "dagster", "inbox", "libraries", "postgres"]
OWNER_ONLY = 0o700
OTHERS = stat.S_IRWXG | stat.S_IRWXO
# These may lie in a data folder without making it a folder that the user shares with other work.
HARMLESS = ("service.json", "README.md", "lost+found")


def subfolder(data_dir: Path, name: Subfolder) -> Path:
    """Return a subfolder of the data folder. Both are created for their owner alone."""
    folder = data_dir / name
    if not folder.exists():
        data_dir.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        folder.mkdir(OWNER_ONLY, exist_ok=True)
        close_data_folder(data_dir)
    return folder


def close_data_folder(data_dir: Path) -> None:
    """Close an existing data folder. An inbox that is a link keeps its mode, because that is how users share it."""
    close_folder(data_dir, lambda entry: entry.name in get_args(Subfolder), keep=data_dir / "inbox")


def close_folder(folder: Path, is_ours: Callable[[Path], object], keep: Path | None = None) -> None:
    """Close our entries in `folder`, and the folder itself unless the user keeps other things in it."""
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
