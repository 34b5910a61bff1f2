"""A file that is offered to a library."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Self

from knowledge_pipeline.document import Contents
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.names import normal_name, printable


@dataclass(frozen=True, slots=True)
class Upload:
    """A file that is offered to a library. With `metadata` or `readers` None it keeps those of its earlier version.

    An empty list of `readers` opens it. `added_tags` join its other tags. `groups` are those of whoever offers it.
    `replaces` is False for a file that was found in a folder or a source, and must not take another file's name.
    """

    name: str
    size: int
    open: Callable[[], IO[bytes]]
    source: str | None = None
    metadata: Mapping[str, str] | None = None
    contents: Contents | None = None
    replaces: bool = True
    readers: Sequence[str] | None = None
    added_tags: Mapping[str, str] = field(default_factory=dict)
    groups: tuple[str, ...] | None = None

    @classmethod
    def of_bytes(cls, name: str, data: bytes, source: str | None = None) -> Self:
        return cls(normal_name(name), len(data), lambda: io.BytesIO(data), source)

    @classmethod
    def of_path(cls, name: str, path: Path) -> Self:
        name = normal_name(name)
        try:
            size = path.stat().st_size
        except OSError as error:
            raise unreadable(name, error) from error
        return cls(name, size, lambda: path.open("rb"), path.absolute().as_uri())

    def read(self, at_most: int) -> bytes:
        try:
            with self.open() as file:
                return file.read(at_most)
        except OSError as error:
            raise unreadable(self.name, error) from error


def unreadable(name: str, error: OSError) -> IngestError:
    return IngestError(ErrorCode.UNREADABLE, f"{printable(name)} cannot be read: {error.strerror or error}")
