"""Lists and reads the files of a ZIP archive, within the limits."""

import lzma
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from knowledge_pipeline.parsing.errors import check_limit, corrupt, locked
from knowledge_pipeline.settings import MB, Limits

SUFFIX = ".zip"
IS_ENCRYPTED, IS_UTF8 = 0x1, 0x800
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, OSError, ValueError)


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIX)


class Archive:
    """`members` pairs each file's path with its entry. No path leads out of the archive."""

    def __init__(self, file: zipfile.ZipFile, limits: Limits) -> None:
        self._file = file
        entries = [each for each in file.infolist() if not (each.is_dir() or stat.S_ISLNK(each.external_attr >> 16))]
        check_limit(limits, "max_topics", len(entries), "files")
        check_limit(limits, "max_unpacked_mb", sum(each.file_size for each in entries) / MB, "MB once unpacked")
        self.members = [(_path(each), each) for each in entries]

    def read(self, entry: zipfile.ZipInfo) -> bytes:
        if entry.flag_bits & IS_ENCRYPTED:
            raise locked()
        try:
            return self._file.read(entry)
        except DAMAGE as error:
            raise corrupt("is damaged, or packed in a way that cannot be read") from error


@contextmanager
def open_archive(file: IO[bytes], limits: Limits) -> Iterator[Archive]:
    try:
        opened = zipfile.ZipFile(file)
    except DAMAGE as error:
        raise corrupt("is corrupt, cut short, or not a ZIP archive") from error
    with opened:
        yield Archive(opened, limits)


def _path(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names, and Chinese Windows GB18030, without saying so. They are too short for chardet."""
    name = entry.filename
    for encoding in () if entry.flag_bits & IS_UTF8 else ("gb18030", "utf-8"):
        with suppress(UnicodeError):
            name = entry.filename.encode("cp437").decode(encoding)
    return "/".join(part for part in re.split(r"[/\\]", name) if part not in ("", ".", ".."))
