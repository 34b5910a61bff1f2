"""Asking a language model at an OpenAI-compatible endpoint. Prompts belong with those who ask."""

import re
import threading
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import Settings

if TYPE_CHECKING:
    import openai

RETRIES = 2  # the client's own, with backoff and Retry-After
PASSING_STATUSES = frozenset({408, 409, 425, 429, *range(500, 600)})
REMEDIES = {
    401: "check KP_LLM_API_KEY",
    403: "check that KP_LLM_API_KEY may use this model",
    404: "check KP_LLM_MODEL, and KP_LLM_BASE_URL, which usually ends in /v1",
    429: "lower KP_LLM_CONCURRENCY, or try later",
}
# The client adds headers from OPENAI_* variables. They are meant for another service, so only these are let out.
SENT_HEADERS = frozenset(
    {"host", "accept", "accept-encoding", "authorization", "content-type", "content-length", "user-agent"}
)
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)


class Llm:
    """Safe to share between threads. At most `concurrency` requests are in flight."""

    def __init__(self, base_url: str, model: str, api_key: str = "", timeout: float = 60, concurrency: int = 4) -> None:
        self.model = model
        self.concurrency = concurrency
        self._base_url = base_url
        self._api_key = api_key.strip() or "none"
        self._timeout = timeout
        self._slots = threading.BoundedSemaphore(concurrency)
        self._connecting = threading.Lock()
        self._client: openai.OpenAI | None = None

    @classmethod
    def from_settings(cls, settings: Settings, model: str | None = None) -> Self | None:
        """None unless both an endpoint and a model are named. `model` replaces the configured one."""
        model = model or settings.llm_model
        if not (settings.llm_base_url and model):
            return None
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else ""
        return cls(settings.llm_base_url, model, key, settings.llm_timeout_seconds, settings.llm_concurrency)

    def ask(
        self, system: str, user: str, *, temperature: float = 0.0, max_tokens: int = 1_024, timeout: float | None = None
    ) -> str:
        """The reply, which may be empty. `timeout` is for each attempt.

        An error never repeats the server's words, since they may quote the prompt.
        """
        import openai

        timeout = timeout or self._timeout
        request = {
            "model": self.model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
            "timeout": timeout,
        }
        try:
            with self._slots:
                reply = self._complete(request, {"temperature": temperature, "max_tokens": max_tokens})
            return _THINKING.sub("", reply.choices[0].message.content or "").strip()
        except openai.APITimeoutError:
            raise _failure(
                f"did not answer in {timeout:g} s; check it, or raise KP_LLM_TIMEOUT_SECONDS", True
            ) from None
        except openai.APIConnectionError:
            raise _failure("cannot be reached; check that it is running at KP_LLM_BASE_URL", True) from None
        except openai.APIStatusError as error:
            status = error.status_code
            cause = f"answered HTTP {status}; {REMEDIES.get(status, 'see its log')}"
            raise _failure(cause, status in PASSING_STATUSES) from None
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError):
            raise _failure("did not answer with a chat completion; check KP_LLM_BASE_URL", True) from None

    def _complete(self, request: dict[str, Any], sampling: dict[str, Any]) -> Any:
        import openai

        create = self._connected().chat.completions.create
        try:
            return create(**request, **sampling)
        except openai.BadRequestError as error:
            if error.param not in sampling:
                raise
            return create(**request)  # reasoning models refuse both options

    def _connected(self) -> "openai.OpenAI":
        import openai

        if urlsplit(self._base_url).scheme not in ("http", "https"):
            raise _failure("has no usable address; KP_LLM_BASE_URL must begin with http:// or https://", False)
        with self._connecting:
            self._client = self._client or openai.OpenAI(
                base_url=self._base_url,
                api_key=self._api_key,
                default_headers={"Authorization": f"Bearer {self._api_key}"},
                max_retries=RETRIES,
                http_client=openai.DefaultHttpxClient(event_hooks={"request": [_withhold_ambient_headers]}),
            )
            return self._client


def _withhold_ambient_headers(request: Any) -> None:
    for name in set(request.headers) - SENT_HEADERS:
        del request.headers[name]


def _failure(cause: str, retryable: bool) -> IngestError:
    return IngestError(ErrorCode.LLM_FAILED, f"the LLM endpoint {cause}", retryable)
