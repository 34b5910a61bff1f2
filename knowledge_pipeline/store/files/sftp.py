"""Adapts fsspec's SFTP back end to a long-lived process with several threads."""

import threading
import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, Self

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem

TIMEOUT_SECONDS = 60


def _serialized(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Run an operation under the connection's lock, since paramiko is not thread-safe. Reconnect if needed."""

    @wraps(operation)
    def call(files: "FileSystem", *arguments: object, **named: object) -> object:
        with files.lock:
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
        """Connect, refusing a host whose key differs from the one in `~/.ssh/known_hosts`."""
        self.client = paramiko.SSHClient()
        weakref.finalize(self, self.client.close)
        self.client.load_system_host_keys()
        self.client.set_missing_host_key_policy(self.host_key_policy)
        self.client.connect(self.host, **{"timeout": TIMEOUT_SECONDS} | self.ssh_kwargs)
        self.ftp = self.client.open_sftp()
        self.ftp.sock.settimeout(TIMEOUT_SECONDS)

    def _connect(self) -> None:
        self.lock = threading.RLock()
        self.connect()

    @_serialized
    def cat_file(self, path: str, start: int | None = None, end: int | None = None) -> bytes:
        """Ask for all blocks at once, where fsspec would wait for each."""
        with self.ftp.open(path) as file:
            size = file.stat().st_size or 0
            first, last = start or 0, size if end is None else min(end, size)
            return b"".join(file.readv([(first, last - first)])) if last > first else b""

    @_serialized
    def pipe_file(self, path: str, value: bytes) -> None:
        with self.ftp.open(path, "wb") as file:
            file.write(value)

    @_serialized
    def exists(self, path: str) -> bool:
        """Raise on an outage, which fsspec would report as a missing file."""
        try:
            return bool(self.info(path))
        except FileNotFoundError:
            return False

    info = _serialized(SFTPFileSystem.info)
    ls = _serialized(SFTPFileSystem.ls)
    makedirs = _serialized(SFTPFileSystem.makedirs)
    mv = _serialized(SFTPFileSystem.mv)
    rm = _serialized(SFTPFileSystem.rm)
