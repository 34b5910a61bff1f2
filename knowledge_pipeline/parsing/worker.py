"""Parses in a worker process under caps on time and memory, so that a hang or a crash costs only its own document."""

import atexit
import logging
import math
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from multiprocessing.connection import Connection
from typing import TypeVar

import psutil

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import MB, Limits
from knowledge_pipeline.worker_process import WorkerProcess, parent_pipe

WATCH_SECONDS = 0.02
TURNS_PER_LISTING = 50  # listing the worker's children, such as LibreOffice, is too slow for every turn
ORPHAN_GRACE_SECONDS = 5
OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)  # sent to a process, not caused by a file
log = logging.getLogger(__name__)
Result = TypeVar("Result")


class ParseWorker:
    """One process, started on first use and kept for the next document unless it had to be ended."""

    def __init__(self) -> None:
        self._running: WorkerProcess | None = None
        self._turn = threading.Lock()
        atexit.register(self.stop)

    def call(self, name: str, limits: Limits, read: Callable[[], Result]) -> Result:
        """Run `read` on the file `name` in the worker. It must be picklable, and raise only `IngestError`."""
        with self._turn:
            worker = self._start()
            process, pipe = worker.process, worker.pipe
            try:
                pipe.send((read, limits))
                _watch(process, pipe, name, limits)
                result: Result | IngestError = pipe.recv()
            except (EOFError, OSError):
                raise _crash(name, self.stop()) from None
            except BaseException:
                self.stop()
                raise
            # What a large document left on the heap must not be charged to the next one.
            if _memory(process) > limits.parse_memory_mb * MB / 2:
                self.stop()
        if isinstance(result, IngestError):
            for frames in getattr(result, "__notes__", ()):
                log.error("%s\n%s", result.message, frames)
            raise result
        return result

    def stop(self) -> int:
        """End the process and its children, and return its exit status."""
        running, self._running = self._running, None
        return running.stop() if running else 0

    def _start(self) -> WorkerProcess:
        if self._running is None or not self._running.is_alive:
            self.stop()
            # Native libraries print to stdout and stderr, and may quote the document as they do.
            self._running = WorkerProcess(__name__, is_silent=True)
        return self._running


def worker_for(purpose: str) -> ParseWorker:
    """Return this process's worker for a purpose. Each purpose has its own, so a long parse delays no page picture."""
    return _worker_of(os.getpid(), purpose)


@cache
def _worker_of(pid: int, purpose: str) -> ParseWorker:
    return ParseWorker()


def _watch(process: psutil.Popen, pipe: Connection, name: str, limits: Limits) -> None:
    deadline = time.monotonic() + limits.parse_timeout_seconds
    watched: list[psutil.Process] = [process]
    for turn in count(1):
        if pipe.poll(WATCH_SECONDS):
            return
        if turn % TURNS_PER_LISTING == 0:
            with suppress(psutil.NoSuchProcess):
                watched = [process, *process.children(recursive=True)]
        if time.monotonic() > deadline:
            reason = (
                f"took over {limits.parse_timeout_seconds:g} s to parse; split it, or raise KP_PARSE_TIMEOUT_SECONDS"
            )
            raise IngestError(ErrorCode.LIMIT_EXCEEDED, f"{name} {reason}")
        if max(map(_memory, watched)) > limits.parse_memory_mb * MB:
            reason = f"took over {limits.parse_memory_mb} MB to parse; split it, or raise KP_PARSE_MEMORY_MB"
            raise IngestError(ErrorCode.LIMIT_EXCEEDED, f"{name} {reason}")


def _memory(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


def _crash(name: str, status: int) -> IngestError:
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    if -status in OUTSIDE_SIGNALS:
        return IngestError(ErrorCode.PARSER_CRASHED, f"the parser was stopped ({cause}) while reading {name}", True)
    return IngestError(ErrorCode.PARSER_CRASHED, f"{name} crashed the parser ({cause}); save it again and ingest that")


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    with suppress(EOFError, BrokenPipeError):
        while True:
            read, limits = pipe.recv()
            # If the parent is killed nobody watches this process; the alarm ends it even inside native code.
            signal.alarm(math.ceil(limits.parse_timeout_seconds) + ORPHAN_GRACE_SECONDS)
            try:
                pipe.send(read())
            except IngestError as error:
                pipe.send(error)
            signal.alarm(0)


if __name__ == "__main__":
    _serve(parent_pipe())
