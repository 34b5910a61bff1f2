"""Opens connections to the store. The first use starts and migrates it, but only `Store.create` creates it."""

import atexit
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache, cached_property, partial
from typing import Any, LiteralString

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import dict_row

from knowledge_pipeline.errors import ErrorCode, IngestError, NoStoreError, UsageError
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.files.blobs import BlobFiles
from knowledge_pipeline.store.files.folders import close_data_folder, subfolder
from knowledge_pipeline.store.postgres import servers
from knowledge_pipeline.store.postgres.cluster import Cluster
from knowledge_pipeline.store.postgres.schema import migrate, revision_of

Db = servers.Db
PRIVATE_DATABASE = "knowledge"
IDLE_CONNECTIONS = 4

log = logging.getLogger(__name__)


def storage_fault(error: Exception) -> IngestError:
    reason = str(error).strip().partition("\n")[0]
    return IngestError(ErrorCode.STORAGE_UNAVAILABLE, f"the store is unavailable: {reason}", retryable=True)


class Store:
    """One installation's database and blobs. Get it from `open_store`; it is safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.blobs = BlobFiles(settings)
        self.cluster = Cluster(settings)
        self.is_private = settings.database_url is None
        self.url = plain_url(settings.database_url or self.cluster.url(PRIVATE_DATABASE))
        # psycopg_pool is not used because it reconnects in the background. That would hide the cause of a failure
        # behind a timeout, and start the private cluster again after `kp down`.
        self._idle: list[Db] = []
        self._migrated = False
        self._search_path: str | None = None
        self._migration_lock = threading.RLock()
        atexit.register(self.close)

    @contextmanager
    def transaction(self, first_statement: LiteralString | None = None) -> Iterator[Db]:
        """Open a transaction that commits when the block ends. An outage is raised as a retryable `IngestError`."""
        db = self._borrow()
        try:
            with db.transaction():
                if first_statement:
                    db.execute(first_statement)
                servers.set_search_path(db, self._search_path)
                yield db
        except psycopg.errors.ReadOnlySqlTransaction as error:
            raise servers.read_only_fault() from error
        except psycopg.OperationalError as error:
            raise storage_fault(error) from error
        finally:
            if db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE and len(self._idle) < IDLE_CONNECTIONS:
                self._idle.append(db)
            else:
                db.close()

    def snapshot(self) -> AbstractContextManager[Db]:
        """Open a read-only transaction in which all queries see one snapshot."""
        return self.transaction("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def create(self) -> None:
        """Create the store, unless it exists. Whatever adds a library or serves the pipeline calls this first."""
        if not self._migrated:
            self.connect(create=True).close()

    def reach(self, create: bool = False) -> Db:
        """Connect without migrating. The database may be empty, or have an older or newer format."""
        if self.is_private and not self.cluster.data.exists():
            if not create:
                raise self._missing()
            log.warning("Creating a new store in %s.%s", self.settings.data_dir, self._store_nearby())
            subfolder(self.settings.data_dir, "postgres")
        if not self._migrated:
            close_data_folder(self.settings.data_dir)
            self.blobs.close_to_others()
        return self._connect(self.url, create=self.is_private)

    def connect(self, create: bool = False) -> Db:
        """Open a connection in autocommit mode. The caller closes it."""
        db = self.reach(create)
        with self._migration_lock:
            if not self._migrated:
                try:
                    self._migrate(db, create)
                    self._migrated = True
                    self._apply_new_mask(db)
                except BaseException:
                    self._migrated = False
                    self.close()
                    db.close()
                    raise
        return db

    def session(self) -> Db:
        """Open a connection whose locks last exactly as long as it does. The caller closes it."""
        with ExitStack() as on_failure:
            db = on_failure.enter_context(self.connect())
            servers.check_writable(db)  # a lock taken on a replica would not exclude anyone on the primary
            servers.check_own_session(db, self.connect)
            on_failure.pop_all()
        return db

    @cached_property
    def dagster_url(self) -> str:
        """Return the URL of Dagster's database. The default is `<ours>_dagster`, which is created if it is new."""
        if self.settings.dagster_database_url:
            return plain_url(self.settings.dagster_database_url)
        with self.reach() as db:
            url = make_conninfo(self.url, dbname=f"{db.info.dbname}_dagster")
        self._connect(url, create=True).close()
        return url

    def check(self) -> None:
        """Create both databases if needed, so that a service fails at its start and not later in a log."""
        self.create()
        self.session().close()
        self._connect(self.dagster_url, create=False).close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _migrate(self, db: Db, create: bool) -> None:
        if revision_of(db) is None:
            if not create:
                raise self._missing()
            if not self.is_private:
                log.warning("Creating a new store in the database %s.", db.info.dbname)
        migrate(db, partial(_open, self.url), self.url)
        self._search_path = servers.wider_search_path(db)

    def _apply_new_mask(self, db: Db) -> None:
        """Apply a newer masker before any chunk can be read. This is the store's only call to a higher layer."""
        if db.execute("""SELECT FROM kp.libraries WHERE settings @> '{"pii_mask": true}'""").rowcount:
            from knowledge_pipeline.api.upgrade import apply_new_mask

            apply_new_mask(self)

    def _missing(self) -> NoStoreError:
        place = self.settings.data_dir if self.is_private else "the database that KP_DATABASE_URL names"
        return NoStoreError(f"there is no store in {place}; `kp ingest` creates one.{self._store_nearby()}")

    def _store_nearby(self) -> str:
        """Suggest a store in a parent folder, for a user who runs `kp` from a subfolder of their project."""
        if not self.is_private:
            return ""
        for folder in self.settings.data_dir.parents:
            for found in (folder, folder / self.settings.data_dir.name):
                if found != self.settings.data_dir and os.path.isdir(found / "postgres" / "cluster"):  # noqa: PTH112
                    return f" Did you mean KP_DATA_DIR={found}?"
        return " KP_DATA_DIR names another folder."

    def _borrow(self) -> Db:
        with self._migration_lock:  # another thread may still be opening the store
            pass
        with suppress(IndexError):
            while db := self._idle.pop():
                with suppress(psycopg.OperationalError):
                    db.execute("")  # a restart of the server may have ended it
                    return db
        return self.connect()

    def _connect(self, url: str, create: bool) -> Db:
        try:
            if self.is_private:
                self.cluster.claim_sockets()
            with suppress(psycopg.OperationalError):
                return _open(url)
            if self.is_private:
                self.cluster.start()
            if create:
                _create_database(self.cluster.url("postgres") if self.is_private else self.url, url)
            return _open(url)
        except psycopg.OperationalError as error:
            raise storage_fault(error) from error


