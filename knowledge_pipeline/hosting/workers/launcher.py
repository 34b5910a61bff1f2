"""Dagster's `CeleryRunLauncher`, with a queue for each kind of run, and leases in place of its result backend."""

import time
import warnings
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property

import dagster as dg
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_QUEUE_TAG, DAGSTER_CELERY_TASK_ID_TAG
from kombu.exceptions import OperationalError
from kombu.utils.json import loads
from redis import RedisError

from knowledge_pipeline.defs.assets.documents import RUN_KINDS
from knowledge_pipeline.defs.runs import Status, find_runs
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.hosting.internals import LaunchRunContext
from knowledge_pipeline.hosting.warm import kind_of
from knowledge_pipeline.hosting.workers import queue_of
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.remote import reason_of
from knowledge_pipeline.store.queue.leases import abandoned, token_of

START_SECONDS = 45  # a run that is neither in the broker nor started after this long is lost
HANDOVER_SECONDS = 2  # a worker takes a run's lease a moment after its message
LOST = "The run was lost on its way to a worker. Its documents will be retried."

# The stock launcher declares its task anew for every run.
warnings.filterwarnings("ignore", "Task name 'execute_job' is already")


class WorkerRunLauncher(CeleryRunLauncher):
    """Send documents' runs to workers, and launch other runs locally, where reports and exports are written."""

    # Celery's record of a run is wrong after a worker is killed or Redis restarts, so leases are used instead.
    supports_check_run_worker_health = supports_resume_run = False

    def launch_run(self, context: LaunchRunContext) -> None:
        run = context.dagster_run
        kind = kind_of(self._instance, run)
        if kind is None:
            self._local.launch_run(context)
            return
        # The stock launcher reads the queue from a tag, and a backfill from the UI has none of our jobs' tags.
        tags = {DAGSTER_CELERY_QUEUE_TAG: queue_of(kind)}
        self._instance.add_run_tags(run.run_id, tags)
        super().launch_run(LaunchRunContext(run.with_tags({**run.tags, **tags}), context.workspace))

    def terminate(self, run_id: str) -> bool:
        """Interrupt the run. The stock launcher would kill the worker's process, and ignore a run that waits."""
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished:
            return False
        if DAGSTER_CELERY_TASK_ID_TAG not in run.tags:
            return bool(self._local.terminate(run_id))
        self._instance.report_run_canceling(run)
        if run.status == Status.STARTING:
            self._instance.report_run_canceled(run)  # a worker skips a run that has ended
        else:
            with suppress(OperationalError, RedisError):  # Dagster marks it cancelled after a timeout
                self.celery.control.revoke(run.tags[DAGSTER_CELERY_TASK_ID_TAG], terminate=True, signal="SIGINT")
        return True

    def get_run_worker_debug_info(self, run: dg.DagsterRun, include_container_logs: bool | None = True) -> None:
        return None

    def end_lost_runs(self, store: Store) -> None:
        """Fail the runs that the broker lost. Dagster's start timeout would also fail those that wait for a worker."""
        starting, due = [Status.NOT_STARTED, Status.STARTING], datetime.now(UTC) - timedelta(seconds=START_SECONDS)
        overdue = find_runs(self._instance, statuses=starting, updated_before=due)
        in_broker = self._waiting_tasks()
        suspects = [run.run_id for run in overdue if run.tags.get(DAGSTER_CELERY_TASK_ID_TAG) not in in_broker]
        if not suspects:
            return
        time.sleep(HANDOVER_SECONDS)
        with store.transaction() as db:
            leaseless = abandoned(db, map(token_of, suspects))
        for run in find_runs(self._instance, statuses=starting):
            if token_of(run.run_id) in leaseless:
                self._instance.report_run_failed(run, LOST)

    def _waiting_tasks(self) -> set[str]:
        try:
            with self.celery.connection_for_read() as connection:
                channel = connection.ensure_connection(max_retries=0).default_channel
                lists = [
                    f"{queue_of(kind)}{channel.sep}{priority}" if priority else queue_of(kind)
                    for kind in RUN_KINDS
                    for priority in channel.priority_steps
                ]
                return {loads(sent)["headers"]["id"] for name in lists for sent in channel.client.lrange(name, 0, -1)}
        except (OperationalError, RedisError) as error:
            reason = f"the broker is unavailable: {reason_of(error)}"
            raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, reason, retryable=True) from None

    @cached_property
    def _local(self) -> dg.DefaultRunLauncher:
        launcher = dg.DefaultRunLauncher()
        launcher.register_instance(self._instance)
        return launcher
