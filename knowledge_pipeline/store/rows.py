"""Converts between database rows and frozen data."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from psycopg import Cursor
from psycopg.rows import DictRow
from psycopg.types.json import Jsonb
from pydantic import TypeAdapter
from pydantic_core import to_json

Record = TypeVar("Record")
_adapter_of: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def adapter(record: type[Record]) -> TypeAdapter[Record]:
    return _adapter_of(record)


def all_of(record: type[Record], cursor: Cursor[DictRow]) -> list[Record]:
    """Convert each row to a `record`. JSON columns are validated into their types, and extra columns are ignored."""
    return [adapter(record).validate_python(row) for row in cursor]


def first_of(record: type[Record], cursor: Cursor[DictRow]) -> Record | None:
    return next(iter(all_of(record, cursor)), None)


def column(cursor: Cursor[DictRow]) -> list[Any]:
    return [value for row in cursor for value in row.values()]


def scalar(cursor: Cursor[DictRow]) -> Any:
    return next(iter(column(cursor)), None)


def jsonb(value: object) -> Jsonb | None:
    """Wrap dataclasses, settings or containers of them as a JSON parameter."""
    return None if value is None else Jsonb(value, dumps=to_json)
