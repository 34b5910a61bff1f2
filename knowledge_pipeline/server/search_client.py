"""Sends a command's search to the running `kp up` of its data folder, which has the model loaded already.

To start quickly, this module imports neither a database driver nor a third-party HTTP library.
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
from urllib.parse import quote, unquote

from knowledge_pipeline.settings import Settings

NOTE_HEADER = "X-Search-Note"
# A command that differs from the server in one of these could get another answer from it.
DECIDING = {"database_url", "device", "rerank_model", "max_query_length", "max_top_k"}
PATIENCE_SECONDS = 120  # the server may have a model to load


@contextmanager
def announced(settings: Settings, host: str, port: int, secret: str) -> Iterator[None]:
    """Write the server's address and the owner's secret to a private file, and remove it when the block ends."""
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
    """Return the server's hits and note. Return None if no server answers, so the command searches by itself."""
    try:
        server = _living_server(settings)
        if server is None or server["settings"] != _fingerprint(settings):
            return None
        kind, name = ("kb", library) if workspace is None else ("workspaces", workspace)
        headers = {"Authorization": f"Bearer {server['token']}", "Content-Type": "application/json"}
        with closing(http.client.HTTPConnection(server["host"], server["port"], PATIENCE_SECONDS)) as connection:
            connection.request("POST", f"/api/v1/{kind}/{quote(name, safe='')}/search", json.dumps(question), headers)
            reply = connection.getresponse()
            note = unquote(reply.getheader(NOTE_HEADER, "")) or None
            return (json.load(reply), note) if reply.status == http.client.OK else None
    except (OSError, ValueError, http.client.HTTPException):
        return None


def _living_server(settings: Settings) -> dict[str, Any] | None:
    """Read the file only while its server holds the lock. A killed server's port may belong to another program."""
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
