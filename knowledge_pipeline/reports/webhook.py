"""Posts JSON to the webhook. Its URL is often its only secret, so no error and no log line may hold it."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_incrementing

from knowledge_pipeline.endpoint import may_pass

TIMEOUT_SECONDS = 10


def post(url: str, notice: Mapping[str, object]) -> str | None:
    """Return None once the notice has been accepted, or else the reason why it was not."""
    try:
        _send(url, notice)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        return "KP_WEBHOOK_URL is not an http or https URL"
    except httpx.TransportError as error:
        return f"it did not answer ({type(error).__name__})"
    except httpx.HTTPStatusError as error:
        return f"it answered with status {error.response.status_code}"
    return None


# With their timeouts, the three tries fit in the 60 seconds of a sensor's tick.
@retry(retry=retry_if_exception(may_pass), stop=stop_after_attempt(3), wait=wait_incrementing(1, 2), reraise=True)
def _send(url: str, notice: Mapping[str, object]) -> None:
    with _unlogged(), httpx.stream("POST", url, json=notice, timeout=TIMEOUT_SECONDS) as reply:
        reply.raise_for_status()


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
