"""Which documents are partitions when there are more of them than `max_partitions`.

Each Dagster instance then has a horizon: a mark up to which it has shown every task that ended. A settled document
behind it needs no key. Work moves a document past the horizon again, and so gives its key back.
"""

import json
from datetime import datetime

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.store import activity
from knowledge_pipeline.store.activity import START, Mark
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.leases import take_turn

RETURN_SHARE = 0.9  # of the limit, down to which keys stay retired, so that one deletion does not bring them all back


def horizon_of(instance: dg.DagsterInstance, store: Store, names: Names) -> Mark | None:
    """Return the horizon, or None while every document is a partition."""
    with store.transaction() as db:
        count, limit = activity.count_live(db), store.settings.max_partitions
    stored = _stored(instance, names)
    if count > limit or (stored and count > RETURN_SHARE * limit):
        return stored or START
    if stored:
        instance.daemon_cursor_storage.set_cursor_values({_key(names): ""})
    return None


def advance(instance: dg.DagsterInstance, store: Store, names: Names, mark: Mark) -> None:
    with store.transaction() as db:
        take_turn(db, "partitions")
        if mark > (_stored(instance, names) or START):
            value = json.dumps([mark.since.isoformat(), mark.document_id])
            instance.daemon_cursor_storage.set_cursor_values({_key(names): value})


def most_keys(instance: dg.DagsterInstance, store: Store, names: Names) -> int | None:
    """Return the number of keys at which imports and backfills wait. Failed documents are partitions on top of it."""
    if horizon_of(instance, store, names) is None:
        return None
    with store.transaction() as db:
        return store.settings.max_partitions + len(activity.failed_keys(db))


def _stored(instance: dg.DagsterInstance, names: Names) -> Mark | None:
    if not (value := instance.daemon_cursor_storage.get_cursor_values({_key(names)}).get(_key(names))):
        return None
    since, document_id = json.loads(value)
    return Mark(datetime.fromisoformat(since), document_id)


def _key(names: Names) -> str:
    return f"knowledge_pipeline/horizon/{names.partitions_name}"
