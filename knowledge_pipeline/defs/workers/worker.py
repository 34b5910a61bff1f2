"""A Celery worker with one child process, which takes run after run and so keeps its models loaded."""

import importlib
import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from celery import Celery, Task
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_execute_job_task

from knowledge_pipeline.defs.internals import capture_interrupts, run_id_of
from knowledge_pipeline.defs.runtime.instance import write_worker_home
from knowledge_pipeline.defs.workers import queue_of
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.database import Store, open_store
from knowledge_pipeline.store.leases import lease

CELERY_SETTINGS = {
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


class LeasedRun(Task):  # type: ignore[misc]
    def __call__(self, execute_job_args_packed: dict[str, Any]) -> Any:
        """Hold the run's lease from the moment that it leaves the broker, and let a cancellation interrupt it."""
        with capture_interrupts(), lease(open_store(load_settings()), run_id_of(execute_job_args_packed)):
            return self.run(execute_job_args_packed)


def work(store: Store, kinds: Sequence[str]) -> int:
    """Execute runs of these kinds until a signal arrives, and return the exit status."""
    os.environ["DAGSTER_HOME"] = str(write_worker_home(store.settings))
    # A run names its code as a module, which this machine's own installation then supplies.
    importlib.import_module("knowledge_pipeline.definitions")
    worker = _app(store.settings.broker_url).Worker(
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


def _app(broker_url: str | None) -> Celery:
    app = make_app({"broker": broker_url, "config_source": CELERY_SETTINGS})
    create_execute_job_task(app, base=LeasedRun, shared=False)  # type: ignore[arg-type]
    return app
