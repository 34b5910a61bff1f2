"""Records as the JSON that commands print and routes return."""

from typing import Any

from pydantic_core import to_jsonable_python

ONLY_WHERE_THEY_APPLY = ("parent_text", "rerank_score", "neighbours", "explanation")


def as_json(record: object) -> dict[str, Any]:
    values: dict[str, Any] = to_jsonable_python(record)
    return {key: value for key, value in values.items() if value is not None or key not in ONLY_WHERE_THEY_APPLY}
