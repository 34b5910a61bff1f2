"""Brings a database to this release's schema, once and under a lock, and refuses one from a later release."""

from pathlib import Path

import psycopg
from psycopg.rows import DictRow

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.store import privileges

MIGRATIONS = Path(__file__).with_name("migrations")
# A migration's file is named for its revision, so checking an up-to-date store needs no import of Alembic.
REVISIONS = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def migrate(db: psycopg.Connection[DictRow], url: str) -> None:
    if revision_of(db) == REVISIONS[-1] and not privileges.needs_restricting(db):
        return
    db.execute("SELECT pg_advisory_lock(hashtext('kp.migrate'), 0)")
    revision = revision_of(db)
    if revision is not None and revision not in REVISIONS:
        reason = f"the store has format {revision}, from a later release than this one, which knows {REVISIONS[-1]}"
        raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, f"{reason}; upgrade knowledge-pipeline")
    if revision != REVISIONS[-1]:
        _prepare(db)
    _upgrade(url)
    db.execute("SELECT pg_advisory_unlock(hashtext('kp.migrate'), 0)")


def versions(db: psycopg.Connection[DictRow]) -> tuple[str, str | None]:
    """Return the versions of the server and of its pgvector."""
    query = """
        SELECT current_setting('server_version') AS server,
            max(coalesce(installed_version, default_version)) AS pgvector
        FROM pg_available_extensions WHERE name = 'vector'
    """
    row = db.execute(query).fetchall()[0]
    return row["server"], row["pgvector"]


def revision_of(db: psycopg.Connection[DictRow]) -> str | None:
    """Return the store's format, or None if the database holds no store."""
    if not db.execute("SELECT 1 WHERE to_regclass('kp.alembic_version') IS NOT NULL").fetchone():
        return None
    row = db.execute("SELECT version_num FROM kp.alembic_version").fetchone()
    return row["version_num"] if row else None


def _prepare(db: psycopg.Connection[DictRow]) -> None:
    try:
        db.execute("CREATE EXTENSION IF NOT EXISTS vector")
        db.execute("CREATE SCHEMA IF NOT EXISTS kp")
    except psycopg.DatabaseError as error:
        remedy = "install pgvector 0.8 or later on the server, and have a superuser run `CREATE EXTENSION vector`"
        reason = f"the database cannot be set up ({error.diag.message_primary})"
        raise IngestError(ErrorCode.MISSING_DEPENDENCY, f"{reason}; {remedy}") from error


def _upgrade(url: str) -> None:
    import sqlalchemy
    from alembic import command
    from alembic.config import Config

    db = psycopg.connect(url)
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: db, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection, privileges.keeping_grants(db):
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
