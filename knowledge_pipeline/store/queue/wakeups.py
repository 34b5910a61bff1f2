"""Wakes a waiting sensor with a Postgres notification when there is new work, so that it need not poll."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import psycopg
from psycopg import sql

from knowledge_pipeline.store.database import Db, Store, storage_fault

Channel = Literal["kp_tasks", "kp_stop"]
TASKS: Channel = "kp_tasks"  # a task was queued
STOP: Channel = "kp_stop"  # `kp up` is stopping


def notify(db: Db, channel: Channel) -> None:
    """Wake the channel's listeners when the transaction commits."""
    db.execute("SELECT pg_notify(%s, '')", [channel])


@contextmanager
def listening(store: Store, *channels: str) -> Iterator[Callable[[float], set[str]]]:
    """Yield a function that waits up to a timeout, and returns the channels notified since its last call."""

    def wait(seconds: float) -> set[str]:
        try:
            return {each.channel for each in (*db.notifies(timeout=seconds, stop_after=1), *db.notifies(timeout=0))}
        except psycopg.OperationalError as error:
            raise storage_fault(error) from error

    with store.connect() as db:
        for channel in channels:
            db.execute(sql.SQL("LISTEN {}").format(sql.Identifier(channel)))
        yield wait
