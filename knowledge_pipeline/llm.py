"""Asks a language model at an OpenAI-compatible endpoint. Each caller keeps its own prompts."""

from typing import Any, Self

from knowledge_pipeline.endpoint import Endpoint, Service
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import Settings

REMEDIES = {
    401: "check KP_LLM_API_KEY",
    403: "check that KP_LLM_API_KEY may use this model",
    404: "check KP_LLM_MODEL, and KP_LLM_BASE_URL, which usually ends in /v1",
    429: "lower KP_LLM_CONCURRENCY, or try later",
}
SERVICE = Service(
    "LLM endpoint", ErrorCode.LLM_FAILED, "a chat completion", "KP_LLM_BASE_URL", "KP_LLM_TIMEOUT_SECONDS", REMEDIES
)
STOPS = {
    "length": "was cut off at its limit; if the model thinks first, raise KP_LLM_REASONING_TOKENS",
    "content_filter": "was withheld by the endpoint's content filter",
}


class NoAnswerError(IngestError):
    """The endpoint works, but its reply to this prompt is empty, cut off or withheld."""

    def __init__(self, cause: str) -> None:
        super().__init__(ErrorCode.LLM_FAILED, f"the LLM's reply {cause}")


class Llm:
    """Safe to share between threads. The process has at most `concurrency` requests in flight."""

    def __init__(
        self,
        base_url: str,
        model: str,
        api_key: str = "",
        timeout: float = 60,
        concurrency: int = 4,
        reasoning_tokens: int = 0,
    ) -> None:
        self.model = model
        self.concurrency = concurrency
        self._endpoint = Endpoint(SERVICE, base_url, concurrency)
        self.abandoned = self._endpoint.abandoned  # set it when nobody waits for the answers any more
        self._api_key = api_key.strip()
        self._timeout = timeout
        self._reasoning_tokens = reasoning_tokens

    @classmethod
    def from_settings(cls, settings: Settings, model: str | None = None) -> Self | None:
        """Return None unless both an endpoint and a model are named. `model` replaces the configured one."""
        model = model or settings.llm_model
        if not (settings.llm_base_url and model):
            return None
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else ""
        limits = settings.llm_timeout_seconds, settings.llm_concurrency, settings.llm_reasoning_tokens
        return cls(settings.llm_base_url, model, key, *limits)

    def ask(
        self, system: str, user: str, *, temperature: float = 0.0, max_tokens: int = 1_024, timeout: float | None = None
    ) -> str:
        """Return the whole reply, without the model's reasoning. `timeout` is for each attempt."""
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        limit = max_tokens + self._reasoning_tokens
        body = {"model": self.model, "messages": messages, "temperature": temperature, "max_tokens": limit}
        return self._endpoint.post("chat/completions", body, self._api_key, timeout or self._timeout, _answer)


def _answer(reply: Any) -> str:
    choice = reply["choices"][0]
    # Some chat templates write the opening tag themselves, so the reply has only the closing one.
    answer: str = (choice["message"].get("content") or "").rpartition("</think>")[2].strip()
    if cause := STOPS.get("length" if answer.startswith("<think>") else choice.get("finish_reason")):
        raise NoAnswerError(cause)
    if not answer:
        raise NoAnswerError("is empty; choose another model, or raise KP_LLM_REASONING_TOKENS")
    return answer
