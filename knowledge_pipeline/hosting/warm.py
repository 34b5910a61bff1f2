"""The launcher of `kp up` on one machine. It reuses the process of a run, so that its models stay loaded.

`python -m knowledge_pipeline.hosting.warm FILE_DESCRIPTOR` is such a process.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

import dagster as dg

from knowledge_pipeline.defs.assets.documents import RUN_KINDS
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runs import LIBRARY_ASSETS, Status
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.hosting.internals import LaunchRunContext, capture_interrupts, execute_run, send_interrupt
from knowledge_pipeline.ingest.stages.encoding import UNLOAD_SECONDS, unload_unused_models
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.database import open_store
from knowledge_pipeline.worker_process import WorkerProcess, parent_pipe

READY_SECONDS = 5  # a process has this long to tidy up after the last event of its run
CANCEL_POLL_SECONDS = 1


def kind_of(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str | None:
    """Return the first kind of work that a run has a step for. One that also writes a report or an export has none."""
    if not run.execution_plan_snapshot_id or any(key.path[-1] in LIBRARY_ASSETS for key in run.asset_selection or ()):
        return None
    steps = instance.get_execution_plan_snapshot(run.execution_plan_snapshot_id).step_keys_to_execute
    return next((kind for kind in RUN_KINDS if any(step.endswith(Names().step(kind)) for step in steps)), None)


class WarmRunLauncher(dg.DefaultRunLauncher):
    """Dagster's pools limit the number of processes. A run that has no documents gets a new process, as usual."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._last_runs: defaultdict[str, dict[WorkerProcess, str]] = defaultdict(dict)  # by kind and process
        self._choosing = threading.Lock()

    def launch_run(self, context: LaunchRunContext) -> None:
        run = context.dagster_run
        if not (kind := kind_of(self._instance, run)):
            super().launch_run(context)
            return
        with self._choosing:
            worker = self._idle(self._last_runs[kind]) or WorkerProcess(__name__)
            self._last_runs[kind][worker] = run.run_id
            worker.pipe.send(run.run_id)

    def terminate(self, run_id: str) -> bool:
        """A warm process watches the status of its run, since the UI that cancels it is not the process's parent."""
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished or not kind_of(self._instance, run):
            return bool(super().terminate(run_id))
        self._instance.report_run_canceling(run)
        return True

    def _idle(self, last_runs: dict[WorkerProcess, str]) -> WorkerProcess | None:
        for worker, run_id in list(last_runs.items()):
            last = self._instance.get_run_by_id(run_id)
            if last is None or last.is_finished:
                with suppress(EOFError, OSError):
                    if worker.pipe.poll(READY_SECONDS) and worker.pipe.recv() and worker.is_alive:
                        return worker
                worker.stop()  # it has died, or hangs in a run that was given up
                del last_runs[worker]
        return None


def _serve(pipe: Connection) -> None:
    """Execute runs until the daemon is gone. Exit after a cancelled run, which may have left threads behind."""
    with dg.DagsterInstance.get() as instance, suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            while not pipe.poll(UNLOAD_SECONDS):
                with suppress(IngestError):  # the store may be down
                    unload_unused_models(open_store(load_settings()))
            run_id = pipe.recv()
            with capture_interrupts(), _interrupted_on_cancel(instance, run_id) as cancelled:
                execute_run(instance, run_id)
            if cancelled.is_set():
                return
            pipe.send(True)


@contextmanager
def _interrupted_on_cancel(instance: dg.DagsterInstance, run_id: str) -> Iterator[threading.Event]:
    ended, cancelled = threading.Event(), threading.Event()

    def watch() -> None:
        while not (ended.wait(CANCEL_POLL_SECONDS) or cancelled.is_set()):
            with suppress(Exception):  # the run itself handles an outage of the store
                run = instance.get_run_by_id(run_id)
                if run is None or run.status in (Status.CANCELING, Status.CANCELED):
                    cancelled.set()
                    send_interrupt()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield cancelled
    finally:
        ended.set()
        watcher.join()


if __name__ == "__main__":
    _serve(parent_pipe())
