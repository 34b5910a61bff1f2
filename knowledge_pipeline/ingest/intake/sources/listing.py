"""A place that has files, how a library follows it, and its listing in pages, which can resume after any file."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import IO, Protocol, TypeVar

from knowledge_pipeline.errors import ErrorCode, Fault, IngestError
from knowledge_pipeline.ingest.intake.names import is_ignored, printable
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.labels.rules import Rules
from knowledge_pipeline.store.files.remote import reason_of
from knowledge_pipeline.store.intake.sources import SourceOptions

PAGE_FILES = 1_000  # as S3 gives them

Entry = TypeVar("Entry")
Parts = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Listed:
    """A file, by its path below the place. `signature` changes when it does, and is None while it is being written."""

    path: str
    size: int
    signature: str | None
    cursor: str = ""


@dataclass(frozen=True, slots=True)
class ListingPage:
    """A short step of a listing, which goes on from `cursor`. `error` says that something could not be listed."""

    files: Sequence[Listed]
    cursor: str
    error: Fault | None = None


class Place(Protocol):
    is_trusted: bool  # a person gave it, and its files are read as they are needed

    def pages(self, after: str | None) -> Iterator[ListingPage]: ...

    def open(self, file: Listed, at_most: int) -> IO[bytes]:
        """Raises `FileNotFoundError` if the file that was listed is no longer there."""

    def has(self, path: str) -> bool: ...

    def uri(self, file: Listed) -> str | None: ...


class Removal(Enum):
    """What it means when a file is gone."""

    ROUTINE = auto()  # as in the inbox, which people empty
    IGNORED = auto()
    MIRRORED = auto()


@dataclass(frozen=True, slots=True)
class Followed:
    """Each file's upload starts from `request`. Deletions that would be held are carried out if it `is_confirmed`."""

    library: str
    origin: str
    place: Place
    removal: Removal
    prefix: str = ""
    rules: Rules = field(default_factory=lambda: Rules(SourceOptions()))
    request: Upload = field(default_factory=lambda: Upload(replaces=False))
    real_paths: Mapping[str, str] = field(default_factory=dict)  # of an archive's members, by their masked ones
    is_confirmed: bool = False
    confirmation: str = "add --confirm-deletions"  # how a user confirms them


def walk(
    children: Callable[[Parts], Mapping[str, Entry | None]],
    describe: Callable[[Entry], tuple[int, str | None] | None],
    after: str | None,
) -> Iterator[ListingPage]:
    """List a tree in the order of its paths, skipping the folders that lie before the cursor.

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
                yield ListingPage(files, json.dumps(parts))
                files = []
            continue
        holds_cursor = cursor[: len(parts)] == parts
        try:
            found = children(parts)
        except IngestError as error:
            yield ListingPage((), json.dumps(parts), error.fault)
            continue
        first = cursor[len(parts)] if holds_cursor and parts != cursor else ""
        names = sorted((name for name in found if name >= first and not is_ignored(name)), reverse=True)
        pending += [((*parts, name), found[name]) for name in names]
        if not holds_cursor:  # many folders may pass without a file
            yield ListingPage((), json.dumps(parts))


def unlisted(where: str, error: Exception) -> IngestError:
    return IngestError(ErrorCode.UNREADABLE, printable(f"{where} cannot be listed: {reason_of(error)}"), retryable=True)
