"""Stores files that wait for their table of contents to be confirmed. They belong to no library yet."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, first_of, scalar


@dataclass(frozen=True, slots=True)
class Unconfirmed:
    """A waiting file. `token_id` is None if the operator uploaded it."""

    id: UUID
    token_id: int | None
    name: str
    size: int
    chosen_pages: tuple[int, int] | None
    expires_at: datetime


RETURNING = " RETURNING id, token_id, name, octet_length(data) AS size, chosen_pages, expires_at"


def add(db: Db, token_id: int | None, name: str, data: bytes, lifetime: timedelta) -> Unconfirmed:
    query = "INSERT INTO kp.unconfirmed (token_id, name, data, expires_at) VALUES (%s, %s, %b, now() + %s)"
    return all_of(Unconfirmed, db.execute(query + RETURNING, [token_id, name, data, lifetime]))[0]


def renew(db: Db, file_id: UUID, lifetime: timedelta) -> Unconfirmed | None:
    """Restart the file's lifetime and return it, unless it has expired."""
    query = "UPDATE kp.unconfirmed SET expires_at = now() + %s WHERE id = %s AND expires_at > now()"
    return first_of(Unconfirmed, db.execute(query + RETURNING, [lifetime, file_id]))


def data_of(db: Db, file_id: UUID) -> bytes | None:
    data: bytes | None = scalar(db.execute("SELECT data FROM kp.unconfirmed WHERE id = %s", [file_id], binary=True))
    return data


def choose_pages(db: Db, file_id: UUID, pages: tuple[int, int] | None) -> None:
    db.execute("UPDATE kp.unconfirmed SET chosen_pages = %s WHERE id = %s", [pages and list(pages), file_id])


def count(db: Db, token_id: int | None) -> int:
    query = "SELECT count(*) FROM kp.unconfirmed WHERE token_id IS NOT DISTINCT FROM %s AND expires_at > now()"
    return int(scalar(db.execute(query, [token_id])))


def remove(db: Db, file_id: UUID) -> None:
    db.execute("DELETE FROM kp.unconfirmed WHERE id = %s", [file_id])


def remove_expired(db: Db) -> None:
    db.execute("DELETE FROM kp.unconfirmed WHERE expires_at <= now()")
