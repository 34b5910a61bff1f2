"""The task that executes a run. Each process of a worker imports this module, which adds it to that process's app."""

from typing import Any

from celery import Task, current_app
from dagster_celery.tasks import create_execute_job_task

from knowledge_pipeline.hosting.internals import capture_interrupts, run_id_of
from knowledge_pipeline.ingest.stages.encoding import unload_unused_models
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.database import open_store
from knowledge_pipeline.store.queue.leases import lease


class LeasedRun(Task):  # type: ignore[misc]
    def __call__(self, execute_job_args_packed: dict[str, Any]) -> Any:
        """Hold the run's lease from the moment that it leaves the broker, and let a cancellation interrupt it."""
        store = open_store(load_settings())
        with capture_interrupts(), lease(store, run_id_of(execute_job_args_packed)):
            unload_unused_models(store)
            return self.run(execute_job_args_packed)


create_execute_job_task(current_app, base=LeasedRun, shared=False)  # type: ignore[arg-type]
