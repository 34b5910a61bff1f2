"""Lets a command hand its search to the `kp up` of its data folder, which has the model loaded already.

The point is a quick start, so this imports neither a database driver nor an HTTP library.
"""

import fcntl
import hashlib
import http.client
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from knowledge_pipeline.settings import Settings

NOTE_HEADER = "X-Search-Note"
# A command that differs from the server in one of these could get another answer from it.
DECIDING = {"database_url", "device", "rerank_model", "max_query_length", "max_top_k"}
PATIENCE_SECONDS = 120  # the server may have a model to load


@contextmanager
def announced(settings: Settings, host: str, port: int, secret: str) -> Iterator[None]:
    """Keep the owner's secret where only the data folder's owner can read it, for as long as the block lasts."""
    path = _announcement(settings)
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # ends with the process, however that ends
        json.dump({"host": host, "port": port, "token": secret, "settings": _fingerprint(settings)}, file)
        file.flush()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def served_search(
    settings: Settings, library: str, workspace: str | None, question: Mapping[str, Any]
) -> tuple[list[dict[str, Any]], str | None] | None:
    """The hits and the note; or None if nothing serves, or it refuses, and the command must search by itself."""
    try:
        server = _living_server(settings)
        if server is None or server["settings"] != _fingerprint(settings):
            return None
        kind, name = ("kb", library) if workspace is None else ("workspaces", workspace)
        headers = {"Authorization": f"Bearer {server['token']}", "Content-Type": "application/json"}
        with closing(http.client.HTTPConnection(server["host"], server["port"], PATIENCE_SECONDS)) as connection:
            connection.request("POST", f"/api/v1/{kind}/{quote(name, safe='')}/search", json.dumps(question), headers)
            reply = connection.getresponse()
            return (json.load(reply), reply.getheader(NOTE_HEADER)) if reply.status == http.client.OK else None
    except (OSError, ValueError, http.client.HTTPException):
        return None


def _living_server(settings: Settings) -> dict[str, Any] | None:
    """What a killed server left is not believed: its port may be someone else's by now."""
    with _announcement(settings).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return dict(json.load(file))
    return None


def _announcement(settings: Settings) -> Path:
    return settings.data_dir / "service.json"


def _fingerprint(settings: Settings) -> str:
    return hashlib.sha256(settings.model_dump_json(include=DECIDING).encode()).hexdigest()
