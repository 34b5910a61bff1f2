"""What is scored: documents, and queries with their labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import MB, Limits

Labels = Literal["given", "model-labelled"]


@dataclass(frozen=True, slots=True)
class Document:
    """A library's document has a name's id and a blob. What is cached for it goes when it is purged."""

    id: str
    parsed: ParsedDocument
    name_id: int | None = None
    blob_sha: str | None = None


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a document's blocks. Whitespace is not counted, since every chunker moves it."""

    document: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class LabelledQuery:
    """`gains` has the relevant documents, each above 0. `spans` has the text that answers, where that is known."""

    text: str
    gains: Mapping[str, float]
    spans: tuple[Span, ...] = ()


@dataclass(frozen=True, slots=True)
class Collection:
    documents: tuple[Document, ...]
    queries: tuple[LabelledQuery, ...]
    labels: Labels
    notes: tuple[str, ...] = ()


def check_size(what: str, size: int, limits: Limits) -> None:
    """A collection is held in memory with its chunks."""
    if size > limits.max_file_mb * MB:
        remedy = "evaluate on a part of it, or raise KP_MAX_FILE_MB"
        raise IngestError(ErrorCode.TOO_LARGE, f"{what} holds over {limits.max_file_mb} MB of text; {remedy}")
