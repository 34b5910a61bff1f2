"""A lease shows that a command or a run is alive. It is an advisory lock, which Postgres frees if the process dies."""

import hashlib
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psycopg

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.store.database import Db, Store, storage_fault
from knowledge_pipeline.store.rows import column, scalar

SERVICE = "kp up"  # the identifier of the lease that `kp up` holds
RENEW_SECONDS = 2
# A restart of Postgres frees the locks of living workers too. They have this long to take them again.
RESTART_GRACE_SECONDS = 10


def token_of(identifier: str) -> int:
    return int.from_bytes(hashlib.sha256(identifier.encode()).digest()[:8]) >> 1


@contextmanager
def lease(store: Store, identifier: str) -> Iterator[int]:
    """Hold the lease for `identifier`, such as a run's id, during the block. Yield its token."""
    token = token_of(identifier)
    ended = threading.Event()
    threading.Thread(target=_renew_until_ended, args=(store, token, _take(store, token), ended), daemon=True).start()
    try:
        yield token
    finally:
        ended.set()


def abandoned(db: Db, tokens: Iterable[int]) -> set[int]:
    """Return the tokens that nobody holds.

    Just after a restart of Postgres, first give their holders time to return.
    """
    missing = set(tokens) - _held(db)
    uptime = scalar(db.execute("SELECT extract(epoch FROM now() - pg_postmaster_start_time())::float"))
    if missing and uptime < RESTART_GRACE_SECONDS:
        time.sleep(RESTART_GRACE_SECONDS - uptime)
        missing -= _held(db)
    return missing


def count_holders(db: Db, token: int) -> int:
    """Count the processes that hold a token. Workers of one kind share one."""
    return int(scalar(db.execute("SELECT count(*) FROM kp.live_leases WHERE token = %s", [token])))


def advisory_lock(db: Db, purpose: str) -> None:
    """Take the lock named `purpose` until the transaction ends."""
    db.execute("SELECT pg_advisory_xact_lock(hashtext(%s), 0)", [f"kp.{purpose}"])


def _held(db: Db) -> set[int]:
    return set(column(db.execute("SELECT token FROM kp.live_leases")))


def _take(store: Store, token: int) -> Db:
    db = store.session()
    try:
        # Without keepalives the server would take hours to notice a machine that vanished.
        db.execute("SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3")
        db.execute("SELECT pg_advisory_lock_shared(%s)", [token])
    except psycopg.OperationalError as error:
        raise storage_fault(error) from error
    return db


def _renew_until_ended(store: Store, token: int, db: Db, ended: threading.Event) -> None:
    while not ended.wait(RENEW_SECONDS):
        try:
            db.execute("")
        except psycopg.OperationalError:
            with suppress(IngestError):  # still down: the next round tries again
                db = _take(store, token)
    db.close()
