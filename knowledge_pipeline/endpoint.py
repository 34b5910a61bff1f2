"""Requests to an OpenAI-compatible server, for an LLM or an embedding model, and what users are told of its faults."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from knowledge_pipeline.errors import ErrorCode, IngestError

if TYPE_CHECKING:
    import openai

RETRIES = 2  # the client's own, with backoff and Retry-After
PASSING_STATUSES = frozenset({408, 409, 425, 429, *range(500, 600)})
# The client adds headers from OPENAI_* variables. They are meant for another service, so only these are let out.
SENT_HEADERS = frozenset(
    {"host", "accept", "accept-encoding", "authorization", "content-type", "content-length", "user-agent"}
)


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

    @contextmanager
    def asking(self, key: str, timeout: float) -> Iterator["openai.OpenAI"]:
        """Read the reply within the block too. An error never repeats the server's words, which may quote the text."""
        import openai

        service = self.service
        if not self.base_url.lower().startswith(("http://", "https://")):
            raise self.failure(f"has no usable address; {service.url_setting} must begin with http:// or https://")
        try:
            yield _client(self.base_url, key).with_options(timeout=timeout)
        except openai.APITimeoutError:
            cause = f"did not answer in {timeout:g} s; check it, or raise {service.timeout_setting}"
            raise self.failure(cause, retryable=True) from None
        except openai.APIConnectionError:
            raise self.failure("cannot be reached; check that it is running", retryable=True) from None
        except openai.APIStatusError as error:
            cause = f"answered HTTP {error.status_code}; {service.remedies.get(error.status_code, 'see its log')}"
            raise self.failure(cause, retryable=error.status_code in PASSING_STATUSES) from None
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError):
            cause = f"did not answer with {service.answer}; check {service.url_setting}"
            raise self.failure(cause, retryable=True) from None

    def failure(self, cause: str, *, retryable: bool = False, code: ErrorCode | None = None) -> IngestError:
        address = (urlsplit(self.base_url).netloc or self.base_url).rpartition("@")[2]
        return IngestError(code or self.service.code, f"the {self.service.name} {address} {cause}", retryable)


@cache
def _client(base_url: str, key: str) -> "openai.OpenAI":
    import openai

    def withhold_ambient_headers(request: Any) -> None:
        for name in set(request.headers) - SENT_HEADERS:
            del request.headers[name]
        if not key and request.headers.get("authorization", "").startswith("Bearer"):
            del request.headers["authorization"]

    stand_in = key or "none"  # the client insists on one
    return openai.OpenAI(
        base_url=base_url,
        api_key=stand_in,
        default_headers={"Authorization": f"Bearer {stand_in}"},
        max_retries=RETRIES,
        http_client=openai.DefaultHttpxClient(event_hooks={"request": [withhold_ambient_headers]}),
    )
