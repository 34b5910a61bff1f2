"""Lists and reads a folder on this machine."""

import io
import os
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from knowledge_pipeline.ingest.intake.names import printable
from knowledge_pipeline.ingest.intake.sources.listing import Cursor, ListedFile, ListingPage, Parts, unlisted, walk
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.files.folders import OwnFiles

QUIET_SECONDS = 5  # a copy that stalls for longer is taken as finished; its remainder makes the next version


class Folder:
    """A folder that others may write to. No link is followed out of it, and a file waits until it stops growing."""

    is_trusted = False

    def __init__(self, root: Path, settings: Settings, excludes: Callable[[str], bool] = lambda path: False) -> None:
        self._root, self._own, self._excludes = root, OwnFiles(settings), excludes

    def __str__(self) -> str:
        return printable(str(self._root))

    def pages(self, after: Cursor) -> Iterator[ListingPage]:
        return walk(self._children, self._describe, after)

    def open(self, file: ListedFile, at_most: int) -> IO[bytes]:
        listed, root = self._root / file.path, self._root.resolve()
        if listed.is_symlink() and not listed.is_file():
            raise OSError("it is a link, and not to a file; copy what it stands for in instead")
        if not (real := listed.resolve()).is_relative_to(root) or self._excludes(real.relative_to(root).as_posix()):
            raise OSError("it is a link out of its folder, or to a file that is excluded; copy the file in instead")
        with listed.open("rb") as opened:
            data = opened.read(at_most)
            if file.signature not in (None, _signature(os.fstat(opened.fileno()))):
                raise FileNotFoundError  # it was written to, or swapped for another, since it was listed
        return io.BytesIO(data)

    def has(self, path: str) -> bool:
        return os.path.lexists(self._root / path)

    def uri(self, file: ListedFile) -> str:
        return (self._root / file.path).as_uri()

    def _children(self, parts: Parts) -> dict[str, str | None]:
        folder = self._root.joinpath(*parts)
        try:
            with os.scandir(folder) as entries:
                taken = (entry for entry in entries if not self._own.is_skipped(folder, entry.name))
                return {entry.name: None if entry.is_dir(follow_symlinks=False) else entry.path for entry in taken}
        except OSError as error:
            raise unlisted(str(folder), error) from error

    def _describe(self, path: str) -> tuple[int, str | None] | None:
        try:
            status = os.lstat(path)  # pathlib would double the cost of a listing
            if stat.S_ISLNK(status.st_mode) and Path(path).is_file():
                status = Path(path).stat()
        except OSError:
            return 0, None  # the next listing shows whether it is gone
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return None  # reading a pipe would never end
        if self.is_trusted and stat.S_ISLNK(status.st_mode) and Path(path).is_dir():
            return None  # a link to a folder may loop
        is_growing = not self.is_trusted and is_recent(status.st_ctime)
        return status.st_size, None if is_growing else _signature(status)


class GivenFolder(Folder):
    """A folder that the user gave to `kp ingest`. Its files are taken at once, and so are its links to files."""

    is_trusted = True

    def open(self, file: ListedFile, at_most: int) -> IO[bytes]:
        if (listed := self._root / file.path).is_symlink() and not listed.is_file():
            raise OSError("it is a link, and not to a file")
        return listed.open("rb")


def is_recent(changed_at: float) -> bool:
    """Tell whether a file changed so lately that it may still be growing."""
    return 0 <= time.time() - changed_at < QUIET_SECONDS


def _signature(status: os.stat_result) -> str:
    """Return a text that changes when the file does. The ctime shows an edit even if a copy keeps the old date."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
