"""Keeps Dagster's UI and daemon running beside `kp up`, and stops all that was started for a data folder."""

import logging
import os
import socket
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.database import Store

# In the environment of every process that `kp up` starts, however deep, so that even an orphan can be found.
MARK = "KP_SERVING"
WATCH_SECONDS = 2
STOP_SECONDS = 20
LOOPBACK = "127.0.0.1"

log = logging.getLogger(__name__)


@contextmanager
def dagster_services(store: Store, ui_port: int, service_url: str) -> Iterator[None]:
    """Run the UI and the daemon while the block lasts, starting either again if it dies."""
    from knowledge_pipeline.defs.runtime.instance import WORKSPACE, write_home

    settings = store.settings
    with _only_one(settings):
        _end(_marked(settings))  # what a killed `kp up` left behind
        check_port(LOOPBACK, ui_port, "--ui-port")
        store.check()
        environment = {
            "KP_SERVICE_URL": service_url,
            **os.environ,
            "DAGSTER_HOME": str(write_home(settings)),
            "KP_DATA_DIR": str(settings.data_dir),
            MARK: str(settings.data_dir.resolve()),
        }
        common = ["-w", str(WORKSPACE), "--log-level", "warning", "--code-server-log-level", "error"]
        scripts = Path(sysconfig.get_path("scripts"))
        commands = [
            [str(scripts / "dagster-webserver"), "-h", LOOPBACK, "-p", str(ui_port), *common],
            [str(scripts / "dagster-daemon"), "run", *common],
        ]
        ended = threading.Event()
        watcher = threading.Thread(target=_keep_running, args=(store, commands, environment, ended))
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
            _end(_marked(settings))


def stop_everything(store: Store) -> list[str]:
    """Stop `kp up` and the private cluster. Gives the names of those that were running."""
    stopped = []
    serving = _serving_process(store.settings)
    _end(serving, 2 * STOP_SECONDS)
    leftovers = _marked(store.settings)
    _end(leftovers)
    if serving or leftovers:
        stopped.append("kp up")
    store.close()
    if store.cluster.stop():
        stopped.append("postgres")
    return stopped


def check_port(host: str, port: int, option: str) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        reason = f"cannot listen on {host}:{port} ({error.strerror}); choose another port with {option}"
        raise IngestError(ErrorCode.INVALID, reason) from error


def _keep_running(
    store: Store, commands: Sequence[Sequence[str]], environment: Mapping[str, str], ended: threading.Event
) -> None:
    def start(command: Sequence[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr)

    processes = [start(command) for command in commands]
    while not ended.wait(WATCH_SECONDS):
        with suppress(IngestError), store.transaction():  # starts the private cluster again if it was killed
            pass
        for index, process in enumerate(processes):
            if process.poll() is not None and not ended.is_set():
                log.warning("%s ended with status %d; starting it again", commands[index][0], process.returncode)
                processes[index] = start(commands[index])


@contextmanager
def _only_one(settings: Settings) -> Iterator[None]:
    try:
        lock = FileLock(_pid_file(settings).with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise IngestError(
            ErrorCode.INVALID, f"`kp up` already serves {settings.data_dir}; `kp down` stops it"
        ) from None
    with lock:
        _pid_file(settings).write_text(str(os.getpid()))
        yield


def _serving_process(settings: Settings) -> list[psutil.Process]:
    """The pid file is believed only while its writer holds the lock."""
    if _pid_file(settings).exists():
        try:
            FileLock(_pid_file(settings).with_suffix(".lock")).acquire(blocking=False).lock.release()
        except Timeout:
            with suppress(psutil.NoSuchProcess):
                return [psutil.Process(int(_pid_file(settings).read_text()))]
    return []


def _pid_file(settings: Settings) -> Path:
    return settings.data_dir / "dagster" / "up.pid"


def _marked(settings: Settings) -> list[psutil.Process]:
    folder = str(settings.data_dir.resolve())
    return [
        process for process in psutil.process_iter(["environ"]) if (process.info["environ"] or {}).get(MARK) == folder
    ]


def _end(processes: Sequence[psutil.Process], patience: float = STOP_SECONDS) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    deadline = time.monotonic() + patience
    while (alive := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in alive:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _is_alive(process: psutil.Process) -> bool:
    """Not `psutil.wait_procs`, to which a process that its parent has yet to reap is still there."""
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
