"""Adapts fsspec's WebDAV back end to take the server from the URL and the password from the environment."""

from typing import Any, Self
from urllib.parse import quote, unquote

import fsspec
from httpx import URL
from webdav4.client import Client
from webdav4.fsspec import WebdavFileSystem

TIMEOUT_SECONDS = 60


class _Client(Client):  # type: ignore[misc]
    def join_url(self, path: str, add_trailing_slash: bool = False) -> URL:
        """Quote the path, since webdav4 would treat a `#`, `?` or `%` in a name as URL syntax."""
        return URL(super().join_url(quote(path), add_trailing_slash))


class FileSystem(WebdavFileSystem):  # type: ignore[misc]
    cachable = False  # fsspec would keep a client for every thread that ever asked

    def __init__(self, base_url: str, username: str | None = None, password: str = "", **options: Any) -> None:
        auth = (username, password) if username else options.get("auth")
        options["auth"] = tuple(map(str, auth)) if isinstance(auth, list | tuple) else auth  # JSON gives a list
        super().__init__(base_url, client=_Client(base_url, **{"timeout": TIMEOUT_SECONDS} | options))

    @classmethod
    def at(cls, url: str) -> tuple[Self, str]:
        """Return the file system and the path. If `FSSPEC_WEBDAV_BASE_URL` is set, the whole URL is a path below it."""
        scheme, _, rest = url.partition("://")
        if base_url := fsspec.config.conf.get("webdav", {}).get("base_url"):
            return cls(base_url), rest
        server, _, path = rest.partition("/")
        return cls(f"{'https' if scheme.endswith('s') else 'http'}://{server}"), unquote(path)

    def exists(self, path: str, **options: object) -> bool:
        """Raise on an outage, which fsspec would report as a missing file."""
        return bool(self.client.exists(self._strip_protocol(path)))
