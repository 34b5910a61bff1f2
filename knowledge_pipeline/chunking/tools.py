"""The tools that a chunk strategy may use: a tokenizer, sentence vectors, an LLM and a cache. Each is optional."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np

    from knowledge_pipeline.llm import Llm


class Encoder(Protocol):
    """The part of the dense model that chunking needs."""

    @property
    def max_tokens(self) -> int:
        """Room for text, after special tokens and the prompt."""

    @property
    def supports_late(self) -> bool: ...

    def count_tokens(self, texts: Sequence[str]) -> list[int]: ...


class Contexts(Protocol):
    """A cache of an LLM's sentences, by a digest of the request. It is called from the chunking thread only."""

    def get(self, key: str, /) -> str | None: ...

    def set(self, key: str, sentence: str, /) -> None: ...


@dataclass(frozen=True, slots=True)
class ChunkTools:
    """`embed` returns a unit vector for each text. Without an `encoder` there is no token limit."""

    encoder: Encoder | None = None
    embed: Callable[[Sequence[str]], np.ndarray] | None = None
    llm: Llm | None = None
    contexts: Contexts | None = None


class UnsuitableError(Exception):
    """A strategy cannot run on this document or with these tools. The message says why, for a note."""
