"""ModernBERT in NumPy, for a query or another short text. Importing torch would take longer than the whole search."""

from collections.abc import Sequence

import ml_dtypes  # noqa: F401 - lets NumPy read bfloat16
import numpy as np
from safetensors import safe_open

from knowledge_pipeline.embedding.layout import Layout
from knowledge_pipeline.embedding.modernbert import EMBEDDINGS, WEIGHTS_FILE, angles_of, config_of, reach_of
from knowledge_pipeline.embedding.vectors import Vectors


def can_start_at_once(layout: Layout) -> bool:
    return bool(config_of(layout)["hidden_activation"] == "silu")  # NumPy lacks the error function that GELU needs


class BriefModernBert:
    def __init__(self, layout: Layout) -> None:
        file = safe_open(layout.transformer / WEIGHTS_FILE, "numpy")
        self._embeddings = file.get_slice(EMBEDDINGS)  # most of the file, of which a query needs a few rows
        self._weights = {name: file.get_tensor(name).astype(np.float32) for name in {*file.keys()} - {EMBEDDINGS}}
        self._config, self._pooling = config_of(layout), layout.pooling

    def text_vectors(self, texts: Sequence[str], prompt: str, tokens: Sequence[list[int]]) -> Vectors:
        return np.stack([each[0] if self._pooling == "cls" else each.mean(0) for each in self.token_vectors(tokens)])

    def token_vectors(self, tokens: Sequence[list[int]]) -> list[Vectors]:
        """Run the texts end to end, so that each matrix is read from memory once."""
        starts = np.cumsum([len(ids) for ids in tokens[:-1]], dtype=int)
        rows = np.concatenate([self._embeddings[token : token + 1] for ids in tokens for token in ids])
        states = self._norm(rows.astype(np.float32), "embeddings.norm")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"layers.{number}"
            normed = self._norm(states, f"{layer}.attn_norm") if number else states
            texts = np.split(self._times(normed, f"{layer}.attn.Wqkv"), starts)
            states += self._times(np.concatenate([self._attend(text, number) for text in texts]), f"{layer}.attn.Wo")
            activated, gate = np.hsplit(self._times(self._norm(states, f"{layer}.mlp_norm"), f"{layer}.mlp.Wi"), 2)
            states += self._times(activated * (1 + np.tanh(activated / 2)) / 2 * gate, f"{layer}.mlp.Wo")
        return np.split(self._norm(states, "final_norm"), starts)

    def _attend(self, projected: Vectors, layer: int) -> Vectors:
        length, heads = len(projected), self._config["num_attention_heads"]
        queries, keys, values = projected.reshape(length, 3, heads, -1).transpose(1, 2, 0, 3)
        angles = angles_of(self._config, layer, length)
        scores = _rotated(queries, angles) @ _rotated(keys, angles).mT / queries.shape[-1] ** 0.5
        if reach := reach_of(self._config, layer):
            scores[:, abs(np.subtract.outer(range(length), range(length))) > reach] = -np.inf
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        attended: Vectors = weights @ values / weights.sum(-1, keepdims=True)
        return attended.transpose(1, 0, 2).reshape(length, -1)

    def _times(self, rows: Vectors, name: str) -> Vectors:
        product: Vectors = (self._weights[f"{name}.weight"] @ rows.T).T  # for a few rows, faster this way round
        return product

    def _norm(self, states: Vectors, name: str) -> Vectors:
        spread = np.sqrt(states.var(-1, keepdims=True) + self._config["norm_eps"])
        normed: Vectors = (states - states.mean(-1, keepdims=True)) / spread * self._weights[f"{name}.weight"]
        return normed


def _rotated(heads: Vectors, angles: Vectors) -> Vectors:
    first, second = np.split(heads, 2, axis=-1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)
