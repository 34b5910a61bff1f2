"""Implements `kp up`: serves the API in this process, and Dagster in child processes."""

import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn

from knowledge_pipeline.api.running_server import announced
from knowledge_pipeline.api.store import linking_to
from knowledge_pipeline.api.tokens import new_secret
from knowledge_pipeline.api.types import Store
from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError
from knowledge_pipeline.hosting.services import dagster_services, sole_server
from knowledge_pipeline.server.app import build_app
from knowledge_pipeline.server.throttling import ImpatientProtocol

LOOPBACK = "127.0.0.1"
GRACE_SECONDS = 5  # for the requests that are under way at a stop
EVERY_ADDRESS = {"0.0.0.0": LOOPBACK, "::": "::1"}  # and how this machine reaches itself there


def serve(
    store: Store, host: str, port: int, ui_port: int, say: Callable[[str], None], ui_host: str = LOOPBACK
) -> None:
    """Serve until Ctrl-C or SIGTERM, then stop every process that was started."""
    if port == ui_port:
        raise UsageError("--port and --ui-port must differ")
    given = store.settings.owner_secret
    secret, own_host = given.get_secret_value() if given else new_secret(), EVERY_ADDRESS.get(host, host)
    url = f"http://[{own_host}]:{port}" if ":" in host else f"http://{own_host}:{port}"
    store = linking_to(url, store.settings)
    config = server_config(store, secret, log_level="warning")
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again when it has stopped
        signal.signal(stop, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # a closed terminal stops it, but not under nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with (
        suppress(KeyboardInterrupt),
        sole_server(store.settings),
        # Each port is bound once and kept. A port that was probed and closed could still be held by a forking child.
        _listen(host, port, "--port") as listener,
        _listen(ui_host, ui_port, "--ui-port") as ui_listener,
        dagster_services(store, ui_listener),
        announced(store.settings, own_host, port, secret),
    ):
        # A browser never sends what follows the #, so no log has it. A secret that outlives this process is not shown.
        say(f"Inspector: {url}/#token={'$KP_OWNER_SECRET' if given else secret}")
        say(f"API:       {url}/docs")
        say(f"Dagster:   http://{EVERY_ADDRESS.get(ui_host, ui_host)}:{ui_port}")
        say(f"The first link signs you in as the owner{'' if given else ' until Ctrl-C'}. Dagster has no login.")
        uvicorn.Server(config).run([listener])


def server_config(store: Store, secret: str, **options: Any) -> uvicorn.Config:
    app = build_app(store, secret)
    return uvicorn.Config(app, http=ImpatientProtocol, timeout_graceful_shutdown=GRACE_SECONDS, **options)


def _listen(host: str, port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = f"cannot listen on {host}:{port} ({error.strerror}); choose another port with {option}"
        raise IngestError(ErrorCode.INVALID, reason) from error
