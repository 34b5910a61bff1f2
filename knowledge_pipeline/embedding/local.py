"""Dense vectors from a sentence-transformers model on this machine."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from knowledge_pipeline.background import usable_cores
from knowledge_pipeline.document import Passage, Window
from knowledge_pipeline.embedding import modernbert
from knowledge_pipeline.embedding.hardware import Hardware, Placement, running
from knowledge_pipeline.embedding.layout import Layout, read_layout
from knowledge_pipeline.embedding.models import loading, model_folder, silence_transformers
from knowledge_pipeline.embedding.vectors import Vectors, no_vectors, unit_rows
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import EmbeddingProfile

if TYPE_CHECKING:
    from tokenizers import Encoding, Tokenizer

DEFAULT_CONTEXT = 2_048  # attention's cost grows with the square of this, and one vector says little about more
CORE_BATCH_TOKENS = 1_024  # fills the matrix kernels; more leave a core's cache, and are slower
GPU_BATCH_TOKENS = 16_384
BRIEF_TOKENS = 256  # so few are encoded sooner than torch is imported
SLOW_TOKENS = 2_048  # by then, doing without torch has cost as much time as its import would
LATE_POOLINGS = ("mean", "cls")


class Network(Protocol):
    """A loaded model. It is given each text with its prompt in front, and the tokens of that."""

    def text_vectors(self, texts: Sequence[str], prompt: str, tokens: Sequence[list[int]]) -> Vectors: ...

    def token_vectors(self, tokens: Sequence[list[int]]) -> list[Vectors]: ...


class LocalEncoder:
    """Reads the model's configuration, then its tokenizer, then its weights, each only once it is needed."""

    batch_size = 16  # small enough for progress to move, and for a kill to lose little

    def __init__(self, profile: EmbeddingProfile, hardware: Hardware) -> None:
        self.tokens_encoded = 0
        self._profile = profile
        self._hardware = hardware
        self._lock = threading.RLock()

    @property
    def max_tokens(self) -> int:
        with self._lock:
            return self._room

    @property
    def supports_late(self) -> bool:
        with self._lock:
            return self._layout.pooling in LATE_POOLINGS

    def warm_up(self) -> None:
        with self._lock, suppress(IngestError):
            _ = self._tokenizer, self._network

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        with self._lock:
            tokenizer = self._tokenizer
        return [len(tokens) for tokens in tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)]

    def encode(self, passages: Sequence[Passage]) -> Vectors:
        if not passages:
            return no_vectors()
        with self._lock:
            plain = iter(self._pool_texts([p.text for p in passages if not p.window], self._document_prompt))
            late = iter(self._pool_spans([p.window for p in passages if p.window], self._document_prompt))
        return self._finished([next(late if passage.window else plain) for passage in passages])

    def encode_queries(self, texts: Sequence[str], late: bool = False) -> Vectors:
        if not texts:
            return no_vectors()
        with self._lock:
            if late:  # pooled as the passages were: a first-token vector matches a mean of tokens poorly
                rows = self._pool_spans([Window(text, 0, len(text)) for text in texts], self._query_prompt)
            else:
                rows = self._pool_texts(texts, self._query_prompt)
        return self._finished(rows)

    def _pool_texts(self, texts: Sequence[str], prompt: str) -> list[Vectors]:
        if not texts:
            return []
        tokens = [encoding.ids for encoding in self._tokenize(texts, prompt)]
        rows: dict[int, Vectors] = {}
        for network, batch in self._batches(tokens):
            with running(self._profile.model):
                vectors = network.text_vectors([texts[i] for i in batch], prompt, [tokens[i] for i in batch])
            rows.update(zip(batch, vectors, strict=True))
        return [rows[i] for i in range(len(texts))]

    def _pool_spans(self, windows: Sequence[Window], prompt: str) -> list[Vectors]:
        if not windows:
            return []
        if not self.supports_late:
            raise IngestError(
                ErrorCode.EMBEDDING_FAILED, f"the model {self._profile.model} cannot pool by span; use another strategy"
            )
        spans: dict[str, set[Window]] = {}
        for window in windows:
            spans.setdefault(window.text, set()).add(window)
        texts = list(spans)
        encodings = self._tokenize(texts, prompt)
        tokens = [encoding.ids for encoding in encodings]
        rows: dict[Window, Vectors] = {}
        for network, batch in self._batches(tokens):
            with running(self._profile.model):
                states = network.token_vectors([tokens[i] for i in batch])
            for i, vectors in zip(batch, states, strict=True):
                starts, ends = np.array(encodings[i].offsets).T - len(prompt)
                for window in spans[texts[i]]:
                    inside = (starts < window.end) & (ends > window.start)
                    # A span of nothing but what the tokenizer drops, such as control characters, has no token.
                    rows[window] = (vectors[inside] if inside.any() else vectors).mean(axis=0)
        return [rows[window] for window in windows]

    def _tokenize(self, texts: Sequence[str], prompt: str) -> list["Encoding"]:
        tokenizer = self._tokenizer
        encodings = tokenizer.encode_batch([prompt + text for text in texts], add_special_tokens=False)
        for encoding in encodings:
            encoding.truncate(self._context - tokenizer.num_special_tokens_to_add(False))
        return [tokenizer.post_process(encoding) for encoding in encodings]

    def _batches(self, tokens: Sequence[list[int]]) -> Iterator[tuple[Network, list[int]]]:
        """Group the texts' positions by length, in batches that fit the device's budget of tokens."""
        is_brief = sum(map(len, tokens)) <= BRIEF_TOKENS and self.tokens_encoded < SLOW_TOKENS
        if is_brief and "_network" not in vars(self) and self._brief_network:
            network, budget = self._brief_network, CORE_BATCH_TOKENS
        elif self._placement.device == "cpu":
            network, budget = self._network, CORE_BATCH_TOKENS * usable_cores()
        else:
            network, budget = self._network, GPU_BATCH_TOKENS
        waiting = sorted(range(len(tokens)), key=lambda i: len(tokens[i]), reverse=True)
        while waiting:
            size = max(1, budget // max(1, len(tokens[waiting[0]])))
            batch, waiting = waiting[:size], waiting[size:]
            yield network, batch
            self.tokens_encoded += sum(len(tokens[i]) for i in batch)

    def _finished(self, rows: Sequence[Vectors]) -> Vectors:
        model, dimensions = self._profile.model, self._profile.dimensions
        if dimensions and dimensions > len(rows[0]):
            raise IngestError(
                ErrorCode.EMBEDDING_FAILED,
                f"the model {model} has {len(rows[0])} dimensions, not {dimensions}; correct the embedding profile",
            )
        return unit_rows(np.stack(rows)[:, :dimensions], model)

    @property
    def _query_prompt(self) -> str:
        return self._layout.query_prompt if self._profile.query_prompt is None else self._profile.query_prompt

    @property
    def _document_prompt(self) -> str:
        chosen = self._profile.document_prompt
        return self._layout.document_prompt if chosen is None else chosen

    @property
    def _context(self) -> int:
        return min(self._layout.context, self._profile.max_tokens or DEFAULT_CONTEXT)

    @cached_property
    def _room(self) -> int:
        room = self._context - len(self._tokenizer.encode(self._document_prompt))
        if room < 1:
            raise IngestError(
                ErrorCode.EMBEDDING_FAILED,
                f"{self._context} tokens leave no room after the prompt; correct the embedding profile",
            )
        return room

    @cached_property
    def _layout(self) -> Layout:
        with loading(self._profile.model):
            return read_layout(model_folder(self._profile.model))

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        with loading(self._profile.model):
            return _load_tokenizer(self._layout)

    @cached_property
    def _placement(self) -> Placement:
        return self._hardware.place()

    @property
    def _is_modernbert(self) -> bool:
        pools_all = self._layout.pools_prompt or not (self._query_prompt or self._document_prompt)
        return pools_all and modernbert.can_run(self._layout)

    @cached_property
    def _brief_network(self) -> Network | None:
        """Return a network that needs no torch. It runs in float32 on the processor, if the settings allow that."""
        from knowledge_pipeline.embedding.modernbert.brief import BriefModernBert, can_start_at_once

        is_allowed = self._hardware.device in (None, "cpu") and self._hardware.precision in (None, "float32")
        with loading(self._profile.model):
            can_run = is_allowed and self._is_modernbert and can_start_at_once(self._layout)
            return BriefModernBert(self._layout) if can_run else None

    @cached_property
    def _network(self) -> Network:
        layout, placement = self._layout, self._placement
        vars(self).pop("_brief_network", None)  # its copy of the weights is no longer needed
        with loading(self._profile.model):
            if placement.device == "cpu" and self._is_modernbert:
                from knowledge_pipeline.embedding.eight_bit import SAMPLE
                from knowledge_pipeline.embedding.modernbert.packed import PackedModernBert

                sample = [encoding.ids for encoding in self._tokenize(SAMPLE, self._document_prompt)]
                return PackedModernBert(layout, placement, self._context, sample)
            from knowledge_pipeline.embedding.padded import PaddedNetwork

            return PaddedNetwork(layout, placement, self._context)


def _load_tokenizer(layout: Layout) -> "Tokenizer":
    from tokenizers import Tokenizer, normalizers

    if (path := layout.transformer / "tokenizer.json").is_file():
        tokenizer = Tokenizer.from_file(str(path))
    else:
        from transformers import AutoTokenizer

        silence_transformers()
        tokenizer = AutoTokenizer.from_pretrained(layout.transformer).backend_tokenizer
    tokenizer.no_truncation()
    tokenizer.no_padding()
    if layout.lower_case:
        steps = [normalizers.Lowercase(), tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    return tokenizer
