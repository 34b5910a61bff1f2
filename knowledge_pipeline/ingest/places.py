"""Listing and reading a followed place. Every listing can be taken up again after any of its files."""

import json
import math
import os
import stat
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol, TypeVar
from urllib.parse import unquote_to_bytes

from knowledge_pipeline.background import in_background
from knowledge_pipeline.errors import ErrorCode, Fault, IngestError
from knowledge_pipeline.ingest.folders import is_passed_over
from knowledge_pipeline.ingest.screening import printable
from knowledge_pipeline.store.remote import S3_SCHEMES, open_url, reason_of

QUIET_SECONDS = 5  # a copy that stalls for longer is taken as finished; its remainder makes the next version
PAGE_FILES = 1_000  # as S3 gives them
# The fields in which fsspec's back ends show that a file has changed. Not the time of access: reading changes it.
CHANGE_FIELDS = ("size", "ETag", "etag", "generation", "sha", "mtime", "modify", "last_modified", "created")

Result = TypeVar("Result")
Entry = TypeVar("Entry")
Parts = tuple[str, ...]
Info = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Listed:
    """A file, by its path below the place. `signature` changes when it does, and is None while it is being written."""

    path: str
    size: int
    signature: str | None
    cursor: str


@dataclass(frozen=True, slots=True)
class Page:
    """A short step of a listing, which goes on from `cursor`. `error` says that something could not be listed."""

    files: Sequence[Listed]
    cursor: str
    error: Fault | None = None


class Place(Protocol):
    def pages(self, after: str | None) -> Iterator[Page]: ...

    def read(self, file: Listed, at_most: int) -> bytes:
        """Raises `FileNotFoundError` if the file that was listed is no longer there."""

    def uri(self, file: Listed) -> str: ...


def place_of(url: str, give_up_at: float = math.inf) -> Place:
    """No request to a server is waited for beyond `give_up_at`, on the monotonic clock."""
    scheme = url.partition("://")[0]
    if scheme == "file":
        return Folder(path_of(url))
    return Bucket(url, give_up_at) if scheme in S3_SCHEMES else RemoteFolder(url, give_up_at)


def path_of(file_uri: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(file_uri.removeprefix("file://"))))


def signature_of(status: os.stat_result) -> str:
    """The change time shows an edit even when a copy keeps the old date."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Folder:
    """On this machine. No link is followed out of it, or into another folder."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def pages(self, after: str | None) -> Iterator[Page]:
        return _walk(self._children, self._describe, after)

    def read(self, file: Listed, at_most: int) -> bytes:
        listed = self._root / file.path
        if listed.is_symlink() and not listed.is_file():
            raise OSError("it is a link, and not to a file; copy what it stands for in instead")
        if not listed.resolve().is_relative_to(self._root.resolve()):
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
            raise _unlisted(str(folder), error) from error

    @staticmethod
    def _describe(path: str) -> tuple[int, str | None] | None:
        try:
            status = os.stat(path, follow_symlinks=os.path.isfile(path))  # noqa: PTH113, PTH116 - twice as fast
        except OSError:
            return 0, None  # the next listing shows whether it is gone
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return None  # reading a pipe would never end
        is_growing = 0 <= time.time() - status.st_ctime < QUIET_SECONDS
        return status.st_size, None if is_growing else signature_of(status)


class RemoteFolder:
    """On any of fsspec's back ends, which list a whole folder at a time."""

    def __init__(self, url: str, give_up_at: float) -> None:
        self._url = url
        self._give_up_at = give_up_at

    def pages(self, after: str | None) -> Iterator[Page]:
        return _walk(lambda parts: self._list(partial(_remote_children, parts)), _remote_description, after)

    def read(self, file: Listed, at_most: int) -> bytes:
        try:
            return bytes(self._ask(lambda files, root: files.cat_file(f"{root}/{file.path}", start=0, end=at_most)))
        except FileNotFoundError:
            raise
        except Exception as error:  # noqa: BLE001 - each fsspec back end raises its own client's errors
            raise OSError(reason_of(error)) from None

    def uri(self, file: Listed) -> str:
        return printable(f"{self._url}/{file.path}")

    @cached_property
    def _location(self) -> tuple[Any, str]:
        return open_url(self._url)

    def _list(self, request: Callable[[Any, str], Result]) -> Result:
        try:
            return self._ask(request)
        except Exception as error:  # noqa: BLE001 - each fsspec back end raises its own client's errors
            raise _unlisted(self._url, error) from None

    def _ask(self, request: Callable[[Any, str], Result]) -> Result:
        """The back ends share no timeout, so a request is made in a thread that can be left behind."""
        answer = in_background(lambda: request(*self._location))
        if not wait([answer], min(self._give_up_at - time.monotonic(), threading.TIMEOUT_MAX)).done:
            raise TimeoutError("the server did not answer within a sensor's tick; `kp source sync` waits for it")
        return answer.result()


