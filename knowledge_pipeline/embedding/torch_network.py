"""Any text model, run by sentence-transformers: on a GPU, or if it has no graph. Imports torch."""

import threading
from collections.abc import Sequence
from typing import Any

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from knowledge_pipeline.background import usable_cores
from knowledge_pipeline.embedding.hardware import Placement
from knowledge_pipeline.embedding.layout import Layout
from knowledge_pipeline.embedding.models import silence_transformers
from knowledge_pipeline.embedding.network import Input, Output
from knowledge_pipeline.embedding.vectors import Vectors

CPU_BATCH_TOKENS = 2_048  # on a processor, larger batches only add padding
GPU_BATCH_TOKENS = 16_384


class TorchNetwork:
    def __init__(self, layout: Layout, output: Output, placement: Placement, context: int) -> None:
        silence_transformers()
        torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
        kind = CrossEncoder if output == "scores" else SentenceTransformer
        self.model: Any = kind(
            str(layout.folder), device=placement.device, local_files_only=True, model_kwargs={"dtype": placement.dtype}
        ).eval()
        if output == "scores" and not _is_trained_to_rank(self.model):
            raise ValueError("it is not a cross-encoder with one score")
        self.model.max_seq_length = context
        self._output = output
        self._batch_tokens = CPU_BATCH_TOKENS if placement.device == "cpu" else GPU_BATCH_TOKENS
        self._lock = threading.Lock()

    def run(self, inputs: Sequence[Input], prompt: str = "") -> list[Vectors]:
        waiting = sorted(range(len(inputs)), key=lambda i: -len(inputs[i].tokens))
        results: dict[int, Vectors] = {}
        while waiting:
            size = max(1, self._batch_tokens // max(1, len(inputs[waiting[0]].tokens)))
            batch, waiting = waiting[:size], waiting[size:]
            with self._lock, torch.inference_mode():
                rows = self._run_batch([inputs[i] for i in batch], prompt)
            results.update(zip(batch, (row.float().cpu().numpy() for row in rows), strict=True))
        return [results[i] for i in range(len(inputs))]

    def _run_batch(self, inputs: Sequence[Input], prompt: str) -> Any:
        texts = [each.text for each in inputs]
        options = {"batch_size": len(texts), "convert_to_tensor": True, "show_progress_bar": False}
        if self._output == "scores":
            return self.model.predict(texts, activation_fn=torch.nn.Identity(), **options)[:, None]
        if self._output == "sentence_embedding":
            return self.model.encode(texts, prompt=prompt, **options)
        # The caller finds spans by the offsets of its own tokens, so the model must read exactly those.
        ids = [each.tokens.ids for each in inputs]
        batch = self.model.tokenizer.pad({"input_ids": ids}, padding_side="right", return_tensors="pt")
        states = self.model[0](dict(batch.to(self.model.device)))["token_embeddings"]
        return [rows[: len(each)] for rows, each in zip(states, ids, strict=True)]


def _is_trained_to_rank(model: Any) -> bool:
    """A plain embedding model also loads as a cross-encoder, with a random head."""
    architectures = (model.config.architectures if model.config else None) or ()
    has_head = len(model) > 1 or any(name.endswith("ForSequenceClassification") for name in architectures)
    return has_head and model.num_labels == 1
