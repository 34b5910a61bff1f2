"""Implements `kp up`, which serves the API here and Dagster in child processes, and `kp serve`, the API alone."""

import signal
import socket
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

import uvicorn

from knowledge_pipeline.api.running_server import announced
from knowledge_pipeline.api.store import linking_to
from knowledge_pipeline.api.tokens import new_secret
from knowledge_pipeline.api.types import Store
from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError
from knowledge_pipeline.hosting.services import check_originals, dagster_services, sole_server, upkeep
from knowledge_pipeline.server.app import build_app
from knowledge_pipeline.server.throttling import TimeoutProtocol

LOOPBACK = "127.0.0.1"
GRACE_SECONDS = 5  # at a stop, running requests have this long to finish
LOOPBACK_OF_WILDCARD = {"0.0.0.0": LOOPBACK, "::": "::1"}


def serve(
    store: Store, host: str, port: int, ui_port: int, say: Callable[[str], None], ui_host: str = LOOPBACK
) -> None:
    """Serve until Ctrl-C or SIGTERM, then stop every process that was started."""
    if port == ui_port:
        raise UsageError("--port and --ui-port must differ")
    api = _Api(store, host, port)
    with (
        suppress(KeyboardInterrupt),
        sole_server(store.settings),
        # Each port is bound once and kept. A port that was probed and closed could still be held by a forking child.
        _listen(host, port, "--port") as listener,
        _listen(ui_host, ui_port, "--ui-port") as ui_listener,
        dagster_services(api.store, ui_listener),
        announced(api.store.settings, LOOPBACK_OF_WILDCARD.get(host, host), port, api.secret),
    ):
        ui_url = f"http://{LOOPBACK_OF_WILDCARD.get(ui_host, ui_host)}:{ui_port}"
        api.run(listener, say, f"Dagster:   {ui_url}", " Dagster has no login.")


def serve_alone(store: Store, host: str, port: int, say: Callable[[str], None]) -> None:
    """Serve the API and the inspector until Ctrl-C or SIGTERM. Any number of these may serve one store."""
    api = _Api(store, host, port)
    with suppress(KeyboardInterrupt), _listen(host, port, "--port") as listener:
        api.store.create()
        check_originals(api.store)
        sharing = f"Originals: {api.store.blobs.sought}, where the runs of your Dagster must find them too"
        in_use = store.cluster.in_use() if store.is_private else nullcontext()  # so that `kp down` leaves it running
        with in_use, upkeep(api.store, {}, {}, threading.Event()):
            api.run(listener, say, sharing, "" if store.settings.owner_secret else " Give replicas KP_OWNER_SECRET.")


class _Api:
    def __init__(self, store: Store, host: str, port: int) -> None:
        given, own_host = store.settings.owner_secret, LOOPBACK_OF_WILDCARD.get(host, host)
        self.secret = given.get_secret_value() if given else new_secret()
        self.url = f"http://[{own_host}]:{port}" if ":" in host else f"http://{own_host}:{port}"
        self.store = linking_to(self.url, store.settings)
        self._config = server_config(self.store, self.secret, log_level="warning")
        for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again when it has stopped
            signal.signal(stop, signal.default_int_handler)
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # a closed terminal stops it, but not under nohup
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))

    def run(self, listener: socket.socket, say: Callable[[str], None], third_line: str, remark: str) -> None:
        given = self.store.settings.owner_secret
        # A browser never sends what follows the #, so no log has it. A secret that outlives this process is not shown.
        say(f"Inspector: {self.url}/#token={'$KP_OWNER_SECRET' if given else self.secret}")
        say(f"API:       {self.url}/docs")
        say(third_line)
        say(f"The first link signs you in as the owner{'' if given else ' until Ctrl-C'}.{remark}")
        uvicorn.Server(self._config).run([listener])


def server_config(store: Store, secret: str, **options: Any) -> uvicorn.Config:
    app = build_app(store, secret)
    return uvicorn.Config(app, http=TimeoutProtocol, timeout_graceful_shutdown=GRACE_SECONDS, **options)


def _listen(host: str, port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = f"cannot listen on {host}:{port} ({error.strerror}); choose another port with {option}"
        raise IngestError(ErrorCode.INVALID, reason) from error
