"""Posts JSON to an OpenAI-compatible server, for an LLM or an embedding model, and explains its faults.

OpenAI's own client is not used, because it adds headers from `OPENAI_*` variables that are meant for another service.
"""

import posixpath
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, stop_when_event_set

from knowledge_pipeline.errors import ErrorCode, IngestError

if TYPE_CHECKING:
    import httpx

ATTEMPTS = 3
PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 60  # this caps a server's Retry-After
RETRYABLE_STATUSES = frozenset({408, 409, 425, 429, *range(500, 600)})
NOT_IMPLEMENTED = 501
Answer = TypeVar("Answer")


@dataclass(frozen=True, slots=True)
class Service:
    """A kind of endpoint: its name, what it answers with, the settings that reach it, and remedies by HTTP status."""

    name: str
    code: ErrorCode
    answer: str
    url_setting: str
    timeout_setting: str
    remedies: Mapping[int, str]


class HttpError(IngestError):
    """An HTTP error. `reason` and `parameter` are the `code` and the `param` of an error in OpenAI's form."""

    status: int = 0
    reason: str | None = None
    parameter: str | None = None


class Throttle:
    """Limits how many requests are in flight, and spaces their starts evenly."""

    def __init__(self, concurrency: int, per_minute: float | None) -> None:
        self._slots = threading.BoundedSemaphore(concurrency)
        self._gap = 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0
        self._lock = threading.Lock()

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._slots:
            with self._lock:
                time.sleep(max(self._next_start - time.monotonic(), 0))
                self._next_start = time.monotonic() + self._gap
            yield


_throttles: dict[tuple[str, str, int, float | None], Throttle] = {}


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One server. Its limits apply to the whole process. Once `abandoned` is set, no more requests are sent."""

    service: Service
    base_url: str
    concurrency: int
    per_minute: float | None = None
    abandoned: threading.Event = field(default_factory=threading.Event)

    def post(
        self, path: str, body: Mapping[str, object], key: str, timeout: float, read: Callable[[Any], Answer]
    ) -> Answer:
        """Post a request, with retries, and return what `read` takes from the reply.

        No error repeats the server's own message, which may quote a document.
        """
        import httpx

        service, headers = self.service, {"Authorization": f"Bearer {key}"} if key else {}
        if not self.base_url.lower().startswith(("http://", "https://")):
            raise self.failure(f"has no usable address; {service.url_setting} must begin with http:// or https://")
        try:
            base = httpx.URL(self.base_url)
            url = _below(base, path)
            if key and "api-version" in base.params:  # Azure would take a bearer token for an Entra ID token
                headers = {"api-key": key}
            stop = stop_after_attempt(ATTEMPTS) | stop_when_event_set(self.abandoned)
            retrying = Retrying(retry=retry_if_exception(is_retryable), stop=stop, wait=_pause, reraise=True)
            return read(retrying(self._send, url, body, headers, timeout))
        except httpx.TimeoutException:
            cause = f"did not answer in {timeout:g} s; check it, or raise {service.timeout_setting}"
            raise self.failure(cause, retryable=True) from None
        except httpx.RequestError:
            raise self.failure("cannot be reached; check that it is running", retryable=True) from None
        except httpx.HTTPStatusError as error:
            raise self._http_error(error) from None
        except (httpx.InvalidURL, AttributeError, LookupError, TypeError, ValueError):
            cause = f"did not answer with {service.answer}; check {service.url_setting}"
            raise self.failure(cause, retryable=True) from None

    def peek(self, path: str, key: str, timeout: float) -> Mapping[str, Any] | None:
        """Get a JSON object, without retries.

        Return {} if the server has none there, and None after a transient error.
        """
        import httpx

        try:
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            reply = _client().get(_below(httpx.URL(self.base_url), path), headers=headers, timeout=timeout)
        except (httpx.RequestError, httpx.InvalidURL):
            return None
        if reply.status_code in RETRYABLE_STATUSES - {NOT_IMPLEMENTED}:
            return None
        return _json_object(reply) if reply.is_success else {}

    def _http_error(self, error: "httpx.HTTPStatusError") -> HttpError:
        status, details = error.response.status_code, _json_object(error.response).get("error")
        failure = self.failure(f"answered HTTP {status}; {self.service.remedies.get(status, 'see its log')}")
        refusal = HttpError(failure.code, failure.message, is_retryable(error))
        refusal.status = status
        if isinstance(details, dict):
            refusal.reason, refusal.parameter = (str(details.get(key) or "") or None for key in ("code", "param"))
        return refusal

    def _send(self, url: "httpx.URL", body: Mapping[str, object], headers: Mapping[str, str], timeout: float) -> Any:
        limits = self.concurrency, self.per_minute
        with _throttles.setdefault((self.service.name, self.base_url, *limits), Throttle(*limits)).slot():
            if self.abandoned.is_set():
                raise self.failure("was not asked, because nobody waits for its answer")
            # A redirect to another host loses the header `Authorization`, but would keep `api-key`.
            follows = "api-key" not in headers
            reply = _client().post(url, json=body, headers=headers, timeout=timeout, follow_redirects=follows)
        return reply.raise_for_status().json()

    def failure(self, cause: str, *, retryable: bool = False, code: ErrorCode | None = None) -> IngestError:
        address = (urlsplit(self.base_url).netloc or self.base_url).rpartition("@")[2]
        return IngestError(code or self.service.code, f"the {self.service.name} {address} {cause}", retryable)


def _below(base: "httpx.URL", path: str) -> "httpx.URL":
    return base.copy_with(path=posixpath.normpath(f"{base.path.rstrip('/')}/{path}"))


def _json_object(reply: "httpx.Response") -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := reply.json(), dict):
            return found
    return {}


def is_retryable(error: BaseException) -> bool:
    """Say whether a request that failed with this error is worth sending again."""
    import httpx

    is_refusal = isinstance(error, httpx.HTTPStatusError) and error.response.status_code in RETRYABLE_STATUSES
    return is_refusal or isinstance(error, httpx.TimeoutException | httpx.NetworkError | httpx.RemoteProtocolError)


def _pause(state: RetryCallState) -> float:
    response = getattr(state.outcome and state.outcome.exception(), "response", None)
    asked = response.headers.get("retry-after", "") if response else ""
    return min(int(asked), LONGEST_PAUSE_SECONDS) if asked.isdecimal() else PAUSE_SECONDS * state.attempt_number


@cache
def _client() -> "httpx.Client":
    import httpx

    return httpx.Client()
