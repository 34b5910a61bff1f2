"""Asks a language model at an OpenAI-compatible endpoint. Each caller keeps its own prompts."""

import re
import threading
from typing import Any, Self

from knowledge_pipeline.endpoint import Endpoint, Service
from knowledge_pipeline.errors import ErrorCode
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
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)


class Llm:
    """Safe to share between threads. At most `concurrency` requests are in flight."""

    def __init__(self, base_url: str, model: str, api_key: str = "", timeout: float = 60, concurrency: int = 4) -> None:
        self.model = model
        self.concurrency = concurrency
        self._endpoint = Endpoint(SERVICE, base_url)
        self._api_key = api_key.strip()
        self._timeout = timeout
        self._slots = threading.BoundedSemaphore(concurrency)

    @classmethod
    def from_settings(cls, settings: Settings, model: str | None = None) -> Self | None:
        """Return None unless both an endpoint and a model are named. `model` replaces the configured one."""
        model = model or settings.llm_model
        if not (settings.llm_base_url and model):
            return None
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else ""
        return cls(settings.llm_base_url, model, key, settings.llm_timeout_seconds, settings.llm_concurrency)

    def ask(
        self, system: str, user: str, *, temperature: float = 0.0, max_tokens: int = 1_024, timeout: float | None = None
    ) -> str:
        """Return the reply, which may be empty. `timeout` is for each attempt."""
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        body = {"model": self.model, "messages": messages, "temperature": temperature, "max_tokens": max_tokens}
        with self._slots:
            return self._endpoint.post("chat/completions", body, self._api_key, timeout or self._timeout, _answer)


def _answer(reply: Any) -> str:
    return _THINKING.sub("", reply["choices"][0]["message"].get("content") or "").strip()
