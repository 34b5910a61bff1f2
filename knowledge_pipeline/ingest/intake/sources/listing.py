"""The interface of a location, the options with which a library follows it, and a listing that can be resumed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import filterfalse
from typing import IO, Any, NamedTuple, Protocol, TypeVar

from knowledge_pipeline.errors import ErrorCode, Fault, IngestError
from knowledge_pipeline.ingest.intake.names import is_ignored, printable
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.labels.rules import Rules
from knowledge_pipeline.store.files.remote import reason_of
from knowledge_pipeline.store.intake.sources import SourceOptions

PAGE_FILES = 1_000  # as S3 gives them

Entry = TypeVar("Entry")
Parts = tuple[str, ...]
Cursor = Sequence[Any]  # a position in a listing; it is stored as JSON, and is empty at the start


class ListedFile(NamedTuple):
    """`path` is below the location. `signature` changes with the file, and is None while it is being written."""

    path: str
    size: int
    signature: str | None
    cursor: Cursor = ()


@dataclass(frozen=True, slots=True)
class ListingPage:
    """Some files, and the `cursor` from which the listing continues. `error` says what could not be listed."""

    files: Sequence[ListedFile]
    cursor: Cursor
    error: Fault | None = None


class Location(Protocol):
    is_trusted: bool  # a person named it in a command, so links are followed and no file has to stop growing

    def pages(self, after: Cursor) -> Iterator[ListingPage]: ...

    def open(self, file: ListedFile, at_most: int) -> IO[bytes]:
        """Raises `FileNotFoundError` if the file that was listed is no longer there."""

    def has(self, path: str) -> bool: ...

    def uri(self, file: ListedFile) -> str | None: ...


class Removal(Enum):
    """What happens to a document when its file is gone."""

    ROUTINE = auto()  # it stays, and an empty folder is normal, as in the inbox
    IGNORED = auto()  # it stays
    MIRRORED = auto()  # it is deleted


@dataclass(frozen=True, slots=True)
class FollowedLocation:
    """`request` is the template of each file's upload. With `is_confirmed`, no deletion is held back."""

    library: str
    origin: str
    location: Location
    removal: Removal
    prefix: str = ""
    rules: Rules = field(default_factory=lambda: Rules(SourceOptions()))
    request: Upload = field(default_factory=lambda: Upload(replaces=False))
    real_paths: Mapping[str, str] = field(default_factory=dict)  # maps the masked path of an archive's member to it
    is_confirmed: bool = False
    confirmation: str = "add --confirm-deletions"  # how a user confirms them


def walk(
    children: Callable[[Parts], Mapping[str, Entry | None]],
    describe: Callable[[Entry], tuple[int, str | None] | None],
    after: Cursor,
) -> Iterator[ListingPage]:
    """List a tree in the order of its paths, skipping the folders that lie before the cursor.

    `children` maps a folder's files to their entries and its folders to None. `describe` gives a size and a signature.
    """
    cursor: Parts = tuple(after)
    pending: list[tuple[Parts, Entry | None]] = [((), None)]
    files: list[ListedFile] = []
    while pending:
        parts, entry = pending.pop()
        if entry is not None:
            if parts != cursor and (description := describe(entry)):
                files.append(ListedFile("/".join(parts), *description, parts))
            if len(files) == PAGE_FILES or not pending or pending[-1][1] is None:
                yield ListingPage(files, parts)
                files = []
            continue
        holds_cursor = cursor[: len(parts)] == parts
        try:
            found = children(parts)
        except IngestError as error:
            yield ListingPage((), parts, error.fault)
            continue
        first = cursor[len(parts)] if holds_cursor and parts != cursor else ""
        names = sorted(filterfalse(is_ignored, found), reverse=True)
        pending += [((*parts, name), found[name]) for name in names if name >= first]
        if not holds_cursor:  # many folders may pass without a file
            yield ListingPage((), parts)


def unlisted(where: str, error: Exception) -> IngestError:
    return IngestError(ErrorCode.UNREADABLE, printable(f"{where} cannot be listed: {reason_of(error)}"), retryable=True)
