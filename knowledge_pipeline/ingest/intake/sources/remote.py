"""Lists and reads a followed bucket, or a folder on any other back end of fsspec."""

import io
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from datetime import datetime
from functools import cached_property, partial
from typing import IO, Any, TypeVar

from knowledge_pipeline.background import in_background
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.intake.names import is_ignored, printable
from knowledge_pipeline.ingest.intake.sources.listing import Cursor, ListedFile, ListingPage, Parts, unlisted, walk
from knowledge_pipeline.ingest.intake.sources.local import is_recent
from knowledge_pipeline.store.files.remote import open_url, reason_of

# The fields in which fsspec's back ends show that a file has changed. Not the time of access: reading changes it.
CHANGE_FIELDS = ("size", "ETag", "etag", "generation", "sha", "mtime", "modify", "modified", "last_modified", "created")

Result = TypeVar("Result")
Info = Mapping[str, Any]


class RemoteFolder:
    """fsspec's back ends list a whole folder at a time."""

    is_trusted = False

    def __init__(self, url: str, give_up_at: float) -> None:
        self._url, self._give_up_at = url, give_up_at

    def __str__(self) -> str:
        return self._url

    def pages(self, after: Cursor) -> Iterator[ListingPage]:
        return walk(lambda parts: self._list(partial(_remote_children, parts)), _remote_description, after)

    def open(self, file: ListedFile, at_most: int) -> IO[bytes]:
        try:
            return io.BytesIO(self._ask(partial(self._read, file.path, at_most)))
        except FileNotFoundError:
            raise
        except Exception as error:  # noqa: BLE001 - each fsspec back end raises its own client's errors
            raise OSError(reason_of(error)) from None

    def has(self, path: str) -> bool:
        return bool(self._list(lambda files, root: files.exists(f"{root}/{path}")))

    def uri(self, file: ListedFile) -> str:
        return printable(f"{self._url}/{file.path}")

    def _read(self, path: str, at_most: int, files: Any, root: str) -> bytes:
        return bytes(files.cat_file(f"{root}/{path}", start=0, end=at_most))

    @cached_property
    def _location(self) -> tuple[Any, str]:
        return open_url(self._url)

    def _list(self, request: Callable[[Any, str], Result]) -> Result:
        try:
            return self._ask(request)
        except Exception as error:  # noqa: BLE001 - each fsspec back end raises its own client's errors
            raise unlisted(self._url, error) from None

    def _ask(self, request: Callable[[Any, str], Result]) -> Result:
        """The back ends share no timeout, so a request is made in a thread that can be left behind."""
        answer = in_background(lambda: request(*self._location))
        if not wait([answer], min(self._give_up_at - time.monotonic(), threading.TIMEOUT_MAX)).done:
            raise TimeoutError("the server did not answer within a sensor's tick; `kp source sync` waits for it")
        return answer.result()


class Bucket(RemoteFolder):
    """S3, a page of keys at a time: one prefix may hold millions, and s3fs's own listing cannot be resumed."""

    def pages(self, after: Cursor) -> Iterator[ListingPage]:
        # A cursor is a page's token and a key on that page, so it works whatever order the server lists in.
        token, last = after or (None, None)
        while True:
            try:
                objects, following = self._list(partial(_bucket_page, token))
            except IngestError as error:
                yield ListingPage((), (token, last), error.fault)
                return
            paths = list(objects)
            files = [
                ListedFile(path, objects[path]["Size"], objects[path]["ETag"], (token, path))
                for path in paths[paths.index(last) + 1 if last in objects else 0 :]
                if path and not path.endswith("/") and not is_ignored(path)
            ]
            yield ListingPage(files, (following, None) if following else (token, paths[-1] if paths else None))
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
    found = {info["name"].rstrip("/"): info for info in files.ls(folder or "/", detail=True)}
    found |= {path: files.info(path) for path, info in found.items() if info["type"] == "file" and info["size"] is None}
    return {
        path.rpartition("/")[2]: info if info["type"] == "file" else None
        for path, info in found.items()
        if path != folder and info["type"] in ("file", "directory")
    }


def _remote_description(info: Info) -> tuple[int, str | None]:
    """An SFTP server lists a file while it is being uploaded, with the time of the last write as its `mtime`."""
    is_growing = isinstance(changed := info.get("mtime"), datetime) and is_recent(changed.timestamp())
    signature = ":".join(str(info[field]) for field in CHANGE_FIELDS if field in info)
    return info["size"] or 0, None if is_growing else signature
