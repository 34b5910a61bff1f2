"""Gets dense vectors from an OpenAI-compatible endpoint."""

import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding.vectors import Vectors, no_vectors, unit_rows
from knowledge_pipeline.endpoint import Endpoint, Service
from knowledge_pipeline.errors import ErrorCode
from knowledge_pipeline.settings import EmbeddingProfile

DEFAULT_CONTEXT = 8_192  # what most hosted models take
SPECIAL_TOKENS = 2
BYTES_PER_TOKEN = 2  # cautious, since the tokenizer is unknown: English runs at about 4, Chinese at 2 to 4
TEXTS_PER_REQUEST = 32  # the least that self-hosted servers commonly allow
REMEDIES = {
    400: "check the profile's model, dimensions and max_tokens",
    401: "check the key in the variable that the profile's api_key_env names",
    403: "check that the key may use this model",
    404: "check the profile's model, and its base_url, which usually ends in /v1",
    413: "lower the profile's max_tokens",
    429: "wait, or raise the rate limit",
}
SERVICE = Service(
    "embedding endpoint",
    ErrorCode.EMBEDDING_FAILED,
    "vectors",
    "the profile's base_url",
    "KP_EMBEDDING_TIMEOUT_SECONDS",
    REMEDIES,
)


class RemoteEncoder:
    supports_late = False  # an endpoint returns no token vectors

    def __init__(self, profile: EmbeddingProfile, timeout: float) -> None:
        self.tokens_encoded = 0
        self._profile = profile
        self._endpoint = Endpoint(SERVICE, profile.base_url or "")
        self._timeout = timeout
        self._dimensions = profile.dimensions
        self._lock = threading.Lock()

    @property
    def max_tokens(self) -> int:
        taken = SPECIAL_TOKENS + self.count_tokens([self._profile.document_prompt or ""])[0]
        return max(1, (self._profile.max_tokens or DEFAULT_CONTEXT) - taken)

    def warm_up(self) -> None:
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
        for start in range(0, len(texts), TEXTS_PER_REQUEST):
            batch = [prompt + text for text in texts[start : start + TEXTS_PER_REQUEST]]
            vectors = self._request(batch)
            if len(vectors) != len(batch):
                raise self._endpoint.failure(f"gave {len(vectors)} vectors for {len(batch)} texts", retryable=True)
            with self._lock:
                self._dimensions = self._dimensions or vectors.shape[1]
                self.tokens_encoded += sum(self.count_tokens(batch))
            if vectors.shape[1] != self._dimensions:
                raise self._endpoint.failure(
                    f"gave {vectors.shape[1]} dimensions, not {self._dimensions}; "
                    "if its model has changed, set a new embedding profile"
                )
            yield vectors

    def _request(self, texts: list[str]) -> Vectors:
        body: dict[str, object] = {"model": self._profile.model, "input": texts, "encoding_format": "float"}
        if self._profile.dimensions:
            body["dimensions"] = self._profile.dimensions
        return self._endpoint.post("embeddings", body, self._key(), self._timeout, _vectors)

    def _key(self) -> str:
        variable = self._profile.api_key_env
        key = os.getenv(variable, "").strip() if variable else ""
        if variable and not key:
            raise self._endpoint.failure(f"needs a key, but {variable} is not set", code=ErrorCode.MODEL_UNAVAILABLE)
        return key


def _vectors(reply: Any) -> Vectors:
    rows = sorted(reply["data"], key=lambda row: row.get("index") or 0)
    return np.array([row["embedding"] for row in rows], dtype=np.float32).reshape(len(rows), -1)
