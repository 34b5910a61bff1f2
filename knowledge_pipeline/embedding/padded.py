"""Any dense model, run by sentence-transformers on padded batches. Imports torch."""

from collections.abc import Sequence

import torch
from sentence_transformers import SentenceTransformer

from knowledge_pipeline.embedding.hardware import Placement
from knowledge_pipeline.embedding.layout import Layout
from knowledge_pipeline.embedding.models import silence_transformers
from knowledge_pipeline.embedding.vectors import Vectors


class PaddedNetwork:
    def __init__(self, layout: Layout, placement: Placement, context: int) -> None:
        silence_transformers()
        self._model = SentenceTransformer(
            str(layout.folder), device=placement.device, local_files_only=True, model_kwargs={"dtype": placement.dtype}
        ).eval()
        self._model.max_seq_length = context

    def text_vectors(self, texts: Sequence[str], prompt: str, tokens: Sequence[list[int]]) -> Vectors:
        vectors = self._model.encode(
            list(texts), prompt=prompt, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
        )
        return vectors.float().cpu().numpy()

    def token_vectors(self, tokens: Sequence[list[int]]) -> list[Vectors]:
        batch = self._model.tokenizer.pad({"input_ids": list(tokens)}, padding_side="right", return_tensors="pt")
        with torch.inference_mode():
            states = self._model[0](dict(batch.to(self._model.device)))["token_embeddings"].float().cpu().numpy()
        return [rows[: len(ids)] for rows, ids in zip(states, tokens, strict=True)]
