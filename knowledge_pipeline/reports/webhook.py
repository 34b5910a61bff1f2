"""Posts JSON to the webhook. Its URL is often its only secret, so no error and no log line may hold it."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from knowledge_pipeline.endpoint import is_retryable

TIMEOUT_SECONDS = 10


@dataclass(frozen=True, slots=True)
class DeliveryFailure:
    reason: str
    is_retryable: bool


def post(url: str, notice: Mapping[str, object]) -> DeliveryFailure | None:
    """Try once. Return None if the notice was accepted."""
    try:
        with _without_url_logging(), httpx.stream("POST", url, json=notice, timeout=TIMEOUT_SECONDS) as reply:
            reply.raise_for_status()
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        return DeliveryFailure("KP_WEBHOOK_URL is not an http or https URL", is_retryable=False)
    except httpx.TransportError as error:
        return DeliveryFailure(f"it did not answer ({type(error).__name__})", is_retryable(error))
    except httpx.HTTPStatusError as error:
        return DeliveryFailure(f"it answered with status {error.response.status_code}", is_retryable(error))
    return None


@contextmanager
def _without_url_logging() -> Iterator[None]:
    """Keep httpx from logging the URL of this thread's requests."""
    log, thread = logging.getLogger("httpx"), threading.get_ident()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(is_from_elsewhere)
    try:
        yield
    finally:
        log.removeFilter(is_from_elsewhere)