def open_store(settings: Settings) -> Store:
    return _store_of_process(settings, os.getpid())


@cache
def _store_of_process(settings: Settings, pid: int) -> Store:
    """Keep one store per process, because a forked worker must not share its parent's connections."""
    return Store(settings)


def plain_url(url: str) -> str:
    """Return the URL in libpq's form, without SQLAlchemy's driver name."""
    scheme, separator, rest = url.partition("://")
    url = scheme.partition("+")[0] + separator + rest if separator else url
    try:
        conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise UsageError("a database URL must look like postgresql://user:password@host/database") from None
    return url


def _open(url: str) -> Db:
    options: dict[str, Any] = {"connect_timeout": 10, "client_encoding": "utf8", **conninfo_to_dict(url)}
    db = psycopg.connect(autocommit=True, row_factory=dict_row, **options)
    if servers.is_pooled(db):
        db.prepare_threshold = None  # a prepared statement belongs to one session
    return db


def _create_database(server_url: str, url: str) -> None:
    name = str(conninfo_to_dict(url)["dbname"])
    with _open(server_url) as db:
        db.execute("SELECT pg_advisory_lock(hashtext('kp.create_database'), 0)")
        if db.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
            return
        try:
            db.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        except psycopg.errors.InsufficientPrivilege:
            remedy = "create it, or name another one in KP_DAGSTER_DATABASE_URL"
            raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, f"may not create the database {name}; {remedy}") from None
