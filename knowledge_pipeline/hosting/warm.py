"""The launcher of `kp up` on one machine. It keeps the processes of documents' runs, and so their models, for the next.

`python -m knowledge_pipeline.hosting.warm FILE_DESCRIPTOR` is such a process.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from multiprocessing.connection import Connection

import dagster as dg

from knowledge_pipeline.defs.assets.documents import RUN_KINDS
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runs import OF_LIBRARIES, Status
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.hosting.internals import LaunchRunContext, capture_interrupts, execute_run, send_interrupt
from knowledge_pipeline.ingest.stages.encoding import UNLOAD_SECONDS, unload_unused_models
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.database import open_store
from knowledge_pipeline.worker_process import WorkerProcess, parent_pipe

READY_SECONDS = 5  # for a process to tidy up after the last event of its run
CANCEL_SECONDS = 1


def kind_of(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str | None:
    """Return the first kind of work that a run has a step for. One that also writes a report or an export has none."""
    if not run.execution_plan_snapshot_id or any(key.path[-1] in OF_LIBRARIES for key in run.asset_selection or ()):
        return None
    steps = instance.get_execution_plan_snapshot(run.execution_plan_snapshot_id).step_keys_to_execute
    return next((kind for kind in RUN_KINDS if any(step.endswith(Names().step(kind)) for step in steps)), None)


class WarmRunLauncher(dg.DefaultRunLauncher):
    """Other runs load no model or a different one each time, and get a new process as usual."""

    def launch_run(self, context: LaunchRunContext) -> None:
        run = context.dagster_run
        if kind := kind_of(self._instance, run):
            self._pool.start(kind, run.run_id)
        else:
            super().launch_run(context)

    def terminate(self, run_id: str) -> bool:
        """A warm process watches the status of its run, since the UI that cancels it is not the process's parent."""
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished or not kind_of(self._instance, run):
            return bool(super().terminate(run_id))
        self._instance.report_run_canceling(run)
        return True

    @cached_property
    def _pool(self) -> "_Pool":
        return _Pool(self._instance)


class _Worker(WorkerProcess):
    run_id = ""

    def is_ready(self) -> bool:
        with suppress(EOFError, OSError):
            return self.pipe.poll(READY_SECONDS) and self.pipe.recv() and self.is_alive
        return False


class _Pool:
    """The processes of each kind of run. Dagster's pools bound the runs at a time, and so their number."""

    def __init__(self, instance: dg.DagsterInstance) -> None:
        self._instance = instance
        self._workers: defaultdict[str, list[_Worker]] = defaultdict(list)
        self._lock = threading.Lock()

    def start(self, kind: str, run_id: str) -> None:
        with self._lock:
            worker = self._free(self._workers[kind])
            worker.run_id = run_id
            worker.pipe.send(run_id)

    def _free(self, workers: list[_Worker]) -> _Worker:
        for worker in list(workers):
            last = self._instance.get_run_by_id(worker.run_id)
            if last is None or last.is_finished:
                if worker.is_ready():
                    return worker
                worker.stop()  # it has died, or hangs in a run that was given up
                workers.remove(worker)
        workers.append(_Worker(__name__))
        return workers[-1]


def _serve(pipe: Connection) -> None:
    """Execute runs until the daemon is gone. One that was cut short may have left threads behind, so it is the last."""
    with dg.DagsterInstance.get() as instance, suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            while not pipe.poll(UNLOAD_SECONDS):
                _unload()
            run_id = pipe.recv()
            with capture_interrupts(), _interrupted_on_cancel(instance, run_id) as cancelled:
                execute_run(instance, run_id)
            if cancelled.is_set():
                return
            pipe.send(True)


def _unload() -> None:
    with suppress(IngestError):  # the store may be down
        unload_unused_models(open_store(load_settings()))


@contextmanager
def _interrupted_on_cancel(instance: dg.DagsterInstance, run_id: str) -> Iterator[threading.Event]:
    ended, cancelled = threading.Event(), threading.Event()

    def watch() -> None:
        while not (ended.wait(CANCEL_SECONDS) or cancelled.is_set()):
            with suppress(Exception):  # an outage of the store is the run's own to meet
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
