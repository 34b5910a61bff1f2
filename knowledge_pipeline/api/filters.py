"""Reads a search's conditions on tags. A condition that cannot be understood is an error, never an empty result."""

import re
from collections.abc import Mapping, Sequence

from knowledge_pipeline.errors import UsageError

Where = Mapping[str, str] | Sequence[str]  # `{"team": "hr"}` or `["team=hr"]`
Tags = dict[str, str | list[str]]
COMPARING_KEY = re.compile(r"[<>]|[!~^]\s*$")
# A tag may really have such a value, so this is an error only when the search finds nothing.
COMPARING_VALUE = re.compile(r"^\s*[=<>!~]|(?:[,;&|]|\s(?:and|or)\s)\s?\w+\s?[<>!]?=", re.IGNORECASE)


def required_tags(where: Where) -> Tags:
    """Return what a document's tags must contain. A key that is given with several values requires them all."""
    values: dict[str, dict[str, None]] = {}
    for key, value in _conditions(where):
        if not (isinstance(key, str) and isinstance(value, str | int | float)) or COMPARING_KEY.search(key):
            raise _not_understood(f"{key}={value}")
        values.setdefault(key, {})[str(value)] = None
    return {key: list(each) if len(each) > 1 else "".join(each) for key, each in values.items()}


def explain_no_match(tags: Tags) -> str | None:
    """Raise if a value looks like a comparison. Return the reason if no document can have these tags."""
    for key, value in tags.items():
        if isinstance(value, list):
            return "a key is given with two values; all conditions must hold, and a tag has one value"
        if COMPARING_VALUE.search(value):
            raise _not_understood(f"{key}={value}")
    return None


def _conditions(where: Where) -> list[tuple[str, object]]:
    if isinstance(where, Mapping):
        return list(where.items())
    conditions: list[tuple[str, object]] = []
    for text in [where] if isinstance(where, str) else where:
        key, has_value, value = str(text).partition("=")
        if not (key.strip() and has_value):
            raise _not_understood(text)
        conditions.append((key.strip(), value.strip()))
    return conditions


def _not_understood(condition: object) -> UsageError:
    return UsageError(f"the filter {condition!r} cannot be understood; give one KEY=VALUE for each tag that must match")
