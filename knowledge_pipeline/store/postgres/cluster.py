"""Runs the private PostgreSQL cluster in the data folder, behind a socket that only its owner can reach."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import psutil
from filelock import FileLock
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_fixed

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.files.folders import subfolder
from knowledge_pipeline.store.postgres.programs import postgres_bin

NOBODY = 65534
# Postgres refuses to run as root. Both prefixes run it as `nobody`, and still let it enter root's closed folders.
UNSHARE = ("unshare", "--user", f"--map-user={NOBODY}", f"--map-group={NOBODY}")
SETPRIV = (
    "setpriv",
    f"--reuid={NOBODY}",
    f"--regid={NOBODY}",
    "--clear-groups",
    "--securebits=+no_setuid_fixup",
    "--inh-caps=+dac_override",
    "--ambient-caps=+dac_override",
)
SOCKET = ".s.PGSQL.5432"
START_ATTEMPTS = 10  # the backends of a killed server hold its shared memory for a moment
CONFIGURATION = """
listen_addresses = ''
unix_socket_permissions = 0700
max_connections = 200
shared_buffers = 512MB
maintenance_work_mem = 256MB
work_mem = 32MB
max_wal_size = 2GB
jit = off
# A failed statement's values may be a document's text.
log_error_verbosity = terse
"""


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = settings.data_dir.resolve() / "postgres"
        self.data = self.folder / "cluster"
        self.log = self.folder / "server.log"
        # A socket's path holds about 100 bytes, which the data folder may exceed. TMPDIR differs between processes.
        digest = hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:16]
        self.sockets = Path("/tmp") / f"kp-{os.geteuid()}-{digest}"

    def url(self, database: str) -> str:
        return f"postgresql://kp@/{database}?host={quote(str(self.sockets))}&port=5432"

    def claim_sockets(self) -> None:
        """Create the socket's folder, and refuse one that another user made, who could then pose as the server."""
        self.sockets.mkdir(mode=0o700, exist_ok=True)
        found = self.sockets.lstat()
        if found.st_uid != os.geteuid() or found.st_mode & 0o077:
            raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, f"{self.sockets} is open to other users; remove it")

    def start(self) -> None:
        """Create the cluster and start it, unless that is done. A lock keeps concurrent callers to one cluster."""
        subfolder(self.settings.data_dir, "postgres")
        with FileLock(self.folder / "lock"):
            self.claim_sockets()
            if not self.data.exists():
                self._end_server_of_removed_folder()
                self._create()
            if self.postmaster() and not (self.sockets / SOCKET).exists():  # /tmp was cleared
                self._shut_down()
            if self.postmaster() is None:
                self._launch()

    def stop(self) -> bool:
        """Stop the cluster. Return whether it was running."""
        if self.postmaster() is None:
            return False
        with FileLock(self.folder / "lock"):
            self._shut_down()
            shutil.rmtree(self.sockets, ignore_errors=True)
        return True

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Mark the cluster as needed until the block or the process ends. Several processes may do so at once."""
        with (self.folder / "users.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    def is_in_use(self) -> bool:
        with suppress(FileNotFoundError), (self.folder / "users.lock").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def postmaster(self) -> psutil.Process | None:
        return self._server_named_in(self.data / "postmaster.pid")

    def _server_named_in(self, pid_file: Path) -> psutil.Process | None:
        """Return the server if it runs on our folder. A pid file may be left by a kill, or copied with the folder."""
        try:
            process = psutil.Process(int(pid_file.read_text().split()[0]))
            return process if str(self.data) in process.cmdline() else None
        except (OSError, ValueError, IndexError, psutil.Error):
            return None

    def _end_server_of_removed_folder(self) -> None:
        """Kill a server whose folder was removed. It would exit within a minute and delete the new server's socket."""
        if server := self._server_named_in(self.sockets / f"{SOCKET}.lock"):
            with suppress(psutil.NoSuchProcess):
                server.kill()

    def _shut_down(self) -> None:
        self._run("pg_ctl", "stop", "--wait", "--mode=fast", "-D", self.data)

    def _create(self) -> None:
        draft = self.data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        self._run("initdb", "--username=kp", "--auth=trust", "--encoding=UTF8", "--locale=C", "-D", draft)
        with (draft / "postgresql.conf").open("a") as configuration:
            configuration.write(CONFIGURATION)
        draft.rename(self.data)

    def _launch(self) -> None:
        is_down = retry_if_exception(lambda error: isinstance(error, IngestError) and not self.postmaster())
        for attempt in Retrying(
            retry=is_down, stop=stop_after_attempt(START_ATTEMPTS), wait=wait_fixed(0.5), reraise=True
        ):
            for leftover in (self.data / "postmaster.pid", *self.sockets.iterdir()):
                leftover.unlink(missing_ok=True)
            with attempt:
                options = f"-k {self.sockets} -p 5432"
                self._run("pg_ctl", "start", "--wait", "--timeout=600", "-D", self.data, "-l", self.log, "-o", options)

    def _run(self, program: str, *arguments: str | Path) -> None:
        command = [*self.unprivileged, postgres_bin(self.settings) / program, *arguments]
        # A separate session keeps Ctrl-C on the command that started the server from stopping it.
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("KP_", "PG"))}
        environment["LC_ALL"] = "C"  # with no locale set, the server fails to start on macOS
        done = subprocess.run(
            command, input="", capture_output=True, text=True, cwd="/", env=environment, start_new_session=True
        )
        if done.returncode:
            reason = f"the private Postgres failed in {program} ({done.stderr.strip()[-500:]}); see {self.log}"
            raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, reason, retryable=True)

    @cached_property
    def unprivileged(self) -> tuple[str, ...]:
        """Return the command prefix that drops root's privileges, if we are root."""
        if os.geteuid() != 0:
            return ()
        if self.data.exists():  # the files' owner shows which prefix created them
            return SETPRIV if self.data.stat().st_uid == NOBODY else UNSHARE
        probe = [*UNSHARE, "test", "-w", str(self.folder)]
        works = shutil.which("unshare") and subprocess.run(probe, capture_output=True).returncode == 0
        return UNSHARE if works else SETPRIV
