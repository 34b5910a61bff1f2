"""Runs Dagster's UI for `kp up`, and refuses requests that a foreign web page sends to it.

Usage: python -m knowledge_pipeline.hosting.webserver FILE_DESCRIPTOR WORKSPACE_FILE

The UI has no login, so any page in the operator's browser could otherwise read it (by DNS rebinding) or command it.
"""

import socket
import sys
from collections.abc import Collection

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from knowledge_pipeline.hosting.internals import ui_app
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


def main(descriptor: str, workspace_file: str) -> None:
    listener = socket.socket(fileno=int(descriptor))
    listener.set_inheritable(False)
    with ui_app(workspace_file) as app:
        uvicorn.Server(uvicorn.Config(guard(app, load_settings().proxy_hosts), log_level="warning")).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
