"""Lists and reads an archive as a folder. A sweep makes each member a document named `archive.zip/path`."""

import io
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import IO

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.names import is_ignored, normal_name
from knowledge_pipeline.ingest.intake.sources.listing import Cursor, ListedFile, ListingPage
from knowledge_pipeline.ingest.intake.upload import Upload, unreadable
from knowledge_pipeline.ingest.intake.validation import check_name
from knowledge_pipeline.parsing.archives import Member, open_archive
from knowledge_pipeline.settings import Limits
from knowledge_pipeline.store.files.folders import EXPORT_FOLDERS, EXPORT_LEDGER
from knowledge_pipeline.store.intake.seen import SeenFile


class Members(ExitStack):
    """The files of an archive, which is opened only when one is listed or read."""

    def __init__(self, upload: Upload, limits: Limits, real_paths: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self._upload, self._limits, self._real_paths = upload, limits, real_paths or {}

    def listed(self) -> list[ListedFile]:
        """Return every member that is not ignored, or raise the reason why the whole archive is refused."""
        paths = [member.path for member in self._archive]
        ledgers = (path.removesuffix(EXPORT_LEDGER) for path in paths if f"/{path}".endswith(f"/{EXPORT_LEDGER}"))
        exports = tuple(f"{root}{folder}/" for root in ledgers for folder in EXPORT_FOLDERS)
        files = [
            ListedFile(self._path(path), size, f"{size}:{checksum}")
            for path, size, checksum, _ in self._archive
            if not (is_ignored(path) or path.startswith(exports))
        ]
        if not files:
            raise IngestError(ErrorCode.EMPTY, f"{self._upload.name} holds no file, or only an export")
        return files

    def as_listed(self, file: SeenFile) -> ListedFile:
        """Return a member as the last listing showed it."""
        return ListedFile(file.name.removeprefix(f"{file.archive}/"), int(file.signature.split(":")[0]), file.signature)

    def open(self, file: ListedFile) -> IO[bytes]:
        if file.path not in self._entries:
            raise FileNotFoundError
        with _errors_about(f"{self._upload.name}/{file.path}"):
            return io.BytesIO(self._entries[file.path].read())

    @cached_property
    def _archive(self) -> list[Member]:
        check_name(self._upload.name, self._limits)
        with _errors_about(self._upload.name):
            file = self.enter_context(self._upload.open())
            return self.enter_context(open_archive(self._upload.name, file, self._limits))

    @cached_property
    def _entries(self) -> dict[str, Member]:
        return {self._path(member.path): member for member in reversed(self._archive)}

    def _path(self, written: str) -> str:
        return self._real_paths.get(normal_name(written), normal_name(written))


class GivenArchive:
    """Presents one archive, given by a person, as a location that can be swept."""

    is_trusted = True

    def __init__(self, upload: Upload) -> None:
        self._upload = upload

    def pages(self, after: Cursor) -> Iterator[ListingPage]:
        yield ListingPage([ListedFile(self._upload.name, self._upload.size, "given")], ())

    def open(self, file: ListedFile, at_most: int) -> IO[bytes]:
        return self._upload.open()

    def has(self, path: str) -> bool:
        return True

    def uri(self, file: ListedFile) -> str | None:
        return self._upload.source


@contextmanager
def _errors_about(name: str) -> Iterator[None]:
    try:
        yield
    except IngestError as error:
        raise error.about(name) from error
    except OSError as error:
        raise unreadable(name, error) from error
