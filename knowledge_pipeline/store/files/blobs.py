"""Stores originals by their SHA-256, in the data folder or at an fsspec URL. A stored file never changes."""

import os
import re
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.files.atomic import write_whole
from knowledge_pipeline.store.files.folders import OWNER_ONLY, close_folder, subfolder
from knowledge_pipeline.store.files.remote import open_url, reason_of

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

SHARING = (
    "Every process that admits or runs documents must share them: give each the same KP_BLOB_URL, "
    "such as a bucket or a folder that all have mounted"
)
SHARD = re.compile("[0-9a-f]{2}")


class BlobFiles:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.blob_url
        self._data_dir = settings.data_dir

    def put(self, sha: str, data: bytes) -> None:
        with self._reachable():
            if self.exists(sha):
                return
            if self._url is None:
                subfolder(self._data_dir, "blobs")
            if self._is_local:
                _write_durably(Path(self._path(sha)), data)
            else:
                self._upload(self._path(sha), data)

    @property
    def sought(self) -> str:
        """Describe where this process looks for originals. The URL is left out, since it may hold a password."""
        return f"in {self._root} on {socket.gethostname()}" if self._is_local else "at KP_BLOB_URL"

    def missing(self, subject: str) -> IngestError:
        remedy = f"{SHARING}, and then retry. If the file was lost, ingest it again"
        return IngestError(ErrorCode.BLOB_MISSING, f"{subject} is missing: it is not {self.sought}. {remedy}")

    def close_to_others(self) -> None:
        """Close a local `KP_BLOB_URL` folder to other users. An object store has its own permissions."""
        scheme, is_url, _ = (self._url or "").partition("://")
        if self._url and (not is_url or scheme in ("file", "local")):
            with self._reachable():
                close_folder(Path(self._root), lambda entry: SHARD.fullmatch(entry.name))

    def exists(self, sha: str) -> bool:
        with self._reachable():
            try:
                self._files.info(self._path(sha))  # `isfile` would report an outage as a missing file
            except FileNotFoundError:
                return False
            return True

    def read(self, sha: str) -> bytes:
        with self._reachable():
            return bytes(self._files.cat_file(self._path(sha)))

    @contextmanager
    def local_path(self, sha: str) -> Iterator[Path]:
        """Yield the original as a local file. A downloaded copy is deleted when the block ends."""
        if self._is_local and self.exists(sha):
            yield Path(self._path(sha))
            return
        with tempfile.NamedTemporaryFile(prefix="kp-blob-") as copy:
            copy.write(self.read(sha))
            copy.flush()
            yield Path(copy.name)

    def remove(self, sha: str) -> None:
        """Remove the original, and whatever an interrupted write left beside it."""
        with self._reachable(), suppress(FileNotFoundError):
            self._files.rm(self._path(sha).removesuffix("/original"), recursive=True)

    def shas(self) -> set[str]:
        with self._reachable():
            folders = (path.split("/")[-2] for path in self._files.find(self._root))
            return {name for name in folders if len(name) == 64}

    def _upload(self, path: str, data: bytes) -> None:
        try:
            if self._files.async_impl:  # an object store, where an object appears whole or not at all
                self._files.pipe_file(path, data)
            else:
                self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
                self._files.pipe_file(f"{path}.tmp", data)
                self._files.mv(f"{path}.tmp", path)
        except FileNotFoundError as error:
            reason = f"the blob store cannot be written ({reason_of(error)}); create the bucket that KP_BLOB_URL names"
            raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, reason, retryable=True) from error

    def _path(self, sha: str) -> str:
        return f"{self._root}/{sha[:2]}/{sha}/original"

    @cached_property
    def _location(self) -> tuple["AbstractFileSystem", str]:
        import fsspec

        if self._url is None:
            return fsspec.filesystem("file"), str(self._data_dir / "blobs")
        return open_url(self._url)

    @property
    def _files(self) -> "AbstractFileSystem":
        return self._location[0]

    @property
    def _root(self) -> str:
        return self._location[1]

    @property
    def _is_local(self) -> bool:
        return "file" in self._files.protocol

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except IngestError:
            raise
        except FileNotFoundError as error:
            raise self.missing("the stored original") from error
        except Exception as error:  # each fsspec back end raises its own client's errors
            reason = f"the blob store is unavailable: {reason_of(error)}"
            raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, reason, retryable=True) from error


def _write_durably(path: Path, data: bytes) -> None:
    path.parents[1].mkdir(OWNER_ONLY, parents=True, exist_ok=True)
    write_whole(path, data)  # the caller has locked the blob's row, so it is the only writer
    for folder in path.parents[:3]:  # a new name survives a crash only once its folder is synced
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
