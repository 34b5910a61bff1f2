"""The errors that users see. Each names its cause and, where there is one, the remedy."""

import difflib
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self


class ErrorCode(StrEnum):
    # Refused at admission.
    UNSUPPORTED = "unsupported"
    EMPTY = "empty"
    TOO_LARGE = "too_large"
    TYPE_MISMATCH = "type_mismatch"
    BAD_NAME = "bad_name"
    DUPLICATE_NAME = "duplicate_name"
    NAME_TAKEN = "name_taken"
    DELETIONS_HELD = "deletions_held"
    UNREADABLE = "unreadable"
    # Found once the file is opened.
    BLOB_MISSING = "blob_missing"
    CORRUPT = "corrupt"
    BAD_ENCODING = "bad_encoding"
    PASSWORD = "password"
    PARSED_EMPTY = "parsed_empty"
    TOO_MANY_PAGES = "too_many_pages"
    TOO_MANY_SCAN_PAGES = "too_many_scan_pages"
    PAGE_OUT_OF_RANGE = "page_out_of_range"
    LIMIT_EXCEEDED = "limit_exceeded"
    PARSER_CRASHED = "parser_crashed"
    PLUGIN_FAILED = "plugin_failed"
    # Caused by the environment.
    MISSING_DEPENDENCY = "missing_dependency"
    MODEL_UNAVAILABLE = "model_unavailable"
    EMBEDDING_FAILED = "embedding_failed"
    LLM_FAILED = "llm_failed"
    PREVIEW_FAILED = "preview_failed"
    STORAGE_UNAVAILABLE = "storage_unavailable"
    RUN_KILLED = "run_killed"
    SUPERSEDED = "superseded"
    INTERNAL = "internal"
    # Caused by the request.
    NOT_FOUND = "not_found"
    INVALID = "invalid"
    NOT_EMPTY = "not_empty"


# These errors are caused by the file itself. After any other, the same file may succeed once the cause is fixed.
FILE_FAULTS = (
    ErrorCode.CORRUPT,
    ErrorCode.BAD_ENCODING,
    ErrorCode.PASSWORD,
    ErrorCode.PARSED_EMPTY,
    ErrorCode.TOO_MANY_PAGES,
    ErrorCode.LIMIT_EXCEEDED,
    ErrorCode.PARSER_CRASHED,
)


@dataclass(frozen=True, slots=True)
class Fault:
    """An error as it is stored and printed."""

    code: str
    message: str
    retryable: bool = False


class IngestError(Exception):
    """A fault that can be explained to a user. `retryable` says whether the same call may work later."""

    def __init__(self, code: ErrorCode, message: str, retryable: bool = False) -> None:
        super().__init__(code, message, retryable)
        self.code = code
        self.message = message
        self.retryable = retryable

    def __str__(self) -> str:
        return self.message

    @property
    def fault(self) -> Fault:
        return Fault(self.code.value, self.message, self.retryable)

    def about(self, name: str) -> Self:
        """Put a name in front of a message that was written without its subject, such as `needs a password`."""
        return type(self)(self.code, f"{name} {self.message}", self.retryable)


class NotFoundError(IngestError):
    """A library, document, version or workspace that does not exist."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.NOT_FOUND, message)


class NoStoreError(NotFoundError):
    """The data folder or the database holds no store."""


class UsageError(IngestError):
    """A request that is wrong in itself: an unknown setting, an empty query."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.INVALID, message)


def missing_extra(extra: str, purpose: str) -> IngestError:
    reason = f"needs the `{extra}` extra for {purpose}; run `{install_command(extra)}`"
    return IngestError(ErrorCode.MISSING_DEPENDENCY, reason)


def install_command(extra: str) -> str:
    """Name the extra's own packages, so that the command works with or without a clone."""
    from importlib.metadata import requires

    lines = (line.partition(";") for line in requires("knowledge-pipeline") or ())
    packages = (package for package, _, marker in lines if extra in re.findall(r"[\w-]+", marker))
    return shlex.join(["pip", "install", *packages])


def near_name(wrong: str, known: Iterable[str]) -> str | None:
    """Return the known name that `wrong` is probably a misspelling of, in any letter case."""
    folded = {name.casefold(): name for name in known if name != wrong}
    return next((folded[near] for near in difflib.get_close_matches(wrong.casefold(), folded, n=1)), None)


def spelling_hint(wrong: str, known: Sequence[str]) -> str:
    nearest = near_name(wrong, known)
    return f"did you mean {nearest}?" if nearest else f"choose from {', '.join(known)}"


# These replace pydantic's messages with plain words. Any other kind of error keeps its own message.
_PLAIN_MESSAGES = {
    "greater_than": "must be over {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be under {lt}",
    "less_than_equal": "must be at most {le}",
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("float_parsing", "float_type", "finite_number"), "must be a number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "must be true or false"),
    "literal_error": "must be {expected}",
}


def wrong_value(fault: Mapping[str, Any]) -> str:
    """Return a message for one error of a `ValidationError`, beginning with the name of its field."""
    name = ".".join(map(str, fault["loc"]))
    if name and fault["type"] in _PLAIN_MESSAGES:
        return f"{name} {_PLAIN_MESSAGES[fault['type']].format(**fault.get('ctx', {}))}"
    return ": ".join(filter(None, (name, fault["msg"].removeprefix("Value error, "))))
