"""Stores bearer tokens, of whose secrets it keeps only the hashes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import LiteralString

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, scalar


@dataclass(frozen=True, slots=True)
class Token:
    id: int
    library: str
    can_write: bool
    groups: tuple[str, ...]
    is_application: bool
    label: str | None
    created_at: datetime


def _select(db: Db, condition: LiteralString, *parameters: object) -> list[Token]:
    query = "SELECT t.*, l.name AS library FROM kp.tokens t JOIN kp.libraries l ON l.id = t.library_id WHERE "
    return all_of(Token, db.execute(query + condition + " ORDER BY t.id", parameters))


def add(
    db: Db,
    library_id: int,
    digest: bytes,
    can_write: bool,
    label: str | None,
    groups: Sequence[str],
    is_application: bool,
) -> Token:
    query = """
        INSERT INTO kp.tokens (library_id, digest, can_write, label, groups, is_application)
        VALUES (%s, %s, %s, %s, %s, %s) RETURNING id
    """
    added = db.execute(query, [library_id, digest, can_write, label, list(groups), is_application])
    return _select(db, "t.id = %s", scalar(added))[0]


def by_digests(db: Db, digests: Sequence[bytes]) -> list[Token]:
    return _select(db, "digest = ANY(%s)", list(digests))


def listed(db: Db, library_id: int | None = None) -> list[Token]:
    """Return one library's tokens, or all."""
    return _select(db, "library_id = coalesce(%s, library_id)", library_id)


def remove(db: Db, token_id: int) -> None:
    db.execute("DELETE FROM kp.tokens WHERE id = %s", [token_id])
