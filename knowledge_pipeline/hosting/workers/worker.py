"""A Celery worker with one child process, which takes run after run and so keeps its models loaded."""

import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack

import billiard
from dagster_celery.make_app import make_app

from knowledge_pipeline.hosting.instance import write_worker_home
from knowledge_pipeline.hosting.workers import queue_of
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue.leases import lease

CELERY_SETTINGS = {
    "imports": ["knowledge_pipeline.definitions", "knowledge_pipeline.hosting.workers.task"],
    # These two stop a busy worker from reserving a second run while another worker is idle.
    "task_acks_late": True,
    "worker_prefetch_multiplier": 1,
    "task_ignore_result": True,
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
    # A run needs only Postgres and the blob store, so it goes on while Redis is away.
    "worker_cancel_long_running_tasks_on_connection_loss": False,
    # Redis hands an unfinished run out again after this long. Dagster ignores the copy.
    "broker_transport_options": {"visibility_timeout": 12 * 3600},
    "worker_redirect_stdouts": False,
    "worker_proc_alive_timeout": 60,
}


def work(store: Store, kinds: Sequence[str]) -> int:
    """Execute runs of these kinds until a signal arrives, and return the exit status."""
    os.environ["DAGSTER_HOME"] = str(write_worker_home(store.settings))
    # macOS cannot fork safely, so the child is started afresh everywhere. Celery then needs to be told by a variable.
    billiard.set_start_method("spawn", force=True)
    os.environ["FORKED_BY_MULTIPROCESSING"] = "1"
    worker = make_app({"broker": store.settings.broker_url, "config_source": CELERY_SETTINGS}).Worker(
        hostname=f"kp-{os.getpid()}@{socket.gethostname()}",
        queues=[queue_of(kind) for kind in kinds],
        pool="prefork",
        concurrency=1,
        loglevel="WARNING",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    with ExitStack() as presence:
        for kind in kinds:
            presence.enter_context(lease(store, queue_of(kind)))
        worker.start()
    return int(worker.exitcode or 0)
