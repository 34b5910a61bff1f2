"""Posts JSON to the webhook. Its URL is often its only secret, so no error and no log line may hold it."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx

TIMEOUT_SECONDS = 10
PAUSES_SECONDS = (0, 1, 3)  # before each try; with the timeouts they fit in the 60 seconds of a sensor's tick
WORTH_ANOTHER_TRY = (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS)


def post(url: str, notice: Mapping[str, object]) -> str | None:
    """Gives None once the notice has been accepted, or else why it was not."""
    for pause in PAUSES_SECONDS:
        time.sleep(pause)
        try:
            with _unlogged(), httpx.stream("POST", url, json=notice, timeout=TIMEOUT_SECONDS) as reply:
                if reply.is_success:
                    return None
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            return "KP_WEBHOOK_URL is not an http or https URL"
        except httpx.TransportError as error:
            refusal = f"it did not answer ({type(error).__name__})"
        else:
            refusal = f"it answered with status {reply.status_code}"
            if not (reply.is_server_error or reply.status_code in WORTH_ANOTHER_TRY):
                break
    return refusal


@contextmanager
def _unlogged() -> Iterator[None]:
    """httpx logs the URL of each request."""
    log, thread = logging.getLogger("httpx"), threading.get_ident()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(is_from_elsewhere)
    try:
        yield
    finally:
        log.removeFilter(is_from_elsewhere)
