"""Gets dense vectors from an OpenAI-compatible endpoint."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding.vectors import Vectors, no_vectors, unit_rows
from knowledge_pipeline.endpoint import Endpoint, HttpError, Service
from knowledge_pipeline.errors import ErrorCode
from knowledge_pipeline.settings import EmbeddingProfile, Settings

DEFAULT_CONTEXT = 8_192  # what most hosted models take
SPECIAL_TOKENS = 2
BYTES_PER_TOKEN = 2  # cautious, since the tokenizer is unknown: English runs at about 4, Chinese at 2 to 4
SHORTEST_HALVED = 64  # characters; every model takes so many, so a refusal of fewer has another cause
PEEK_SECONDS, MOST_PEEKS = 5, 3
REMEDIES = {
    400: "check the profile's model, dimensions and max_tokens, or lower KP_EMBEDDING_BATCH_SIZE",
    401: "check the key in the variable that the profile's api_key_env names",
    403: "check that the key may use this model",
    404: "check the profile's model, and its base_url, which usually ends in /v1",
    413: "lower KP_EMBEDDING_BATCH_SIZE, or the profile's max_tokens",
    429: "set KP_EMBEDDING_REQUESTS_PER_MINUTE, or raise the rate limit",
}
SERVICE = Service(
    "embedding endpoint",
    ErrorCode.EMBEDDING_FAILED,
    "vectors",
    "the profile's base_url",
    "KP_EMBEDDING_TIMEOUT_SECONDS",
    REMEDIES,
)


class Traffic(NamedTuple):
    """How an endpoint is asked. None of it changes a vector."""

    timeout: float
    batch_size: int
    concurrency: int
    per_minute: float | None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            settings.embedding_timeout_seconds,
            settings.embedding_batch_size,
            settings.embedding_concurrency,
            settings.embedding_requests_per_minute,
        )


class RemoteEncoder:
    supports_late = False  # an endpoint returns no token vectors

    def __init__(self, profile: EmbeddingProfile, traffic: Traffic) -> None:
        self.tokens_encoded = 0
        self.batch_size = traffic.batch_size * traffic.concurrency
        self._profile = profile
        self._endpoint = Endpoint(SERVICE, profile.base_url or "", traffic.concurrency, traffic.per_minute)
        self._traffic = traffic
        self._dimensions = profile.dimensions
        self._lock = threading.Lock()
        self._version: Mapping[str, Any] | None = None
        self._answered = 0  # requests for vectors

    @property
    def max_tokens(self) -> int:
        taken = SPECIAL_TOKENS + self.count_tokens([self._profile.document_prompt or ""])[0]
        return max(1, (self._profile.max_tokens or DEFAULT_CONTEXT) - taken)

    def warm_up(self, late: bool = False) -> None:
        """Do nothing, since the endpoint holds the model."""

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [-(-len(text.encode()) // BYTES_PER_TOKEN) for text in texts]

    def encode(self, passages: Sequence[Passage]) -> Vectors:
        if any(passage.window for passage in passages):
            raise self._endpoint.failure("cannot pool by span; use another strategy")
        return self._encode([passage.text for passage in passages], self._profile.document_prompt)

    def encode_queries(self, texts: Sequence[str], late: bool = False) -> Vectors:
        return self._encode(texts, self._profile.query_prompt)

    def _encode(self, texts: Sequence[str], prompt: str | None) -> Vectors:
        if not texts:
            return no_vectors()
        return unit_rows(np.concatenate(list(self._replies(texts, prompt or ""))), self._profile.model)

    def _replies(self, texts: Sequence[str], prompt: str) -> Iterator[Vectors]:
        size = self._traffic.batch_size
        batches = [texts[start : start + size] for start in range(0, len(texts), size)]
        for batch, vectors in zip(batches, self._request_all(batches, prompt), strict=True):
            if len(vectors) != len(batch):
                raise self._endpoint.failure(f"gave {len(vectors)} vectors for {len(batch)} texts", retryable=True)
            with self._lock:
                self._answered += 1
                self._dimensions = self._dimensions or vectors.shape[1]
                self.tokens_encoded += sum(self.count_tokens([prompt + text for text in batch]))
            if vectors.shape[1] != self._dimensions:
                raise self._endpoint.failure(
                    f"gave {vectors.shape[1]} dimensions, not {self._dimensions}; "
                    "if its model has changed, set a new embedding profile"
                )
            yield vectors

    def _request_all(self, batches: Sequence[Sequence[str]], prompt: str) -> Iterator[Vectors]:
        request = partial(self._request_whole if self._is_ollama() else self._request, prompt=prompt)
        if len(batches) == 1 or self._traffic.concurrency == 1:  # in this thread, where an interrupt ends the wait
            yield from map(request, batches)
        else:
            with ThreadPoolExecutor(self._traffic.concurrency) as pool:
                yield from pool.map(request, batches)

    def _request(self, texts: Sequence[str], prompt: str) -> Vectors:
        body = self._body(texts, prompt)
        return self._endpoint.post("embeddings", body, self._key(), self._traffic.timeout, _vectors)

    def _request_whole(self, texts: Sequence[str], prompt: str) -> Vectors:
        """Ask Ollama's own route, which can refuse a text that is too long where OpenAI's route would cut it.

        The vector of such a text is the mean of its halves' vectors.
        """
        body = self._body(texts, prompt) | {"truncate": False}
        try:
            return self._endpoint.post("../api/embed", body, self._key(), self._traffic.timeout, _ollama_vectors)
        except HttpError as refusal:
            if refusal.status in (404, 405):  # a server that only resembles Ollama
                return self._request(texts, prompt)
            if refusal.status != 400 or (len(texts) == 1 and len(texts[0]) < SHORTEST_HALVED):
                raise
        if len(texts) > 1:
            return np.concatenate([self._request_whole([text], prompt) for text in texts])
        halves = np.concatenate([self._request_whole([half], prompt) for half in _halves(texts[0])])
        return unit_rows(halves.mean(axis=0, keepdims=True), self._profile.model)

    def _body(self, texts: Sequence[str], prompt: str) -> dict[str, object]:
        body: dict[str, object] = {"model": self._profile.model, "input": [prompt + text for text in texts]}
        return body | ({"dimensions": self._profile.dimensions} if self._profile.dimensions else {})

    def _is_ollama(self) -> bool:
        """Ollama serves `/api/version` beside `/v1`. A server that never answers there is soon not asked."""
        if (
            self._version is None
            and self._answered < MOST_PEEKS
            and self._endpoint.base_url.rstrip("/").endswith("/v1")
        ):
            self._version = self._endpoint.peek("../api/version", self._key(), min(self._traffic.timeout, PEEK_SECONDS))
        return "version" in (self._version or {})

    def _key(self) -> str:
        variable = self._profile.api_key_env
        key = os.getenv(variable, "").strip() if variable else ""
        if variable and not key:
            raise self._endpoint.failure(f"needs a key, but {variable} is not set", code=ErrorCode.MODEL_UNAVAILABLE)
        return key


def _vectors(reply: Any) -> Vectors:
    rows = sorted(reply["data"], key=lambda row: row.get("index") or 0)
    return np.array([row["embedding"] for row in rows], dtype=np.float32).reshape(len(rows), -1)


def _ollama_vectors(reply: Any) -> Vectors:
    return np.array(reply["embeddings"], dtype=np.float32).reshape(len(reply["embeddings"]), -1)


def _halves(text: str) -> tuple[str, str]:
    """Cut at a space or a line's end shortly before the middle, if there is one."""
    middle = len(text) // 2
    cut = max(text.rfind(gap, middle * 3 // 4, middle) for gap in " \n")
    return (text[:cut], text[cut + 1 :]) if cut > 0 else (text[:middle], text[middle:])
