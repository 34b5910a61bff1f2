"""Posts JSON to an OpenAI-compatible server, for an LLM or an embedding model, and explains its faults.

OpenAI's own client is not used, because it adds headers from `OPENAI_*` variables that are meant for another service.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from tenacity import RetryCallState, retry, retry_if_exception, stop_after_attempt

from knowledge_pipeline.errors import ErrorCode, IngestError

if TYPE_CHECKING:
    import httpx

ATTEMPTS = 3
PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 60  # that a server may ask for with Retry-After
SAMPLING_OPTIONS = frozenset({"temperature", "max_tokens"})
PASSING_STATUSES = frozenset({408, 409, 425, 429, *range(500, 600)})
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


@dataclass(frozen=True, slots=True)
class Endpoint:
    service: Service
    base_url: str

    def post(
        self, path: str, body: Mapping[str, object], key: str, timeout: float, read: Callable[[Any], Answer]
    ) -> Answer:
        """Return what `read` takes from the reply. No error repeats the server's words, which may quote the text."""
        import httpx

        service, headers = self.service, {"Authorization": f"Bearer {key}"} if key else {}
        if not self.base_url.lower().startswith(("http://", "https://")):
            raise self.failure(f"has no usable address; {service.url_setting} must begin with http:// or https://")
        try:
            base = httpx.URL(self.base_url)
            url = base.copy_with(path=f"{base.path.rstrip('/')}/{path}")
            return read(_send(url, body, headers, timeout))
        except httpx.TimeoutException:
            cause = f"did not answer in {timeout:g} s; check it, or raise {service.timeout_setting}"
            raise self.failure(cause, retryable=True) from None
        except httpx.RequestError:
            raise self.failure("cannot be reached; check that it is running", retryable=True) from None
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            cause = f"answered HTTP {status}; {service.remedies.get(status, 'see its log')}"
            raise self.failure(cause, retryable=may_pass(error)) from None
        except (httpx.InvalidURL, AttributeError, LookupError, TypeError, ValueError):
            cause = f"did not answer with {service.answer}; check {service.url_setting}"
            raise self.failure(cause, retryable=True) from None

    def failure(self, cause: str, *, retryable: bool = False, code: ErrorCode | None = None) -> IngestError:
        address = (urlsplit(self.base_url).netloc or self.base_url).rpartition("@")[2]
        return IngestError(code or self.service.code, f"the {self.service.name} {address} {cause}", retryable)


def may_pass(error: BaseException) -> bool:
    """Say whether a request that failed with this error is worth sending again."""
    import httpx

    is_refusal = isinstance(error, httpx.HTTPStatusError) and error.response.status_code in PASSING_STATUSES
    return is_refusal or isinstance(error, httpx.TimeoutException | httpx.NetworkError | httpx.RemoteProtocolError)


def _pause(state: RetryCallState) -> float:
    response = getattr(state.outcome and state.outcome.exception(), "response", None)
    asked = response.headers.get("retry-after", "") if response else ""
    return min(int(asked), LONGEST_PAUSE_SECONDS) if asked.isdecimal() else PAUSE_SECONDS * state.attempt_number


@retry(retry=retry_if_exception(may_pass), stop=stop_after_attempt(ATTEMPTS), wait=_pause, reraise=True)
def _send(url: "httpx.URL", body: Mapping[str, object], headers: Mapping[str, str], timeout: float) -> Any:
    reply = _client().post(url, json=body, headers=headers, timeout=timeout)
    if reply.status_code == 400 and any(f'"{name}"' in reply.text for name in SAMPLING_OPTIONS & body.keys()):
        # Reasoning models refuse both options.
        return _send(url, {name: body[name] for name in body.keys() - SAMPLING_OPTIONS}, headers, timeout)
    return reply.raise_for_status().json()


@cache
def _client() -> "httpx.Client":
    import httpx

    return httpx.Client(follow_redirects=True)
