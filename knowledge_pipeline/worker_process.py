"""A child process that runs one of our modules, and exchanges pickled messages with its parent."""

import socket
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil


class WorkerProcess:
    """Runs `python -m module`, which gets its end of `pipe` from `parent_pipe`."""

    def __init__(self, module: str, is_silent: bool = False) -> None:
        ours, theirs = socket.socketpair()
        output = subprocess.DEVNULL if is_silent else None
        with theirs:
            command = [sys.executable, "-P", "-m", module, str(theirs.fileno())]
            self.process = psutil.Popen(
                command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        self.pipe = Connection(ours.detach())

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> int:
        """Kill the process and its children, and return its exit status."""
        self.pipe.close()
        with suppress(psutil.NoSuchProcess):
            for each in (self.process, *self.process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        return int(self.process.wait() or 0)


def parent_pipe() -> Connection:
    return Connection(int(sys.argv[1]))
