"""The one type of question, whatever its source, and the documents that questions are about."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PositiveFloat, model_validator

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.quality.pii import MASKS
from knowledge_pipeline.settings import MB, Limits

Labels = Literal["given", "model-labelled", "probes"]
LONGEST_RANGE = 1_000  # pages
_MASK = re.compile("|".join(map(re.escape, MASKS.values())))
_PAGES = re.compile(r"(\d{1,6})(?:\.0+)?(?:-(\d{1,6}))?")


def _pages(value: object) -> list[int]:
    """Read pages as people write them: `7`, `[7, 9]`, `7; 9` or `7-9`."""
    text = re.sub(r"\s*[-–~]\s*", "-", unicodedata.normalize("NFKC", str(value)))
    pages: list[int] = []
    for word in re.findall(r"[^\s,;、\[\]()'|]+", text):
        found = _PAGES.fullmatch(word)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not 0 < first <= last < first + LONGEST_RANGE:
            raise ValueError(f"{word!r} is no page; count pages from 1, as in 7, 9 or 12-14")
        pages += range(first, last + 1)
    return sorted(set(pages))


def _kinds(value: object) -> object:
    return [kind for kind in map(str.strip, re.split("[,;，；]", value)) if kind] if isinstance(value, str) else value


def _gains(value: object) -> object:
    names = [value] if isinstance(value, str | int) else value
    return dict.fromkeys(map(str, names), 1) if isinstance(names, list | tuple) else value


@dataclass(frozen=True, slots=True)
class Document:
    """A parsed document. `id` is its name in a library, or its id in a labelled set, where it has no blob."""

    id: str
    parsed: ParsedDocument
    blob_sha: str = ""


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a document's blocks. Whitespace is not counted, since every chunker moves it."""

    document: str
    start: int
    end: int


class Question(BaseModel):
    """A test question. `documents` are those that answer it, each with its gain; with none, nothing should answer.

    `pages` are physical, counted from 1. If `scope` is `document`, only those documents are searched. `id` is the
    question's number in its library, or a probe's hash.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    query: str
    documents: Annotated[dict[str, PositiveFloat], BeforeValidator(_gains)] = {}
    pages: Annotated[tuple[int, ...], BeforeValidator(_pages)] = ()
    answer: str | None = None
    scope: Annotated[Literal["library", "document"], BeforeValidator(lambda value: str(value).lower())] = "library"
    kinds: Annotated[tuple[str, ...], BeforeValidator(_kinds)] = ()
    spans: tuple[Span, ...] = ()
    id: int | None = None
    is_probe: bool = False

    @model_validator(mode="after")
    def _labels_have_a_document(self) -> Self:
        if (self.pages or self.answer or self.scope == "document") and not self.documents:
            raise ValueError("it has pages, an answer or a scope, but no document")
        return self

    def is_answered_by(self, text: str) -> bool:
        """Tell whether the text holds the answer: as typed, ignoring case and spacing, or as a regular expression."""
        if self.answer is None:
            return False
        with suppress(re.error, OverflowError):
            pattern = re.compile(_MASK.sub(lambda mask: re.escape(mask[0]), self.answer))
            if pattern.search(text) and not pattern.search(""):  # as a pattern, `| 17 |` would fit any text
                return True
        return " ".join(self.answer.casefold().split()) in " ".join(text.casefold().split())


@dataclass(frozen=True, slots=True)
class QuestionSet:
    """Questions from one source. `corpus` has a labelled set's documents. `flagged` counts the questions left out."""

    questions: Sequence[Question]
    labels: Labels = "given"
    notes: Sequence[str] = ()
    corpus: Sequence[Document] = ()
    flagged: int = 0


def check_size(what: str, size: int, limits: Limits) -> None:
    if size > limits.max_file_mb * MB:
        remedy = "evaluate on a part of it, or raise KP_MAX_FILE_MB"
        raise IngestError(ErrorCode.TOO_LARGE, f"{what} holds over {limits.max_file_mb} MB of text; {remedy}")
