"""Replaces the export in a folder with a new one, and never touches a file that the user put there.

Everything is first written to a staging folder. Then the old manifest is removed, the files are renamed into place, and
the new manifest comes last. So a folder with a manifest always holds a whole export, even after a crash.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from stat import S_ISREG

from pydantic import ValidationError
from pydantic_core import to_json

from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.reports.paths import FreePaths
from knowledge_pipeline.store.files.atomic import write_whole
from knowledge_pipeline.store.files.blobs import BlobFiles
from knowledge_pipeline.store.files.folders import EXPORT_LEDGER
from knowledge_pipeline.store.rows import adapter

STAGING = ".kp-export.staging"
MANIFEST, CHUNKS = "manifest.json", "chunks.jsonl"


@dataclass(frozen=True, slots=True)
class ExportedOriginal:
    """A file below `source/`, as an export wrote it."""

    path: str
    sha: str
    size: int
    modified_ns: int


@dataclass(frozen=True, slots=True)
class Ledger:
    """Lists the only files that an export may replace or remove. A file is listed before it is put in place."""

    library: str
    originals: list[ExportedOriginal]


class ExportFolder:
    """A folder that holds one library's export. The caller holds the folder's lock."""

    def __init__(self, root: Path, library: str) -> None:
        self._root, self._library = root, library
        self._source, self._parsed, self.staging = root / "source", root / "parsed", root / STAGING
        present = set(self._entries_of_source())
        listed = (original for original in self._read_ledger() if original.path in present)
        self._exported = {found.path: found for found in map(self._if_untouched, listed) if found}
        self._paths = FreePaths()
        for path in present - self._exported.keys():
            self._paths.reserve(path)
        self.kept: list[ExportedOriginal] = []
        self.copied: list[ExportedOriginal] = []

    def begin(self) -> None:
        self._write_ledger(self._exported.values())
        self.discard_staging()
        self.staging.mkdir()

    def add_original(self, name: str, sha: str, blobs: BlobFiles) -> str:
        """Stage a document's file unless it is there already. Return its path within the export."""
        path = self._paths.take(name)
        if (existing := self._exported.get(path)) and existing.sha == sha:
            self.kept.append(existing)
        else:
            staged = self.staging / str(len(self.copied))
            with blobs.local_path(sha) as blob:
                shutil.copyfile(blob, staged)  # never a link, through which an edit would change the stored original
            status = staged.stat()
            self.copied.append(ExportedOriginal(path, sha, status.st_size, status.st_mtime_ns))
        return f"source/{path}"

    def commit(self) -> int:
        """Move the staged files into place. Return the number of originals that were removed."""
        self._write_ledger([*self._exported.values(), *self.copied])
        for folder in (self._source, self._parsed):
            folder.mkdir(exist_ok=True)
        (self._parsed / MANIFEST).unlink(missing_ok=True)
        dropped = self._exported.keys() - {original.path for original in (*self.kept, *self.copied)}
        self._remove_originals(dropped)
        for number, original in enumerate(self.copied):
            (self._source / original.path).parent.mkdir(parents=True, exist_ok=True)
            (self.staging / str(number)).replace(self._source / original.path)
        for file in (CHUNKS, MANIFEST):
            (self.staging / file).replace(self._parsed / file)
        self._write_ledger([*self.kept, *self.copied])
        return len(dropped)

    def discard_staging(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.staging)

    def remove(self) -> None:
        """Take the export out of the folder, and leave whatever else is there."""
        self.discard_staging()
        for file in (MANIFEST, CHUNKS):
            (self._parsed / file).unlink(missing_ok=True)
        self._remove_originals(self._exported)
        for folder in (self._source, self._parsed):
            with suppress(OSError):  # it is not empty
                folder.rmdir()
        (self._root / EXPORT_LEDGER).unlink(missing_ok=True)

    def _read_ledger(self) -> list[ExportedOriginal]:
        remedy = "export to another folder"
        if not (self._root / EXPORT_LEDGER).exists():
            for file in (self._parsed / MANIFEST, self._parsed / CHUNKS):
                if file.exists():
                    raise UsageError(f"{file} would be overwritten, and no export wrote it; move it, or {remedy}")
            return []
        try:
            ledger = adapter(Ledger).validate_json((self._root / EXPORT_LEDGER).read_bytes())
        except ValidationError:
            raise UsageError(f"{self._root / EXPORT_LEDGER} is damaged; remove that export, or {remedy}") from None
        if ledger.library != self._library:
            raise UsageError(f"{self._root} holds the export of the library {ledger.library}; {remedy}")
        return ledger.originals

    def _write_ledger(self, originals: Iterable[ExportedOriginal]) -> None:
        write_whole(self._root / EXPORT_LEDGER, to_json(Ledger(self._library, list(originals))))

    def _if_untouched(self, original: ExportedOriginal) -> ExportedOriginal | None:
        """Return the original if it is unchanged, or None if the user has edited it, which makes it their file."""
        file = self._source / original.path
        status = file.lstat()
        if not S_ISREG(status.st_mode) or status.st_size != original.size:
            return None
        if status.st_mtime_ns != original.modified_ns:
            with file.open("rb") as content:
                if hashlib.file_digest(content, "sha256").hexdigest() != original.sha:
                    return None
        return replace(original, modified_ns=status.st_mtime_ns)

    def _entries_of_source(self) -> Iterator[str]:
        """Yield the files, the links (never followed), and the empty folders with a final slash."""
        for folder, folders, files in os.walk(self._source):
            below = Path(folder).relative_to(self._source)
            links = [name for name in folders if Path(folder, name).is_symlink()]
            yield from ((below / name).as_posix() for name in (*files, *links))
            if below.parts and not folders and not files:
                yield f"{below.as_posix()}/"

    def _remove_originals(self, paths: Iterable[str]) -> None:
        for path in map(Path, paths):
            (self._source / path).unlink(missing_ok=True)
            with suppress(OSError):  # the first folder that is not empty
                for folder in path.parents[:-1]:
                    (self._source / folder).rmdir()
