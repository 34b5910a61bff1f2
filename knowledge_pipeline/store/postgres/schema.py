"""Brings a database to this release's schema, once and under a lock, and refuses one from a later release."""

from collections.abc import Callable
from pathlib import Path

import psycopg

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.store.postgres import privileges, servers
from knowledge_pipeline.store.postgres.servers import Db

MIGRATIONS = Path(__file__).parents[1] / "migrations"
# A migration's file is named for its revision, so checking an up-to-date store needs no import of Alembic.
REVISIONS = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def migrate(db: Db, connect: Callable[[], Db], url: str) -> None:
    servers.check_pgvector(db)
    if revision_of(db) == REVISIONS[-1] and not privileges.needs_restricting(db):
        return
    servers.check_writable(db)
    servers.check_own_session(db, connect)
    with db.transaction():  # another process may be migrating for a long time
        servers.lift_time_limits(db)
        db.execute("SELECT pg_advisory_lock(hashtext('kp.migrate'), 0)")
    revision = revision_of(db)
    if revision is not None and revision not in REVISIONS:
        reason = f"the store has format {revision}, from a later release than this one, which knows {REVISIONS[-1]}"
        raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, f"{reason}; upgrade knowledge-pipeline")
    if revision != REVISIONS[-1]:
        _prepare(db)
    try:
        _upgrade(url, servers.migration_search_path(db))
    except psycopg.Error as error:
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        reason = f"the store could not be upgraded, and is as it was: {cause}"
        raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, reason, isinstance(error, psycopg.OperationalError)) from error
    db.execute("SELECT pg_advisory_unlock(hashtext('kp.migrate'), 0)")


def revision_of(db: Db) -> str | None:
    """Return the store's format, or None if the database holds no store."""
    if not db.execute("SELECT 1 WHERE to_regclass('kp.alembic_version') IS NOT NULL").fetchone():
        return None
    row = db.execute("SELECT version_num FROM kp.alembic_version").fetchone()
    return row["version_num"] if row else None


def _prepare(db: Db) -> None:
    try:
        db.execute("CREATE EXTENSION IF NOT EXISTS vector")
        # An administrator may have created it.
        if not db.execute("SELECT WHERE to_regnamespace('kp') IS NOT NULL").rowcount:
            db.execute("CREATE SCHEMA kp")
    except psycopg.DatabaseError as error:
        remedy = "install pgvector 0.8 or later on the server, and have a superuser run `CREATE EXTENSION vector`"
        reason = f"the database cannot be set up ({error.diag.message_primary})"
        raise IngestError(ErrorCode.MISSING_DEPENDENCY, f"{reason}; {remedy}") from error


def _upgrade(url: str, search_path: str) -> None:
    """Run the migrations. They create `current_chunks` in the first schema of `search_path`, and all else in `kp`."""
    import sqlalchemy
    from alembic import command
    from alembic.config import Config

    db = psycopg.connect(url)
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: db, poolclass=sqlalchemy.NullPool)
    try:
        with engine.begin() as connection:
            servers.lift_time_limits(db)
            servers.set_search_path(db, search_path)
            with privileges.keeping_grants(db):
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
                command.upgrade(config, "head")
    except sqlalchemy.exc.DBAPIError as error:
        raise error.orig or error from None
