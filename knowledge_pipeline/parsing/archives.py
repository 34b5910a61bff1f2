"""Lists and reads the files of an archive, within the limits. A mailbox is an archive of messages."""

import lzma
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, NamedTuple

from knowledge_pipeline.parsing.charsets import encoding_of_names
from knowledge_pipeline.parsing.errors import check_limit, check_unpacked, corrupt, locked
from knowledge_pipeline.parsing.mailboxes import messages_of
from knowledge_pipeline.settings import Limits

SUFFIX = ".zip"
MAILBOX = re.compile(r"(?i)(?:^|[./])mbox$")  # Apple Mail exports the file `mbox` in a folder such as `Inbox.mbox`
# This matches `a.zip` in `a.zip/b.txt`, and `a.mbox` in the name of one of its messages.
ARCHIVE_ABOVE = re.compile(r"(?is).*?\.zip(?=/)|(?:.*[./])?mbox(?=/(?:[-\d]{10}_)?[a-z2-7]{8}(?:-\d+)?\.eml$)")
IS_ENCRYPTED, IS_UTF8 = 0x1, 0x800
UNICODE_PATH = 0x7075  # an extra field, which WinRAR writes beside a name in the code page
MS_DOS = 0  # the system that Windows states in its archives
# Windows writes names in its DOS code page, and other systems in UTF-8. With more candidates, chardet misreads these.
DOS_CODE_PAGES = ("cp850", "gb18030")
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, OSError, ValueError)


class Member(NamedTuple):
    """A file in an archive. Its `path` is relative and has no `..`."""

    path: str
    size: int
    checksum: int
    read: Callable[[], bytes]


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIX) or bool(MAILBOX.search(name))


def archive_above(name: str) -> str | None:
    """Return the part of a document's name that is the archive which it came from, if any."""
    found = ARCHIVE_ABOVE.match(name)
    return found[0] if found else None


@contextmanager
def open_archive(name: str, file: IO[bytes], limits: Limits) -> Iterator[list[Member]]:
    if MAILBOX.search(name):
        yield [Member(*each) for each in messages_of(file, limits)]
        return
    try:
        opened = zipfile.ZipFile(file)
    except DAMAGE as error:
        raise corrupt("is corrupt, cut short, or not a ZIP archive") from error
    with opened:
        entries = [each for each in opened.infolist() if not (each.is_dir() or stat.S_ISLNK(each.external_attr >> 16))]
        check_limit(limits, "max_topics", len(entries), "files")
        check_unpacked(limits, sum(each.file_size for each in entries))
        yield [
            Member(path, entry.file_size, entry.CRC, partial(_read, opened, entry))
            for path, entry in zip(_paths(entries), entries, strict=True)
        ]


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.flag_bits & IS_ENCRYPTED:
        raise locked()
    try:
        return archive.read(entry)
    except DAMAGE as error:
        raise corrupt("is damaged, or packed in a way that cannot be read") from error


def _paths(entries: list[zipfile.ZipInfo]) -> Iterator[str]:
    names = list(map(_name, entries))
    undeclared = b" ".join(name for name in names if isinstance(name, bytes) and not name.isascii())
    is_from_windows = all(entry.create_system == MS_DOS for entry in entries)
    encoding = encoding_of_names(undeclared, DOS_CODE_PAGES if is_from_windows else (*DOS_CODE_PAGES, "utf-8"))
    for name in names:
        text = name.decode(encoding, errors="replace") if isinstance(name, bytes) else name
        yield "/".join(part for part in re.split(r"[/\\]", text) if part not in ("", ".", ".."))


def _name(entry: zipfile.ZipInfo) -> str | bytes:
    """Return an entry's name, as bytes if the archive does not state its encoding."""
    if not entry.flag_bits & IS_UTF8:
        with suppress(UnicodeEncodeError):  # from 3.12 on, Python has read the extra field itself
            return _unicode_path(entry.extra) or entry.filename.encode("cp437")
    return entry.filename


def _unicode_path(extra: bytes) -> str:
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        if kind == UNICODE_PATH:
            return extra[9 : 4 + size].decode(errors="replace")  # after a version and a checksum
        extra = extra[4 + size :]
    return ""
