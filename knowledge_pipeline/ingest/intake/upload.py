"""A file that is offered to a library."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol, Self

from knowledge_pipeline.document import Contents
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.names import normal_name, printable
from knowledge_pipeline.ingest.labels.requests import requested_labels
from knowledge_pipeline.store.catalog.labels import Giver, Labels

if TYPE_CHECKING:  # `kp parse` needs no database driver
    from knowledge_pipeline.store.intake.seen import SeenFile


class SweptPlace(Protocol):
    origin: str

    def has(self, file: "SeenFile") -> bool: ...


@dataclass(frozen=True, slots=True)
class Upload:
    """A file that is offered to a library.

    Only the tags named in `metadata` change. `readers` of None changes nothing, and an empty list opens the document to
    everyone. `groups` are those of the caller. `replaces` is False for a file that was found in a folder or a source,
    which must not take another file's name. `part_of` has the labels of its archive.
    """

    name: str = ""
    size: int = 0
    open: Callable[[], IO[bytes]] = io.BytesIO
    source: str | None = None
    metadata: Mapping[str, str] | None = None
    contents: Contents | None = None
    replaces: bool = True
    readers: Sequence[str] | None = None
    readers_by: Giver = "person"
    groups: tuple[str, ...] | None = None
    part_of: Labels | None = None
    sweep: SweptPlace | None = None
    is_named: bool = True  # a person or a suffix pattern named it; it was not just found in a folder

    @property
    def own(self) -> Labels:
        return requested_labels(self.metadata, self.readers, self.readers_by)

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
