"""Reads JSON without losing any of it: numbers stay as they are written, and a repeated key keeps every value."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import normalize_text
from knowledge_pipeline.parsing.errors import check_limit
from knowledge_pipeline.settings import Limits

_STRING = r'"(?:[^"\\]++|\\.?)*+"?'
COMMENT = re.compile(rf"{_STRING}|(//.*?$|/\*.*?(?:\*/|\Z))", re.DOTALL | re.MULTILINE)
TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])", re.DOTALL)
BETWEEN_RECORDS = re.compile(r"[\s\ufeff\x00\x1a\x1e,]*")
FENCE = re.compile(r"\A\s*(```\w*$)|(^```)\s*\Z", re.MULTILINE)  # a language model often wraps JSON in a code fence
NESTING = "levels of nesting"


@dataclass(frozen=True, slots=True)
class JsonObject:
    """A JSON object."""

    pairs: "list[tuple[str, Value]]"


Value = str | bool | None | JsonObject | list["Value"]
DECODER = json.JSONDecoder(
    object_pairs_hook=JsonObject, parse_int=str, parse_float=str, parse_constant=str, strict=False
)


def read_json(text: str, limits: Limits) -> tuple[Value, list[str]]:
    """Return the value and the comments of a file. Several values, as in JSON Lines, are read as a list."""
    comments: list[str] = []
    try:
        try:
            values = list(_values(text))
        except json.JSONDecodeError:
            text = FENCE.sub(_blank, text)
            comments = [comment.strip("/* \t\n") for comment in COMMENT.findall(text) if comment]
            values = list(_values(TRAILING_COMMA.sub(_blank, COMMENT.sub(_blank, text))))
    except json.JSONDecodeError as error:
        raise IngestError(ErrorCode.CORRUPT, _explain(error)) from None
    except RecursionError:
        raise IngestError(ErrorCode.LIMIT_EXCEEDED, f"has too many {NESTING} to be read; flatten it") from None
    _check_depth(values, limits)
    return values[0] if len(values) == 1 else values, comments


def _values(text: str) -> Iterator[Value]:
    position = 0
    while (gap := BETWEEN_RECORDS.match(text, position)) and gap.end() < len(text):
        value, position = DECODER.raw_decode(text, gap.end())
        yield value


def _blank(match: re.Match[str]) -> str:
    """Replace what JSON does not allow with spaces, so that an error's line and column stay true."""
    return re.sub(r"[^\n]", " ", match[0]) if match.lastindex else match[0]


def _explain(error: json.JSONDecodeError) -> str:
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated string"):
        return f"is corrupt: the JSON is cut short at line {error.lineno}; export or download it again"
    cause = error.msg.removesuffix(" at").lower()
    return f"is not valid JSON ({cause} at line {error.lineno}, column {error.colno}); correct it, or save it as .txt"


def _check_depth(values: list[Value], limits: Limits) -> None:
    depth = 0
    while values := [value for value in values if isinstance(value, JsonObject | list)]:
        depth += 1
        check_limit(limits, "max_depth", depth, NESTING)
        values = list(chain.from_iterable(map(children, values)))


def children(value: Value) -> list[Value]:
    if isinstance(value, JsonObject):
        return [child for _, child in value.pairs]
    return value if isinstance(value, list) else []


def scalar_text(value: Value) -> str:
    return normalize_text(value) if isinstance(value, str) else json.dumps(value)
