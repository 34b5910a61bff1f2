"""Converts a table of contents to and from JSON, the form in which users edit it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from knowledge_pipeline.contents.outline import OPEN_END, with_ends
from knowledge_pipeline.document import Contents, Section
from knowledge_pipeline.errors import UsageError, spelling_hint
from knowledge_pipeline.parsing.characters import one_line

MAX_TITLE_LENGTH = 1_000
MAX_TYPE_LENGTH = 100
CONTENTS_KEYS = ("page_offset", "sections", "default_chunk_type")
SECTION_KEYS = ("title", "level", "page_from", "page_to", "chunk_type")
# These are printed beside a table of contents, so users may send them back with it.
REPORT_KEYS = ("file", "error", "rejected")
WHOLE_NUMBER = re.compile(r"\s*([+-]?\d{1,7})(?:\.0)?\s*")


def contents_to_json(contents: Contents) -> dict[str, Any]:
    return {
        "page_offset": contents.page_offset,
        "sections": [section_to_json(section) for section in contents.sections],
        "default_chunk_type": contents.default_chunk_type,
    }


def section_to_json(section: Section) -> dict[str, Any]:
    fields = {key: getattr(section, key) for key in SECTION_KEYS}
    return fields | {"page_to": None} if section.page_to == OPEN_END else fields


def contents_from_json(value: object) -> Contents:
    """Check decoded JSON: an object as `contents_to_json` gives it, or a bare list of sections.

    A section with no `page_to` ends where the next one of its level begins.
    """
    where = "the table of contents"
    fields = _fields({"sections": value} if isinstance(value, list) else value, CONTENTS_KEYS + REPORT_KEYS, where)
    rows = fields.get("sections", [] if fields else None)
    if not isinstance(rows, list):
        raise UsageError(f"{where} needs `sections`, a list of objects with `title` and `page_from`")
    given = [_section(row, f"section {position} of {where}") for position, row in enumerate(rows, 1)]
    ended = with_ends(given, OPEN_END, {position for position, section in enumerate(given) if section.level > 1})
    return Contents(
        tuple(end if section.page_to == OPEN_END else section for section, end in zip(given, ended, strict=True)),
        _number(fields, "page_offset", where, default=0),
        _text(fields, "default_chunk_type", where, MAX_TYPE_LENGTH),
    )


def _section(row: object, where: str) -> Section:
    fields = _fields(row, SECTION_KEYS, where)
    title = _text(fields, "title", where, MAX_TITLE_LENGTH)
    if not title:
        raise UsageError(f"{where} needs a `title`")
    section = Section(title, _number(fields, "page_from", where), _number(fields, "page_to", where, default=OPEN_END))
    if section.page_to < section.page_from:
        raise UsageError(f"{where} ends on page {section.page_to}, before it begins on page {section.page_from}")
    level = _number(fields, "level", where, default=1)
    if level < 1:
        raise UsageError(f"`level` in {where} must be 1 or more")
    return replace(section, level=level, chunk_type=_text(fields, "chunk_type", where, MAX_TYPE_LENGTH))


def _fields(value: object, known: tuple[str, ...], where: str) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise UsageError(f"{where} must be a JSON object")
    for key in value:
        if key not in known:
            raise UsageError(f"{where} has the unknown key {key!r}; {spelling_hint(str(key), known)}")
    return value


def _number(fields: Mapping[str, object], key: str, where: str, default: int | None = None) -> int:
    value = fields.get(key)
    if value is None and default is not None:
        return default
    number = WHOLE_NUMBER.fullmatch(str(value))
    if not number or abs(int(number[1])) >= OPEN_END:
        raise UsageError(f"{where} needs `{key}` as a whole number below {OPEN_END:,}")
    return int(number[1])


def _text(fields: Mapping[str, object], key: str, where: str, max_length: int) -> str | None:
    value = fields.get(key)
    if value is None:
        return None
    if not isinstance(value, str) or len(value) > max_length:
        raise UsageError(f"`{key}` in {where} must be text of at most {max_length:,} characters")
    return one_line(value) or None
