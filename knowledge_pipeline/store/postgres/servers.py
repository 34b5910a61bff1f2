"""Handles differences between Postgres servers: poolers, replicas, time limits, pgvector and a read-only `public`."""

from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.rows import DictRow

from knowledge_pipeline.errors import ErrorCode, IngestError

Db = psycopg.Connection[DictRow]
OLDEST_PGVECTOR = (0, 8)  # the first with iterative scans, which a filtered search needs
TIME_LIMITS = ["statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "transaction_timeout"]
POOLER_TRIALS = 3  # other clients of a pooler can hide its mode from one trial


def versions(db: Db) -> tuple[str, str | None]:
    """Return the versions of the server and of its pgvector."""
    query = """
        SELECT current_setting('server_version') AS server, coalesce(
            (SELECT extversion FROM pg_extension WHERE extname = 'vector'),
            (SELECT default_version FROM pg_available_extensions WHERE name = 'vector')
        ) AS pgvector
    """
    row = db.execute(query).fetchall()[0]
    return row["server"], row["pgvector"]


def check_pgvector(db: Db) -> None:
    if (version := versions(db)[1]) and tuple(map(int, version.split(".")[:2])) < OLDEST_PGVECTOR:
        remedy = "install 0.8 or later on the server, and run `ALTER EXTENSION vector UPDATE`"
        raise IngestError(ErrorCode.MISSING_DEPENDENCY, f"the database has pgvector {version}; {remedy}")


def view_schema(db: Db) -> str:
    """Return the schema of `current_chunks`. It is `public`, unless the store's role may create nothing there."""
    query = """
        SELECT coalesce(
            (
                SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
                WHERE relname = 'current_chunks' AND nspname IN ('kp', 'public') ORDER BY nspname LIMIT 1
            ),
            (SELECT nspname FROM pg_namespace WHERE nspname = 'public' AND has_schema_privilege(oid, 'CREATE')),
            'kp'
        ) AS name
    """
    return str(db.execute(query).fetchall()[0]["name"])


def wider_search_path(db: Db) -> str | None:
    """Return a search path that also finds pgvector and `current_chunks`, or None if the role's own does."""
    query = """
        SELECT concat_ws(', ', nullif(current_setting('search_path'), ''), string_agg(quote_ident(nspname), ', '))
            AS path
        FROM pg_namespace WHERE nspname <> ALL(current_schemas(false))
            AND (nspname = %s OR oid = (SELECT extnamespace FROM pg_extension WHERE extname = 'vector'))
        HAVING count(*) > 0
    """
    row = db.execute(query, [view_schema(db)]).fetchone()
    return row["path"] if row else None


def migration_search_path(db: Db) -> str:
    """Return a search path that begins with the schema of `current_chunks`."""
    rest = wider_search_path(db) or db.execute("SHOW search_path").fetchall()[0]["search_path"]
    return f"{view_schema(db)}, {rest}" if rest else view_schema(db)


def lift_time_limits(db: psycopg.Connection[Any]) -> None:
    """Turn off the server's timeouts for this transaction, since a migration may rewrite every row."""
    db.execute("SELECT set_config(name, '0', true) FROM pg_settings WHERE name = ANY(%s)", [TIME_LIMITS])


def read_only_fault() -> IngestError:
    reason = "the database is read-only, as a replica is, and this has to write to it"
    return IngestError(ErrorCode.STORAGE_UNAVAILABLE, f"{reason}; set KP_DATABASE_URL to the primary")


def check_writable(db: Db) -> None:
    if db.execute("SHOW transaction_read_only").fetchall()[0]["transaction_read_only"] == "on":
        raise read_only_fault()


def set_search_path(db: psycopg.Connection[Any], path: str | None) -> None:
    """Set the path for this transaction alone, since a pooler may give the next one another session."""
    if path:
        db.execute("SELECT set_config('search_path', %s, true)", [path])


def is_pooled(db: Db) -> bool:
    """Detect a pooler by the made-up process id that it reports to its clients."""
    return db.info.backend_pid != _backend_pid(db)


def check_own_session(db: Db, connect: Callable[[], Db]) -> None:
    """Refuse a pooler that shares one session among clients, where an advisory lock would outlive its process."""
    for _ in range(POOLER_TRIALS if is_pooled(db) else 0):
        with connect() as other:
            own = _backend_pid(db)
            with other.transaction():
                if _backend_pid(other) == own or _backend_pid(db) != own:
                    reason = "KP_DATABASE_URL names a pooler in transaction mode, through which only search works"
                    remedy = "for this command, name Postgres itself or a pooler in session mode"
                    raise IngestError(ErrorCode.INVALID, f"{reason}; {remedy}")


def _backend_pid(db: Db) -> int:
    return int(db.execute("SELECT pg_backend_pid() AS pid", prepare=False).fetchall()[0]["pid"])
