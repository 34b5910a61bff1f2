"""ModernBERT in NumPy, for a query or another short text. Importing torch would take longer than the whole search."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from knowledge_pipeline.embedding.layout import Layout
from knowledge_pipeline.embedding.modernbert import EMBEDDINGS, WEIGHTS_FILE, angles_of, config_of, reach_of
from knowledge_pipeline.embedding.vectors import Vectors

STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def can_start_at_once(layout: Layout) -> bool:
    return bool(config_of(layout)["hidden_activation"] == "silu")  # NumPy lacks the error function that GELU needs


class BriefModernBert:
    def __init__(self, layout: Layout) -> None:
        stored = _tensors(layout.transformer / WEIGHTS_FILE)
        self._embeddings = stored.pop(EMBEDDINGS)  # most of the file, of which a query needs a few rows
        self._weights = {name: _widened(tensor) for name, tensor in stored.items()}
        self._config, self._pooling = config_of(layout), layout.pooling

    def text_vectors(self, texts: Sequence[str], prompt: str, tokens: Sequence[list[int]]) -> Vectors:
        return np.stack([each[0] if self._pooling == "cls" else each.mean(0) for each in self.token_vectors(tokens)])

    def token_vectors(self, tokens: Sequence[list[int]]) -> list[Vectors]:
        """Run the texts end to end, so that each matrix is read from memory once."""
        starts = np.cumsum([len(ids) for ids in tokens[:-1]], dtype=int)
        states = self._norm(_widened(self._embeddings[[token for ids in tokens for token in ids]]), "embeddings.norm")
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


def _tensors(path: Path) -> dict[str, np.ndarray]:
    """Map a safetensors file. Its library reads bfloat16 only with torch or ml_dtypes, which are slow to import."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int(data[:8].view("<u8")[0])
    return {
        name: data[start:][slice(*entry["data_offsets"])].view(STORED_AS[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in json.loads(data[8:start].tobytes()).items()
        if name != "__metadata__"
    }


def _widened(tensor: np.ndarray) -> Vectors:
    """A bfloat16 is the upper half of a float32."""
    if tensor.dtype.kind == "u":
        upper: np.ndarray = np.left_shift(tensor, 16, dtype=np.uint32)
        return upper.view(np.float32)
    return tensor.astype(np.float32)


def _rotated(heads: Vectors, angles: Vectors) -> Vectors:
    first, second = np.split(heads, 2, axis=-1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)
