"""fsspec's SFTP back end, made fit for a process that lives long and has several threads."""

import threading
import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, Self

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem

TIMEOUT_SECONDS = 60


def _in_turn(operation: Callable[..., Any]) -> Callable[..., Any]:
    """A session of paramiko's serves one thread at a time. One that the server has dropped is opened again."""

    @wraps(operation)
    def call(files: "FileSystem", *arguments: object, **named: object) -> object:
        with files.turn:
            if files.ftp.sock.closed:
                files.connect()
            return operation(files, *arguments, **named)

    return call


class FileSystem(SFTPFileSystem):  # type: ignore[misc]
    cachable = False  # fsspec would keep a connection for every thread that ever asked

    @classmethod
    def at(cls, url: str) -> tuple[Self, str]:
        return cls(**cls._get_kwargs_from_urls(url)), cls._strip_protocol(url)

    def connect(self) -> None:
        """A host whose key differs from the one in `~/.ssh/known_hosts` is refused."""
        self.client = paramiko.SSHClient()
        weakref.finalize(self, self.client.close)
        self.client.load_system_host_keys()
        self.client.set_missing_host_key_policy(self.host_key_policy)
        self.client.connect(self.host, **{"timeout": TIMEOUT_SECONDS} | self.ssh_kwargs)
        self.ftp = self.client.open_sftp()
        self.ftp.sock.settimeout(TIMEOUT_SECONDS)

    def _connect(self) -> None:
        self.turn = threading.RLock()
        self.connect()

    @_in_turn
    def cat_file(self, path: str, start: int | None = None, end: int | None = None) -> bytes:
        """Ask for all blocks at once, where fsspec would wait for each."""
        with self.ftp.open(path) as file:
            size = file.stat().st_size or 0
            first, last = start or 0, size if end is None else min(end, size)
            return b"".join(file.readv([(first, last - first)])) if last > first else b""

    @_in_turn
    def pipe_file(self, path: str, value: bytes) -> None:
        with self.ftp.open(path, "wb") as file:
            file.write(value)

    @_in_turn
    def exists(self, path: str) -> bool:
        """fsspec would report an outage as a missing file."""
        try:
            return bool(self.info(path))
        except FileNotFoundError:
            return False

    info = _in_turn(SFTPFileSystem.info)
    ls = _in_turn(SFTPFileSystem.ls)
    makedirs = _in_turn(SFTPFileSystem.makedirs)
    mv = _in_turn(SFTPFileSystem.mv)
    rm = _in_turn(SFTPFileSystem.rm)
