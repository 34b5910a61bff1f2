"""Dense vectors from a sentence-transformers model on this machine."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from knowledge_pipeline.background import in_background, usable_cores
from knowledge_pipeline.document import Passage, Window
from knowledge_pipeline.embedding.hardware import Hardware, running
from knowledge_pipeline.embedding.layout import Layout, read_layout
from knowledge_pipeline.embedding.models import loading, model_folder
from knowledge_pipeline.embedding.network import Input, Network, Output, load_network
from knowledge_pipeline.embedding.tokens import load_tokenizer, text_inputs
from knowledge_pipeline.embedding.vectors import Vectors, no_vectors, unit_rows
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import MB, EmbeddingProfile

if TYPE_CHECKING:
    from tokenizers import Tokenizer

DEFAULT_CONTEXT = 2_048  # attention's cost grows with the square of this, and one vector says little about more
PASSAGES_PER_CORE = 32  # in one call: few enough for progress to move, and for a kill to lose little
SMALL_MODEL_BYTES = 500 * MB  # the processor encodes a query with such a model long before torch has started a GPU
LATE_POOLINGS = ("mean", "cls")


class LocalEncoder:
    """Reads the model's configuration, then its tokenizer, then its weights, each only once it is needed."""

    def __init__(self, profile: EmbeddingProfile, hardware: Hardware) -> None:
        self.tokens_encoded = 0
        self.batch_size = PASSAGES_PER_CORE * usable_cores()
        self._profile = profile
        self._hardware = hardware
        self._networks: dict[tuple[Output, str], Future[Network]] = {}  # by output and device
        self._lock = threading.RLock()  # for loading and counting; texts are encoded outside it

    @property
    def max_tokens(self) -> int:
        with self._lock:
            return self._room

    @property
    def supports_late(self) -> bool:
        with self._lock:
            return self._layout.pooling in LATE_POOLINGS

    def warm_up(self, late: bool = False) -> None:
        with suppress(IngestError):
            self._load("token_embeddings" if late and self.supports_late else "sentence_embedding", self._hardware)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        with self._lock:
            tokenizer = self._tokenizer
        return [len(tokens) for tokens in tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)]

    def encode(self, passages: Sequence[Passage]) -> Vectors:
        if not passages:
            return no_vectors()
        prompt, hardware = self._document_prompt, self._hardware
        plain = iter(self._pool_texts([p.text for p in passages if not p.window], prompt, hardware))
        late = iter(self._pool_spans([p.window for p in passages if p.window], prompt, hardware))
        return self._finished([next(late if passage.window else plain) for passage in passages])

    def encode_queries(self, texts: Sequence[str], late: bool = False) -> Vectors:
        if not texts:
            return no_vectors()
        prompt, hardware = self._query_prompt, self._query_hardware
        if late:  # pooled as the passages were: a first-token vector matches a mean of tokens poorly
            return self._finished(self._pool_spans([Window(text, 0, len(text)) for text in texts], prompt, hardware))
        return self._finished(self._pool_texts(texts, prompt, hardware))

    def _pool_texts(self, texts: Sequence[str], prompt: str, hardware: Hardware) -> list[Vectors]:
        return self._run(texts, prompt, "sentence_embedding", hardware)[1] if texts else []

    def _pool_spans(self, windows: Sequence[Window], prompt: str, hardware: Hardware) -> list[Vectors]:
        if not windows:
            return []
        if not self.supports_late:
            raise IngestError(
                ErrorCode.EMBEDDING_FAILED, f"the model {self._profile.model} cannot pool by span; use another strategy"
            )
        spans: dict[str, set[Window]] = {}
        for window in windows:
            spans.setdefault(window.text, set()).add(window)
        rows: dict[Window, Vectors] = {}
        inputs, states = self._run(list(spans), prompt, "token_embeddings", hardware)
        for windows_of_text, each, vectors in zip(spans.values(), inputs, states, strict=True):
            starts, ends = np.array(each.tokens.offsets).T - len(prompt)
            for window in windows_of_text:
                inside = (starts < window.end) & (ends > window.start)
                # A span has no token if the tokenizer drops all of it, as it does control characters.
                rows[window] = (vectors[inside] if inside.any() else vectors).mean(axis=0)
        return [rows[window] for window in windows]

    def _run(
        self, texts: Sequence[str], prompt: str, output: Output, hardware: Hardware
    ) -> tuple[list[Input], list[Vectors]]:
        tokenizer, network = self._load(output, hardware)
        inputs = text_inputs(tokenizer, texts, prompt, self._context)
        with running(self._profile.model):
            results = network.result().run(inputs, prompt)
        with self._lock:
            self.tokens_encoded += sum(len(each.tokens) for each in inputs)
        return inputs, results

    def _load(self, output: Output, hardware: Hardware) -> tuple["Tokenizer", Future[Network]]:
        """Read the tokenizer, while another thread loads the network. A load that failed is tried again."""
        with self._lock:
            key = (output, hardware.choose_device())
            network = self._networks.get(key)
            if network is None or (network.done() and network.exception()):
                load = partial(self._load_network, self._layout, output, hardware)
                network = self._networks[key] = in_background(load)
            return self._tokenizer, network

    def _load_network(self, layout: Layout, output: Output, hardware: Hardware) -> Network:
        with loading(self._profile.model):
            has_prompt = bool(self._query_prompt or self._document_prompt)
            return load_network(layout, output, hardware.place(), self._context, has_prompt)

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
            return load_tokenizer(self._layout)

    @cached_property
    def _query_hardware(self) -> Hardware:
        is_small = self._layout.weight_bytes <= SMALL_MODEL_BYTES
        return Hardware("cpu") if is_small and self._hardware == Hardware() else self._hardware
