"""Counts the usable cores, and runs work in a thread that does not keep the process alive."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """Run `work` in a daemon thread. An executor's thread would keep the process alive until it ended."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again by `result`
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
