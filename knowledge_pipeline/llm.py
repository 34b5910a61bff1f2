"""Asks a language model at an OpenAI-compatible endpoint. Each caller keeps its own prompts."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

from knowledge_pipeline.endpoint import Endpoint, HttpError, Service
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import Settings

REMEDIES = {
    400: """if the model needs a field of its own, set KP_LLM_EXTRA_BODY, as to {"enable_thinking": false} for Qwen3""",
    401: "check KP_LLM_API_KEY",
    403: "check that KP_LLM_API_KEY may use this model",
    404: "check KP_LLM_MODEL, and KP_LLM_BASE_URL, which usually ends in /v1",
    429: "lower KP_LLM_CONCURRENCY, or try later",
}
SERVICE = Service(
    "LLM endpoint", ErrorCode.LLM_FAILED, "a chat completion", "KP_LLM_BASE_URL", "KP_LLM_TIMEOUT_SECONDS", REMEDIES
)
FILTERED = ("content_filter", "data_inspection_failed")  # the codes of Azure and of DashScope
UNSUPPORTED = ("unsupported_parameter", "unsupported_value", None)
REASONING_TOKENS = 8_192  # the default allowance for a model whose limit also counts its reasoning

# This remembers the parameters that each endpoint and model has refused, so that a process sends them only once.
_refused: defaultdict[tuple[str, str], set[str]] = defaultdict(set)


class NoAnswerError(IngestError):
    """The endpoint works, but its reply to this prompt is empty, cut off or withheld."""

    def __init__(self, cause: str) -> None:
        super().__init__(ErrorCode.LLM_FAILED, f"the LLM's reply {cause}")


class FilteredError(NoAnswerError):
    """The endpoint's content filter refused this prompt, or its reply."""

    def __init__(self) -> None:
        super().__init__("was withheld by the endpoint's content filter")


class Llm:
    """A client that is safe to share between threads. The process has at most `concurrency` requests in flight."""

    def __init__(
        self,
        base_url: str,
        model: str,
        api_key: str = "",
        timeout: float = 60,
        concurrency: int = 4,
        reasoning_tokens: int = 0,
        extra_body: Mapping[str, object] | None = None,
    ) -> None:
        self.model = model
        self.concurrency = concurrency
        self._endpoint = Endpoint(SERVICE, base_url, concurrency)
        self.abandoned = self._endpoint.abandoned  # set it when nobody waits for the answers any more
        self._api_key = api_key.strip()
        self._timeout = timeout
        self._reasoning_tokens = reasoning_tokens
        self._extra_body = extra_body or {}
        self._refused = _refused[base_url, model]

    @classmethod
    def from_settings(cls, settings: Settings, model: str | None = None) -> Self | None:
        """Return None unless both an endpoint and a model are named. `model` replaces the configured one."""
        model = model or settings.llm_model
        if not (settings.llm_base_url and model):
            return None
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else ""
        limits = settings.llm_timeout_seconds, settings.llm_concurrency, settings.llm_reasoning_tokens
        return cls(settings.llm_base_url, model, key, *limits, json.loads(settings.llm_extra_body or "{}"))

    def ask(
        self, system: str, user: str, *, temperature: float = 0.0, max_tokens: int = 1_024, timeout: float | None = None
    ) -> str:
        """Return the whole reply, without the model's reasoning. `timeout` is for each attempt."""
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        while True:
            options = self._options(temperature, max_tokens)
            fields = {"model": self.model, "messages": messages, **options, **self._extra_body}
            body = {name: value for name, value in fields.items() if value is not None}
            try:
                return self._endpoint.post("chat/completions", body, self._api_key, timeout or self._timeout, _answer)
            except HttpError as refusal:
                if refusal.reason in FILTERED:
                    raise FilteredError from None
                may_change = options.keys() & {"temperature", "max_tokens"}
                if refusal.status != 400 or refusal.reason not in UNSUPPORTED or refusal.parameter not in may_change:
                    raise
                self._refused.add(str(refusal.parameter))

    def _options(self, temperature: float, max_tokens: int) -> dict[str, float]:
        """Return the request's options.

        OpenAI's reasoning models take no temperature, and name the limit differently.
        """
        options = {} if "temperature" in self._refused else {"temperature": temperature}
        if "max_tokens" in self._refused:
            return options | {"max_completion_tokens": max_tokens + (self._reasoning_tokens or REASONING_TOKENS)}
        return options | {"max_tokens": max_tokens + self._reasoning_tokens}


def _answer(reply: Any) -> str:
    choice = reply["choices"][0]
    # Some chat templates write the opening tag themselves, so the reply has only the closing one.
    answer: str = (choice["message"].get("content") or "").rpartition("</think>")[2].strip()
    if choice.get("finish_reason") == "content_filter":
        raise FilteredError
    if choice.get("finish_reason") == "length" or answer.startswith("<think>"):
        raise NoAnswerError("was cut off at its limit; if the model thinks first, raise KP_LLM_REASONING_TOKENS")
    if not answer:
        raise NoAnswerError("is empty; choose another model, or raise KP_LLM_REASONING_TOKENS")
    return answer
