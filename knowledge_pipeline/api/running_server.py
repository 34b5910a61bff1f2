"""The file in which a running `kp up` tells other commands its address and the owner's secret."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from knowledge_pipeline.settings import Settings

ANNOUNCEMENT = "service.json"
# A command uses the server only if both agree on these, since they can change a search's result.
SEARCH_SETTINGS = {
    "database_url",
    "device",
    "rerank_model",
    "llm_base_url",
    "llm_model",
    "max_query_length",
    "max_top_k",
}


@contextmanager
def announced(settings: Settings, host: str, port: int, secret: str) -> Iterator[None]:
    """Write the server's address and the owner's secret to a private file, and remove it when the block ends."""
    path = settings.data_dir / ANNOUNCEMENT
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # ends with the process, however that ends
        address = {"host": host, "port": port, "service_url": settings.service_url}
        json.dump(address | {"token": secret, "settings": fingerprint(settings)}, file)
        file.flush()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def running_server(settings: Settings) -> dict[str, Any] | None:
    """Read the file only while its server holds the lock. A killed server's port may belong to another program."""
    with suppress(OSError, ValueError), (settings.data_dir / ANNOUNCEMENT).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return dict(json.load(file))
    return None


def fingerprint(settings: Settings) -> str:
    return hashlib.sha256(settings.model_dump_json(include=SEARCH_SETTINGS).encode()).hexdigest()
