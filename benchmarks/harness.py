"""What the benchmarks share: a scratch installation, whole processes timed, and the form of a result."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from knowledge_pipeline.settings import MB, Settings
from knowledge_pipeline.store.database import Store, open_store

HERE = Path(__file__).resolve().parent
KP = Path(sys.executable).with_name("kp")
SAMPLE_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Result:
    """A row of the report. `met` is None where a figure is only reported."""

    work: str
    figures: str
    goal: str = ""
    met: bool | None = None


@dataclass(frozen=True, slots=True)
class Timed:
    """A whole process. `peak_mb` includes its children, and `said` is the JSON on its last line."""

    seconds: float
    peak_mb: int
    said: dict[str, Any]


@contextmanager
def scratch_store() -> Iterator[Store]:
    """An empty installation with a private cluster, whatever `KP_*` variables name."""
    with tempfile.TemporaryDirectory() as folder:
        store = open_store(Settings(data_dir=Path(folder), database_url=None, dagster_database_url=None, blob_url=None))
        try:
            store.create()
            yield store
        finally:
            store.close()
            store.cluster.stop()


@contextmanager
def one_core() -> Iterator[None]:
    """Threads that wait for each other would burn CPU time. This needs Linux."""
    import torch

    cores, threads = os.sched_getaffinity(0), torch.get_num_threads()
    os.sched_setaffinity(0, {min(cores)})
    torch.set_num_threads(1)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
        torch.set_num_threads(threads)


def environment_of(store: Store) -> dict[str, str]:
    others = {name: value for name, value in os.environ.items() if not name.startswith("KP_") or name == "KP_PG_BIN"}
    others.pop("PYTHONDONTWRITEBYTECODE", None)  # or a peer would compile its modules at every start
    return others | {"KP_DATA_DIR": str(store.settings.data_dir), "KP_DEVICE": "cpu"}


def kp(store: Store, *arguments: object) -> Timed:
    command = [sys.executable, "-P", HERE / "counted_kp.py", *arguments]
    return timed(command, environment_of(store), store.settings.data_dir)


def timed(command: Sequence[object], environment: Mapping[str, str], folder: Path, given: object = None) -> Timed:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            list(map(str, command)), env=environment, cwd=folder, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr
        )
        with process.stdin:
            process.stdin.write(json.dumps(given).encode())
        while process.returncode is None:
            peak = max(peak, _resident(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed, so its time would mean nothing:\n{stdout.read()}{stderr.read()}")
        return Timed(seconds, peak // MB, json.loads(stdout.readlines()[-1]))


def _resident(pid: int) -> int:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    return 0
