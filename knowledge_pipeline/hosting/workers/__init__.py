"""Celery's workers, with a queue for each kind of run. The modules of this package need the `celery` extra."""

from importlib.util import find_spec

from knowledge_pipeline.errors import UsageError, missing_extra
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue.leases import count_holders, token_of

REDIS_SCHEMES = ("redis", "rediss", "redis+socket")


def queue_of(kind: str) -> str:
    """Return the queue's name. Each of its workers holds a lease of that name, so that they can be counted."""
    return f"kp.{kind}"


def count_workers(store: Store, kind: str) -> int:
    with store.transaction() as db:
        return count_holders(db, token_of(queue_of(kind)))


def check_sharing(settings: Settings) -> None:
    """Refuse settings under which one machine would not find what another has stored."""
    if (settings.broker_url or "").partition("://")[0] not in REDIS_SCHEMES:
        raise UsageError("workers take their runs from Redis; set KP_BROKER_URL, such as redis://host:6379/0")
    if not settings.blob_url:
        raise UsageError("workers read originals from a shared store; set KP_BLOB_URL, such as s3://bucket/blobs")
    if not (find_spec("dagster_celery") and find_spec("redis")):
        raise missing_extra("celery", "workers").about("KP_BROKER_URL")
