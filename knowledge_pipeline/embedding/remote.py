"""Dense vectors from an OpenAI-compatible endpoint."""

import os
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import numpy as np

from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding.vectors import Vectors, no_vectors, unit_rows
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import EmbeddingProfile

if TYPE_CHECKING:
    import openai

DEFAULT_CONTEXT = 8_192  # what most hosted models take
SPECIAL_TOKENS = 2
BYTES_PER_TOKEN = 2  # cautious, since the tokenizer is unknown: English runs at about 4, Chinese at 2 to 4
TEXTS_PER_REQUEST = 32  # the least that self-hosted servers commonly allow
QUICK_RETRIES = 2  # the client's own, which honour Retry-After
PASSING_STATUSES = (408, 409, 425, 429)
REMEDIES = {
    400: "check the profile's model, dimensions and max_tokens",
    401: "check the key in the variable that the profile's api_key_env names",
    403: "check that the key may use this model",
    404: "check the profile's model, and its base_url, which usually ends in /v1",
    413: "lower the profile's max_tokens",
    429: "wait, or raise the rate limit",
}


class RemoteEncoder:
    supports_late = False  # an endpoint returns no token vectors

    def __init__(self, profile: EmbeddingProfile, timeout: float) -> None:
        self.tokens_encoded = 0
        self._profile = profile
        self._timeout = timeout
        self._dimensions = profile.dimensions
        self._lock = threading.Lock()

    @property
    def max_tokens(self) -> int:
        taken = SPECIAL_TOKENS + self.count_tokens([self._profile.document_prompt or ""])[0]
        return max(1, (self._profile.max_tokens or DEFAULT_CONTEXT) - taken)

    def warm_up(self) -> None:
        """The model is the endpoint's."""

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [-(-len(text.encode()) // BYTES_PER_TOKEN) for text in texts]

    def encode(self, passages: Sequence[Passage]) -> Vectors:
        if any(passage.window for passage in passages):
            raise self._failure("cannot pool by span; use another strategy")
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
                raise self._failure(f"gave {len(vectors)} vectors for {len(batch)} texts", retryable=True)
            with self._lock:
                self._dimensions = self._dimensions or vectors.shape[1]
                self.tokens_encoded += sum(self.count_tokens(batch))
            if vectors.shape[1] != self._dimensions:
                raise self._failure(
                    f"gave {vectors.shape[1]} dimensions, not {self._dimensions}; "
                    "if its model has changed, set a new embedding profile"
                )
            yield vectors

    def _request(self, texts: list[str]) -> Vectors:
        """A server's own words are left out of every error, since they may repeat the text that it was sent."""
        import openai

        try:
            reply = self._client.embeddings.create(
                model=self._profile.model,
                input=texts,
                dimensions=self._profile.dimensions or openai.omit,
                encoding_format="float",
                extra_headers=self._headers(),
            )
            rows = sorted(reply.data, key=lambda row: row.index or 0)
            return np.array([row.embedding for row in rows], dtype=np.float32).reshape(len(rows), -1)
        except openai.APITimeoutError:
            remedy = "check it, or raise KP_EMBEDDING_TIMEOUT_SECONDS"
            raise self._failure(f"did not answer in {self._timeout:g} s; {remedy}", retryable=True) from None
        except openai.APIConnectionError:
            raise self._failure("cannot be reached; check that it is running", retryable=True) from None
        except openai.APIStatusError as error:
            status = error.status_code
            raise self._failure(
                f"answered HTTP {status}; {REMEDIES.get(status, 'see its log')}",
                retryable=status in PASSING_STATUSES or status >= 500,
            ) from None
        except (openai.OpenAIError, AttributeError, TypeError, ValueError):
            raise self._failure("did not answer with vectors; check the profile's base_url", retryable=True) from None

    def _headers(self) -> dict[str, "str | openai.Omit"]:
        """Our key alone: the client would add an account and headers from `OPENAI_*`, meant for another service."""
        import openai

        ambient = (line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").splitlines())
        withheld = [*filter(None, ambient), "OpenAI-Organization", "OpenAI-Project", "Authorization"]
        headers: dict[str, str | openai.Omit] = dict.fromkeys(withheld, openai.omit)
        if variable := self._profile.api_key_env:
            if not (key := os.getenv(variable, "").strip()):
                raise self._failure(f"needs a key, but {variable} is not set", ErrorCode.MODEL_UNAVAILABLE)
            headers["Authorization"] = f"Bearer {key}"
        return headers

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import openai

        if not str(self._profile.base_url).lower().startswith(("http://", "https://")):
            raise self._failure("needs http:// or https:// in front; correct the profile", ErrorCode.MODEL_UNAVAILABLE)
        return openai.OpenAI(
            base_url=self._profile.base_url, api_key="unused", timeout=self._timeout, max_retries=QUICK_RETRIES
        )

    def _failure(
        self, cause: str, code: ErrorCode = ErrorCode.EMBEDDING_FAILED, retryable: bool = False
    ) -> IngestError:
        address = urlsplit(self._profile.base_url or "").netloc.rpartition("@")[2] or self._profile.base_url
        return IngestError(code, f"the embedding endpoint {address} {cause}", retryable)
