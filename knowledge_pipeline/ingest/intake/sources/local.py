"""Lists and reads a followed folder on this machine."""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from knowledge_pipeline.ingest.intake.folders import signature_of
from knowledge_pipeline.ingest.intake.names import printable
from knowledge_pipeline.ingest.intake.sources.listing import Listed, Page, Parts, unlisted, walk

QUIET_SECONDS = 5  # a copy that stalls for longer is taken as finished; its remainder makes the next version


class Folder:
    """Others may write to it, so no link is followed out of it, and a file waits until it has stopped growing."""

    is_trusted = False

    def __init__(self, root: Path) -> None:
        self._root = root

    def __str__(self) -> str:
        return printable(str(self._root))

    def pages(self, after: str | None) -> Iterator[Page]:
        return walk(self._children, self._describe, after)

    def read(self, file: Listed, at_most: int) -> bytes:
        listed = self._root / file.path
        if listed.is_symlink() and not listed.is_file():
            raise OSError("it is a link, and not to a file; copy what it stands for in instead")
        if not self.is_trusted and not listed.resolve().is_relative_to(self._root.resolve()):
            raise OSError("it is a link out of its folder; copy the file in instead")
        with listed.open("rb") as opened:
            data = opened.read(at_most)
            if signature_of(os.fstat(opened.fileno())) != file.signature:
                raise FileNotFoundError  # it was written to, or swapped for another, since it was listed
        return data

    def uri(self, file: Listed) -> str:
        return (self._root / file.path).as_uri()

    def _children(self, parts: Parts) -> dict[str, str | None]:
        folder = self._root.joinpath(*parts)
        try:
            with os.scandir(folder) as entries:
                return {entry.name: None if entry.is_dir(follow_symlinks=False) else entry.path for entry in entries}
        except OSError as error:
            raise unlisted(str(folder), error) from error

    def _describe(self, path: str) -> tuple[int, str | None] | None:
        try:
            status = os.stat(path, follow_symlinks=os.path.isfile(path))  # noqa: PTH113, PTH116 - twice as fast
        except OSError:
            return 0, None  # the next listing shows whether it is gone
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return None  # reading a pipe would never end
        if self.is_trusted and os.path.isdir(path):  # noqa: PTH112
            return None  # a link to a folder may loop
        is_growing = not self.is_trusted and 0 <= time.time() - status.st_ctime < QUIET_SECONDS
        return status.st_size, None if is_growing else signature_of(status)


class GivenFolder(Folder):
    """A folder that the user gave to `kp ingest`. Its files are taken at once, and so are its links to files."""

    is_trusted = True
