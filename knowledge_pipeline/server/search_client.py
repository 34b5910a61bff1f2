"""Sends a command's search to the running `kp up` of its data folder, which has the model loaded already.

To start quickly, this module imports neither a database driver nor a third-party HTTP library.
"""

import http.client
import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any
from urllib.parse import quote, unquote

from knowledge_pipeline.api.defaults import GROUPS_HEADER, NOTE_HEADER
from knowledge_pipeline.api.running_server import fingerprint, running_server
from knowledge_pipeline.settings import Settings

TIMEOUT_SECONDS = 120  # the server may have a model to load


def served_search(
    settings: Settings,
    library: str,
    workspace: str | None,
    question: Mapping[str, Any],
    groups: Sequence[str] | None = None,
) -> tuple[list[dict[str, Any]], str | None] | None:
    """Return the server's hits and note. Return None if no server answers, so the command searches by itself."""
    try:
        server = running_server(settings)
        if server is None or server["settings"] != fingerprint(settings):
            return None
        kind, name = ("kb", library) if workspace is None else ("workspaces", workspace)
        headers = {"Authorization": f"Bearer {server['token']}", "Content-Type": "application/json"}
        if groups is not None:
            headers[GROUPS_HEADER] = quote(",".join(groups), safe=",")
        with closing(http.client.HTTPConnection(server["host"], server["port"], TIMEOUT_SECONDS)) as connection:
            connection.request("POST", f"/api/v1/{kind}/{quote(name, safe='')}/search", json.dumps(question), headers)
            reply = connection.getresponse()
            note = unquote(reply.getheader(NOTE_HEADER, "")) or None
            return (json.load(reply), note) if reply.status == http.client.OK else None
    except (OSError, ValueError, http.client.HTTPException):
        return None
