"""Dagster's `CeleryRunLauncher`, with a queue for each kind of run, and leases in place of its result backend."""

import time
import warnings
from contextlib import suppress
from functools import cached_property

import dagster as dg
from dagster._core.launcher import LaunchRunContext
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_QUEUE_TAG, DAGSTER_CELERY_TASK_ID_TAG
from kombu.exceptions import OperationalError
from kombu.utils.json import loads
from redis import RedisError

from knowledge_pipeline.defs.assets import RUN_KINDS
from knowledge_pipeline.defs.names import OUR_RUN
from knowledge_pipeline.defs.runs import Status
from knowledge_pipeline.defs.workers import queue_of
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.leases import abandoned, token_of
from knowledge_pipeline.store.remote import reason_of

START_SECONDS = 45  # for a run that is not waiting in the broker
HANDOVER_SECONDS = 2  # a worker takes a run's lease a moment after its message
LOST = "The run was lost on its way to a worker. Its documents are taken up again."

# The stock launcher declares its task anew for every run.
warnings.filterwarnings("ignore", "Task name 'execute_job' is already")


class WorkerRunLauncher(CeleryRunLauncher):
    """Sends documents' runs to workers. Any other stays on this machine, where reports and exports are written."""

    def launch_run(self, context: LaunchRunContext) -> None:
        run = context.dagster_run
        kind = _kind_of(run)
        if kind is None:
            self._local.launch_run(context)
            return
        # The stock launcher reads the queue from a tag, and a backfill from the UI has none of our jobs' tags.
        tags = {DAGSTER_CELERY_QUEUE_TAG: queue_of(kind)}
        self._instance.add_run_tags(run.run_id, tags)
        super().launch_run(LaunchRunContext(run.with_tags({**run.tags, **tags}), context.workspace))

    def terminate(self, run_id: str) -> bool:
        """The stock launcher kills the process, model and all, and leaves a waiting run as it is."""
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished:
            return False
        if DAGSTER_CELERY_TASK_ID_TAG not in run.tags:
            return bool(self._local.terminate(run_id))
        self._instance.report_run_canceling(run)
        if run.status == Status.STARTING:
            self._instance.report_run_canceled(run)  # a worker passes over a run that has ended
        else:
            with suppress(OperationalError, RedisError):  # the run is marked cancelled after its time is up
                self.celery.control.revoke(run.tags[DAGSTER_CELERY_TASK_ID_TAG], terminate=True, signal="SIGINT")
        return True

    @property
    def supports_check_run_worker_health(self) -> bool:
        """Celery's record says that a killed worker still runs, and after a restart of Redis that none does."""
        return False

    @property
    def supports_resume_run(self) -> bool:
        return False

    def get_run_worker_debug_info(self, run: dg.DagsterRun, include_container_logs: bool | None = True) -> None:
        return None

    def end_lost_runs(self, store: Store) -> list[str]:
        """Stands in for Dagster's start timeout, which would also fail the runs that only wait for a free worker."""
        starting = dg.RunsFilter(statuses=[Status.NOT_STARTED, Status.STARTING])
        records = self._instance.get_run_records(starting)
        in_broker = self._waiting_tasks()
        suspects = {
            token_of(record.dagster_run.run_id): record.dagster_run.run_id
            for record in records
            if time.time() - record.update_timestamp.timestamp() > START_SECONDS
            and record.dagster_run.tags.get(DAGSTER_CELERY_TASK_ID_TAG) not in in_broker
        }
        if not suspects:
            return []
        time.sleep(HANDOVER_SECONDS)
        with store.transaction() as db:
            leaseless = [suspects[token] for token in abandoned(db, suspects)]
        lost = [run for run in self._instance.get_runs(starting) if run.run_id in leaseless]
        for run in lost:
            self._instance.report_run_failed(run, LOST)
        return [run.run_id for run in lost]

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


def _kind_of(run: dg.DagsterRun) -> str | None:
    """By its job or, for a run that the UI made, by the first kind that it selects an asset or a check of."""
    selected = [*(run.asset_selection or ()), *(check.asset_key for check in run.asset_check_selection or ())]
    assets = {key.path[-1] for key in selected}
    for kind, run_kind in RUN_KINDS.items():
        if run.tags.get(OUR_RUN) == run_kind.job or any(stage.name in assets for stage in run_kind.kind.stages):
            return kind
    return None
