"""`kp up`: the API in this process, beside Dagster's."""

import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from knowledge_pipeline.api.tokens import new_secret
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.server.app import build_app
from knowledge_pipeline.server.handover import announced
from knowledge_pipeline.server.supervisor import LOOPBACK, check_port, dagster_services
from knowledge_pipeline.store.database import Store

GRACE_SECONDS = 5  # for the requests that are under way at a stop
EVERY_ADDRESS = {"0.0.0.0": LOOPBACK, "::": "::1"}  # and how this machine reaches itself there


def serve(store: Store, host: str, port: int, ui_port: int, say: Callable[[str], None]) -> None:
    """Returns after Ctrl-C or SIGTERM, once all that it started has ended."""
    if port == ui_port:
        raise UsageError("--port and --ui-port must differ")
    secret, own_host, is_ipv6 = new_secret(), EVERY_ADDRESS.get(host, host), ":" in host
    url = f"http://[{own_host}]:{port}" if is_ipv6 else f"http://{own_host}:{port}"
    config = uvicorn.Config(build_app(store, secret), log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again when it has stopped
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), dagster_services(store, ui_port, url):
        check_port(host, port, "--port")
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
        with listener, announced(store.settings, own_host, port, secret):
            say(f"Inspector: {url}/#token={secret}")  # a browser never sends what follows the #, so no log has it
            say(f"API:       {url}/docs")
            say(f"Dagster:   http://{LOOPBACK}:{ui_port}")
            say("The first link signs you in as the owner until Ctrl-C. Dagster has no login.")
            uvicorn.Server(config).run([listener])
