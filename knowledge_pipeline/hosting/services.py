"""Runs and stops the long-lived processes: Dagster's UI and daemon under `kp up`, and workers."""

import itertools
import logging
import os
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError
from knowledge_pipeline.hosting.workers import check_sharing
from knowledge_pipeline.ingest.stages.encoding import UNLOAD_SECONDS, unload_unused_models
from knowledge_pipeline.settings import SERVING_MARK, Settings
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.blobs import SHARING
from knowledge_pipeline.store.files.folders import subfolder
from knowledge_pipeline.store.queue import wakeups
from knowledge_pipeline.store.queue.leases import SERVICE, lease

WATCH_SECONDS = 2
STOP_SECONDS = 20
ORPHAN_STOP_SECONDS = 5  # processes that a killed `kp up` left behind get less time
ORIGINALS_SAMPLED = 5  # one missing original may be a real loss, and not a store that is unshared
CODE_SERVER_THREADS = 64  # each waiting tick holds one
CODE_SERVER = "Dagster's code server"
Process = subprocess.Popen[Any]

log = logging.getLogger(__name__)


@contextmanager
def sole_server(settings: Settings) -> Iterator[None]:
    """Refuse a second `kp up` on this data folder, and end what a killed one left behind."""
    subfolder(settings.data_dir, "dagster")
    try:
        lock = FileLock(_pid_file(settings).with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        reason = f"`kp up` already serves {settings.data_dir}; `kp down` stops it"
        raise IngestError(ErrorCode.INVALID, reason) from None
    with lock:
        _pid_file(settings).write_text(str(os.getpid()))
        _end(_started_by_kp_up(settings), ORPHAN_STOP_SECONDS)
        yield


@contextmanager
def dagster_services(store: Store, ui_listener: socket.socket) -> Iterator[None]:
    """Run Dagster's code server, UI and daemon while the block lasts, starting any of them again if it dies."""
    from knowledge_pipeline.hosting import instance  # `kp down` and `kp serve` need not import Dagster

    settings = store.settings
    if settings.definitions and settings.definitions.endswith(".py") and not Path(settings.definitions).is_file():
        raise UsageError(f"there is no file {settings.definitions} to load definitions from")
    store.check()
    instance.forget_default_limits(settings)
    environment = {
        **os.environ,
        "KP_SERVICE_URL": settings.service_url,
        "DAGSTER_HOME": str(instance.write_home(settings)),
        "DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS": str(instance.TICK_TIMEOUT_SECONDS),
        "KP_DATA_DIR": str(settings.data_dir),
        "KP_DEFINITIONS": settings.definitions or "",
        SERVING_MARK: str(settings.data_dir.resolve()),
    }
    # A socket's path holds about 100 bytes, which the data folder or TMPDIR may exceed.
    sockets = tempfile.TemporaryDirectory(prefix="kp-", dir="/tmp")
    code_socket = Path(sockets.name, "code")
    workspace = str(instance.write_workspace(settings, code_socket))
    ended, (output, into) = threading.Event(), os.pipe()
    # In a process group of their own, Ctrl-C reaches them only through us, after their output is muted.
    start = partial(
        subprocess.Popen, env=environment, stdin=subprocess.DEVNULL, stdout=into, stderr=into, process_group=0
    )
    scripts = Path(sysconfig.get_path("scripts"))
    module = "knowledge_pipeline.integration.project" if settings.definitions else "knowledge_pipeline.definitions"
    code_server = [str(scripts / "dagster"), "api", "grpc", "-m", module, "--empty-working-directory"]
    code_server += ["--socket", str(code_socket), "--max-workers", str(CODE_SERVER_THREADS), "--log-level", "error"]
    daemon = [str(scripts / "dagster-daemon"), "run", "-w", workspace, "--log-level", "warning"]
    webserver = [sys.executable, "-P", "-m", "knowledge_pipeline.hosting.webserver", str(ui_listener.fileno())]

    def start_code_server() -> Process:
        """Wait until it listens, because a daemon that finds no code tries again only after a minute."""
        code_socket.unlink(missing_ok=True)
        process = start(code_server)
        while not (code_socket.exists() or process.poll() is not None or ended.wait(0.1)):
            pass
        return process

    services: dict[str, Callable[[], Process]] = {
        CODE_SERVER: start_code_server,
        "Dagster's UI": partial(start, [*webserver, workspace], pass_fds=[ui_listener.fileno()]),
        "Dagster's daemon": partial(start, daemon),
    }
    relay = threading.Thread(target=_relay, args=(output, ended), daemon=True)
    relay.start()
    try:
        started = {CODE_SERVER: start_code_server()} if settings.definitions else {}
        if any(process.poll() is not None for process in started.values()):
            relay.join(1)  # for the rest of its traceback
            raise UsageError(f"the definitions in {settings.definitions} cannot be loaded; the cause is above")
        with upkeep(store, services, started, ended), lease(store, SERVICE):
            yield
    finally:
        ended.set()
        _end(_started_by_kp_up(settings), meanwhile=lambda: _end_ticks(store))
        os.close(into)
        sockets.cleanup()


@contextmanager
def upkeep(
    store: Store, services: Mapping[str, Callable[[], Process]], started: dict[str, Process], ended: threading.Event
) -> Iterator[None]:
    """While the block lasts, keep the services and the private cluster running, and unload unused models."""

    def keep() -> None:
        for turn in itertools.count(1):
            for name, start in services.items():
                if (process := started.get(name)) is None:
                    started[name] = start()
                elif process.poll() is not None and not ended.is_set():
                    log.warning("%s ended with status %d; starting it again", name, process.returncode)
                    started[name] = start()
            if ended.wait(WATCH_SECONDS):
                return
            with suppress(IngestError), store.transaction():  # starts the private cluster again if it was killed
                if turn % (UNLOAD_SECONDS // WATCH_SECONDS) == 0:
                    unload_unused_models(store)

    watcher = threading.Thread(target=keep)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def run_worker(store: Store, kinds: Sequence[str], say: Callable[[str], None]) -> int:
    """Take runs of these kinds from the broker until the process is stopped. Return its exit status."""
    check_sharing(store.settings)
    if store.is_private:
        raise UsageError("a worker shares the Postgres of `kp up`; set KP_DATABASE_URL to it")
    store.check()
    check_originals(store)
    from knowledge_pipeline.hosting.workers.worker import work  # imports Celery, which `check_sharing` has found

    say(f"Taking {' and '.join(kinds)} runs. Ctrl-C stops after the current one.")
    return work(store, kinds)


def check_originals(store: Store) -> None:
    """Refuse to start if this process finds none of the newest originals, which others have stored."""
    with store.transaction() as db:
        newest = documents.newest_blobs(db, ORIGINALS_SAMPLED)
    if newest and not any(map(store.blobs.exists, newest)):
        raise UsageError(f"the stored originals are not {store.blobs.sought}. {SHARING}")


def stop_everything(store: Store) -> list[str]:
    """Stop `kp up` and the private cluster. Return the names of those that were running."""
    serving = _serving_process(store.settings)
    _end(serving, 2 * STOP_SECONDS)
    leftovers = _started_by_kp_up(store.settings)
    _end(leftovers, ORPHAN_STOP_SECONDS)
    store.close()
    if store.cluster.is_in_use():  # `kp serve` would start it again within seconds
        reason = "`kp up` is down, but `kp serve` still uses the private Postgres; stop it, then run `kp down` again"
        raise IngestError(ErrorCode.INVALID, reason)
    running = {"kp up": serving or leftovers, "postgres": store.cluster.stop()}
    return [name for name, was_running in running.items() if was_running]


def _relay(output: int, ended: threading.Event) -> None:
    """Copy Dagster's output to stderr until the stop, at which its processes print tracebacks about each other."""
    with os.fdopen(output, errors="replace") as lines:
        for line in lines:
            if not ended.is_set():
                print(line, end="", file=sys.stderr, flush=True)


def _end_ticks(store: Store) -> None:
    """The daemon and the code server stop only once their ticks have ended."""
    with suppress(IngestError), store.transaction() as db:
        wakeups.notify(db, wakeups.STOP)


def _serving_process(settings: Settings) -> list[psutil.Process]:
    """Return the running `kp up`, if any. The pid file is valid only while its writer holds the lock."""
    if _pid_file(settings).exists():
        try:
            FileLock(_pid_file(settings).with_suffix(".lock")).acquire(blocking=False).lock.release()
        except Timeout:
            with suppress(psutil.NoSuchProcess):
                return [psutil.Process(int(_pid_file(settings).read_text()))]
    return []


def _pid_file(settings: Settings) -> Path:
    return settings.data_dir / "dagster" / "up.pid"


def _started_by_kp_up(settings: Settings) -> list[psutil.Process]:
    folder = str(settings.data_dir.resolve())
    every = psutil.process_iter(["environ"])
    return [process for process in every if (process.info["environ"] or {}).get(SERVING_MARK) == folder]


def _end(
    processes: Sequence[psutil.Process], patience: float = STOP_SECONDS, meanwhile: Callable[[], None] = lambda: None
) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    deadline = time.monotonic() + patience
    while (alive := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
        meanwhile()
        time.sleep(0.1)
    for process in alive:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _is_alive(process: psutil.Process) -> bool:
    """Count a zombie as ended, which `psutil.wait_procs` does not."""
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
