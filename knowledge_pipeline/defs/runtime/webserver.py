"""Runs Dagster's UI for `kp up`, and refuses requests that a foreign web page sends to it.

Usage: python -m knowledge_pipeline.defs.runtime.webserver FILE_DESCRIPTOR [options of dagster-webserver]

The UI has no login, so any page in the operator's browser could otherwise read it (by DNS rebinding) or command it.
"""

import socket
import sys
from collections.abc import Collection
from typing import Any
from unittest.mock import patch

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from knowledge_pipeline.settings import load_settings

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
API_PATHS = ("/graphql", "/report_")
REFUSAL = "Refused: the request names a foreign host or comes from another site. KP_UI_HOSTS names a proxy's host.\n"


def is_trusted(path: str, headers: Headers, proxies: Collection[str]) -> bool:
    """Accept the UI's own pages, links that lead to them, and programs that are not browsers."""
    host = headers.get("host", "").lower()
    name, _, port = host.rpartition(":")
    if {host, name if port.isdigit() else host}.isdisjoint([*LOOPBACK_NAMES, *proxies]):
        return False
    if "origin" in headers:
        # A proxy may pass its own name in `Origin` and ours in `Host`. Another port of this machine is foreign.
        return headers["origin"].lower().partition("://")[2] in (host, *proxies)
    # Browsers send no `Origin` for an image or a link, and Dagster runs a mutation that arrives by GET.
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return not is_foreign or (headers.get("sec-fetch-dest") == "document" and not path.startswith(API_PATHS))


def guard(app: ASGIApp, proxies: Collection[str]) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or is_trusted(scope["path"], Headers(scope=scope), proxies):
            await app(scope, receive, send)
        else:
            refusal = WebSocketClose() if scope["type"] == "websocket" else PlainTextResponse(REFUSAL, 403)
            await refusal(scope, receive, send)

    return answer


def main(descriptor: str, *options: str) -> None:
    from dagster_webserver.cli import cli

    listener = socket.socket(fileno=int(descriptor))
    listener.set_inheritable(False)
    host, port = listener.getsockname()[:2]

    def serve(app: ASGIApp, **config: Any) -> None:
        uvicorn.Server(uvicorn.Config(guard(app, load_settings().proxy_hosts), **config)).run([listener])

    # Dagster takes neither a middleware nor a socket. If it ever stops calling `uvicorn.run`, it finds its port taken
    # and exits, so the UI cannot come up unguarded.
    with patch("uvicorn.run", serve):
        cli(["--host", host, "--port", str(port), *options], auto_envvar_prefix="DAGSTER_WEBSERVER")


if __name__ == "__main__":
    main(*sys.argv[1:])
