"""Reads the files inside a CHM file through pychm."""

import os
import posixpath
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import unquote

from knowledge_pipeline.errors import IngestError, missing_extra
from knowledge_pipeline.parsing.charsets import CODE_PAGES, decode
from knowledge_pipeline.parsing.errors import check_unpacked, corrupt
from knowledge_pipeline.settings import Limits

SECTION_TABLE = struct.Struct("<56xQ")  # where the section lies that states the file's size
STATED_SIZE = struct.Struct("<8xQ")
RECORD = struct.Struct("<HH")  # of `#SYSTEM`: a code and a length
CONTENTS_RECORD, LOCALE_RECORD = 0, 4


@dataclass(frozen=True, slots=True)
class ChmMember:
    """A file inside a CHM file. `unit` is pychm's handle on it."""

    path: str
    unit: Any


class ChmFile:
    """An open CHM file. The keys of `members` are paths in lower case, since links ignore case."""

    def __init__(self, chmlib: ModuleType, handle: object, limits: Limits) -> None:
        self._chmlib, self._handle = chmlib, handle
        units = self._units(limits)
        system = dict(_records(self._read(units[b"/#SYSTEM"]) or b"")) if b"/#SYSTEM" in units else {}
        self.code_page = CODE_PAGES.get(int.from_bytes(system.get(LOCALE_RECORD, b"")[:4], "little"))
        members = (ChmMember(path.decode(errors="replace").lstrip("/"), unit) for path, unit in units.items())
        self.members = {member.path.lower(): member for member in members}
        named = system.get(CONTENTS_RECORD, b"").rstrip(b"\0").decode(self.code_page or "utf-8", errors="replace")
        self.named_contents = named.replace("\\", "/").lower()

    def find(self, link: str, folder: str) -> ChmMember | None:
        """Return the file that a link names, as in `ms-its:help.chm::/Guide\\first%20steps.htm#top`."""
        path = link.rpartition("::")[2].replace("\\", "/").strip()
        for spelling in (path, path.partition("#")[0], unquote(re.split("[#?]", path)[0])):
            for base in (folder, ""):
                if found := self.members.get(
                    posixpath.normpath(posixpath.join("/", base, spelling)).lstrip("/").lower()
                ):
                    return found
        return None

    def read(self, member: ChmMember) -> bytes | None:
        return self._read(member.unit)

    def text(self, member: ChmMember) -> str | None:
        """Return None if the file cannot be unpacked whole, or its encoding cannot be told."""
        data = self.read(member)
        with suppress(IngestError):
            return None if data is None else decode(data, self.code_page)
        return None

    def _read(self, unit: Any) -> bytes | None:
        if not unit.length:
            return b""
        try:
            length, data = self._chmlib.chm_retrieve_object(self._handle, unit, 0, unit.length)
        except SystemError:  # pychm's answer when the read fails outright
            return None
        return bytes(data) if length == unit.length else None

    def _units(self, limits: Limits) -> dict[bytes, Any]:
        chmlib = self._chmlib
        units: dict[bytes, Any] = {}

        def note(_handle: object, unit: Any, _context: None) -> int:
            if unit.path in units and units[unit.path] == unit:  # a damaged directory can run in a circle
                return int(chmlib.CHM_ENUMERATOR_FAILURE)
            units[unit.path] = unit
            return int(chmlib.CHM_ENUMERATOR_CONTINUE)

        wanted = chmlib.CHM_ENUMERATE_NORMAL | chmlib.CHM_ENUMERATE_SPECIAL | chmlib.CHM_ENUMERATE_FILES
        if not chmlib.chm_enumerate(self._handle, wanted, note, None):
            raise corrupt("is corrupt: its directory is damaged")
        check_unpacked(limits, sum(unit.length for unit in units.values()))
        return units


@contextmanager
def open_chm(path: Path, limits: Limits) -> Iterator[ChmFile]:
    try:
        from chm import chmlib
    except ImportError as error:
        raise missing_extra("chm", "CHM files") from error

    handle = chmlib.chm_open(os.fsencode(path))
    if handle is None:
        raise corrupt("is corrupt: its header is damaged, or it is not a CHM file")
    try:
        if _stated_size(path) > path.stat().st_size:
            raise corrupt("is corrupt: it is cut short")
        yield ChmFile(chmlib, handle, limits)
    finally:
        chmlib.chm_close(handle)


def _stated_size(path: Path) -> int:
    with path.open("rb") as file:
        (offset,) = SECTION_TABLE.unpack(file.read(SECTION_TABLE.size))
        file.seek(min(offset, path.stat().st_size))
        section = file.read(STATED_SIZE.size)
    return int(STATED_SIZE.unpack(section)[0]) if section.startswith(b"\xfe\x01") and section[15:] else 0


def _records(system: bytes) -> Iterator[tuple[int, bytes]]:
    position = 4  # past the version
    while position + RECORD.size <= len(system):
        code, length = RECORD.unpack_from(system, position)
        position += RECORD.size + length
        yield code, system[position - length : position]
