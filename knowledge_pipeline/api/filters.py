"""Reads a search's conditions. One that cannot be understood is an error, never an empty result."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, cast

from knowledge_pipeline.analysis.dates import moment_of, period_of, span_of
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, normal_name
from knowledge_pipeline.search_options import Where
from knowledge_pipeline.store.search.filters import (
    DATE,
    MAILBOX_KEYS,
    UPDATED_AT,
    Comparison,
    Condition,
    Filter,
    Range,
    TagMatch,
)

MOST_CONDITIONS = 100
SIGNS = {"≥": ">=", "≤": "<=", "≠": "!="}
WITH_SIGN = re.compile(r"(?P<key>.*?)(?P<operator>[<>!]=|[<>=≥≤≠])(?P<value>.*)", re.DOTALL)
WITH_LIST = re.compile(r"(?P<key>[^<>=≥≤≠]+?)\s+(?P<operator>(?:not\s+)?in)\s+[(\[]?(?P<value>.*?)[)\]]?\s*", re.I)
COMPARING_KEY = re.compile(r"[<>]|[!~^]\s*$")
# A tag may really have such a value, so this is an error only when the search finds nothing.
COMPARING_VALUE = re.compile(r"^\s*[=<>!~]|(?:[,;&|]|\s(?:and|or)\s)\s?\w+\s?[<>!]?=", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(?:\d{1,30}|\d{1,3}(?:,\d{3}){1,9})(?:\.\d{1,30})?", re.ASCII)
FORMS = "write KEY=VALUE, KEY!=VALUE, 'KEY in A,B', 'KEY not in A,B', or a range such as 'KEY>=2023'"


def filter_of(
    where: Where | None = None,
    folders: Sequence[str] | None = None,
    documents: Sequence[str] | None = None,
    chunk_types: Sequence[str] | None = None,
) -> Filter:
    """Return the filter of a search or a listing."""
    keep = Filter(
        chunk_types=_several(chunk_types),
        documents=tuple(map(normal_name, _several(documents))),
        conditions=tuple([each] for each in conditions_of(where or ())),
        folders=tuple(map(folder_prefix, _several(folders))),
    )
    if UNSTORABLE.search("".join([*keep.chunk_types, *keep.documents])):
        raise UsageError("a filter holds a character that is not text")
    return keep


def conditions_of(where: Where) -> list[Condition]:
    """Return the conditions, all of which must hold."""
    entries = [where] if isinstance(where, str | Mapping) else where
    conditions = [
        each for entry in entries for each in (_of_mapping(entry) if isinstance(entry, Mapping) else [_of_text(entry)])
    ]
    if len(conditions) > MOST_CONDITIONS:
        raise UsageError(f"a search takes at most {MOST_CONDITIONS} conditions; list a tag's values with `in`")
    return conditions


def range_of(key: str, comparison: Comparison, bound: object, is_negated: bool = False) -> Range:
    text = str(bound).strip()
    number = Decimal(text.replace(",", "")) if NUMBER.fullmatch(text) and key != UPDATED_AT else None
    period = None if number is not None and "." in text else span_of(text)
    if number is None and period is None:
        wanted = "no date" if key == UPDATED_AT else "neither a number nor a date"
        reason = f"{text!r} is {wanted}; write a date as 2024-03-01"
        raise UsageError(f"the filter {key + comparison + text!r} cannot be understood: {reason}")
    return Range(key, comparison, number, period, is_negated)


def folder_prefix(folder: str) -> str:
    """Return the folder with a final slash, so that `hr` does not match `hr-archive/`."""
    parts = [part for part in re.split(r"[/\\]", normal_name(folder)) if part not in ("", ".")]
    if not parts or UNSTORABLE.search(folder):
        raise UsageError(f"{folder!r} names no folder of the library; give one such as policies/2024")
    return "/".join(parts) + "/"


def explain_no_match(conditions: Sequence[Condition]) -> str | None:
    """Explain an empty result if the conditions look like a mistake. Raise if a value looks like a comparison."""
    wanted: dict[str, tuple[str, ...]] = {}
    for each in conditions:
        if not isinstance(each, TagMatch) or each.is_negated or len(each.values) != 1 or each.key in MAILBOX_KEYS:
            continue
        if COMPARING_VALUE.search(each.values[0]):
            raise _not_understood(f"{each.key}={each.values[0]}")
        if each.key == UPDATED_AT:
            return f"no document has the tag {UPDATED_AT}; for the date of update give a range, with >= or <"
        if wanted.setdefault(each.key, each.values) != each.values or "," in each.values[0]:
            return f"a key is given with two values, and a tag has one; for either write '{each.key} in A,B'"
    return None


def _several(names: Sequence[str] | None) -> tuple[str, ...]:
    """A string is a sequence of strings too, but whoever gives one means one name."""
    return (names,) if isinstance(names, str) else tuple(names or ())


def _of_text(given: object) -> Condition:
    text = str(given)
    if found := WITH_LIST.fullmatch(text):
        values = [value.strip().strip("'\"") for value in re.split("[,，]", found["value"])]
        return _condition(found["key"].strip(), " ".join(found["operator"].lower().split()), list(filter(None, values)))
    found = WITH_SIGN.fullmatch(text)
    # `team!=hr,legal` would let both teams through.
    if not found or (found["operator"] in ("!=", "≠") and (COMPARING_VALUE.search(found["value"]) or "," in text)):
        raise _not_understood(text)
    return _condition(found["key"].strip(), found["operator"], found["value"].strip())


def _of_mapping(where: Mapping[str, Any]) -> Iterator[Condition]:
    for key, wanted in where.items():
        tests = wanted if wanted and isinstance(wanted, Mapping) else {"=": wanted}
        yield from (_condition(key, operator, value) for operator, value in tests.items())


def _condition(key: str, operator: str, value: object) -> Condition:
    operator = SIGNS.get(operator, operator)
    values = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
    is_text = isinstance(key, str) and all(isinstance(each, str | int | float) for each in values)
    if is_text and UNSTORABLE.search("".join([key, *map(str, values)])):
        raise UsageError("a filter holds a character that is not text")
    if not (isinstance(key, str) and key and values) or COMPARING_KEY.search(key):
        raise _not_understood(f"{key}{operator}{value}")
    if operator in ("<", "<=", ">=", ">"):
        return range_of(key, cast(Comparison, operator), value)
    if not is_text or operator not in ("=", "!=", "in", "not in"):
        raise _not_understood(f"{key} {operator} {value}")
    texts = tuple(map(str, values))
    periods = (span_of(text) for text in texts if _stands_for_period(key, text))
    return TagMatch(key, texts, is_negated=operator in ("!=", "not in"), periods=tuple(filter(None, periods)))


def _stands_for_period(key: str, text: str) -> bool:
    """A day is a period under any key. `2024`, `2024.1` and `20240301` may be versions, except under `date`."""
    period = None if moment_of(text) else period_of(text)
    return period is not None and (key == DATE or not (period.months or text.isdecimal()))


def _not_understood(condition: object) -> UsageError:
    return UsageError(f"the filter {condition!r} cannot be understood; {FORMS}")