class Bucket(RemoteFolder):
    """S3, a page of keys at a time: one prefix may hold millions, and s3fs's own listing cannot be resumed."""

    def pages(self, after: str | None) -> Iterator[Page]:
        # A cursor is a page's token and a key on it, which holds in whatever order the server lists.
        token, last = json.loads(after) if after else (None, None)
        while True:
            try:
                objects, following = self._list(partial(_bucket_page, token))
            except IngestError as error:
                yield Page((), json.dumps([token, last]), error.fault)
                return
            paths = list(objects)
            files = [
                Listed(path, objects[path]["Size"], objects[path]["ETag"], json.dumps([token, path]))
                for path in paths[paths.index(last) + 1 if last in objects else 0 :]
                if path and not path.endswith("/") and not is_passed_over(path)
            ]
            yield Page(files, json.dumps([following, None] if following else [token, paths[-1] if paths else None]))
            if not (token := following):
                return


def _bucket_page(token: str | None, files: Any, root: str) -> tuple[dict[str, Info], str | None]:
    bucket, _, folder = root.partition("/")
    prefix = f"{folder}/" if folder else ""
    more = {"ContinuationToken": token} if token else {}
    page = files.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, **more, **files.req_kw)
    objects = {info["Key"].removeprefix(prefix): info for info in page.get("Contents", ())}
    return objects, page["NextContinuationToken"] if page.get("IsTruncated") else None


def _remote_children(parts: Parts, files: Any, root: str) -> dict[str, Info | None]:
    folder = "/".join((root, *parts))
    found = {info["name"].rstrip("/"): info for info in files.ls(folder, detail=True)}
    found |= {path: files.info(path) for path, info in found.items() if info["type"] == "file" and info["size"] is None}
    return {
        path.rpartition("/")[2]: info if info["type"] == "file" else None
        for path, info in found.items()
        if path != folder and info["type"] in ("file", "directory")
    }


def _remote_description(info: Info) -> tuple[int, str]:
    return info["size"] or 0, ":".join(str(info[field]) for field in CHANGE_FIELDS if field in info)


def _walk(
    children: Callable[[Parts], Mapping[str, Entry | None]],
    describe: Callable[[Entry], tuple[int, str | None] | None],
    after: str | None,
) -> Iterator[Page]:
    """A tree in the order of its paths, entering no folder that lies before the cursor.

    `children` maps a folder's files to their entries and its folders to None. `describe` gives a size and a signature.
    """
    cursor: Parts = tuple(json.loads(after)) if after else ()
    pending: list[tuple[Parts, Entry | None]] = [((), None)]
    files: list[Listed] = []
    while pending:
        parts, entry = pending.pop()
        if entry is not None:
            if parts != cursor and (description := describe(entry)):
                files.append(Listed("/".join(parts), *description, json.dumps(parts)))
            if len(files) == PAGE_FILES or not pending or pending[-1][1] is None:
                yield Page(files, json.dumps(parts))
                files = []
            continue
        holds_cursor = cursor[: len(parts)] == parts
        try:
            found = children(parts)
        except IngestError as error:
            yield Page((), json.dumps(parts), error.fault)
            continue
        first = cursor[len(parts)] if holds_cursor and parts != cursor else ""
        names = sorted((name for name in found if name >= first and not is_passed_over(name)), reverse=True)
        pending += [((*parts, name), found[name]) for name in names]
        if not holds_cursor:  # many folders may pass without a file
            yield Page((), json.dumps(parts))


def _unlisted(where: str, error: Exception) -> IngestError:
    return IngestError(ErrorCode.UNREADABLE, printable(f"{where} cannot be listed: {reason_of(error)}"), retryable=True)
