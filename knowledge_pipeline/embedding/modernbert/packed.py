"""ModernBERT in torch, on texts laid end to end.

No padding is multiplied, and the last layer is computed only for the tokens that are pooled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from knowledge_pipeline.embedding.eight_bit import EightBitLinear
from knowledge_pipeline.embedding.hardware import Placement
from knowledge_pipeline.embedding.layout import Layout
from knowledge_pipeline.embedding.modernbert import EMBEDDINGS, WEIGHTS_FILE, angles_of, config_of, reach_of
from knowledge_pipeline.embedding.modernbert.threads import Threads
from knowledge_pipeline.embedding.vectors import Vectors

Linear = Callable[[Tensor], Tensor]


@dataclass(frozen=True, slots=True)
class Layer:
    """`rotation` is the rotary embedding of each position; `reach` is how far a token sees, if not everywhere."""

    attention_norm: Tensor | None
    attention_in: Linear
    attention_out: Linear
    mlp_norm: Tensor
    mlp_in: Linear
    mlp_out: Linear
    rotation: Tensor
    reach: int | None


class PackedModernBert:
    def __init__(self, layout: Layout, placement: Placement, context: int, sample: Sequence[list[int]]) -> None:
        """`sample` is the tokens of the texts by which 8-bit layers set their scales."""
        config, dtype = config_of(layout), torch.float32 if placement.has_8_bits else placement.dtype
        linear = EightBitLinear if placement.has_8_bits else lambda weight: partial(functional.linear, weight=weight)
        weights = load_file(layout.transformer / WEIGHTS_FILE)
        # Most of the file is this table. It stays mapped from disk, and only the rows that are used are converted.
        self._embeddings = weights.pop(EMBEDDINGS)
        weights = {name: weight.to(dtype) for name, weight in weights.items()}
        self._first_norm = weights["embeddings.norm.weight"]
        self._last_norm = weights["final_norm.weight"]
        self._layers = [
            _layer(weights, config, number, context, linear) for number in range(config["num_hidden_layers"])
        ]
        self._activation = getattr(functional, config["hidden_activation"])
        self._heads = config["num_attention_heads"]
        self._epsilon = config["norm_eps"]
        self._pooling = layout.pooling
        self._threads = Threads()
        if placement.has_8_bits:
            self._forward(sample)

    def text_vectors(self, texts: Sequence[str], prompt: str, tokens: Sequence[list[int]]) -> Vectors:
        if self._pooling == "cls":
            return np.stack(self._threads.map(lambda share: [*self._forward(share, first_only=True).numpy()], tokens))
        return np.stack([states.mean(0) for states in self.token_vectors(tokens)])

    def token_vectors(self, tokens: Sequence[list[int]]) -> list[Vectors]:
        def run(share: list[list[int]]) -> list[Vectors]:
            return [states.numpy() for states in self._forward(share).split([*map(len, share)])]

        return self._threads.map(run, tokens)

    @torch.inference_mode()
    def _forward(self, tokens: Sequence[list[int]], first_only: bool = False) -> Tensor:
        lengths = [len(ids) for ids in tokens]
        positions = torch.cat([torch.arange(length) for length in lengths])
        states = self._embeddings[torch.tensor([*chain.from_iterable(tokens)])].to(self._first_norm.dtype)
        states = self._norm(states, self._first_norm)
        for layer in self._layers:
            attended = self._attend(layer, states, positions, lengths)
            if first_only and layer is self._layers[-1]:
                firsts = [0, *accumulate(lengths[:-1])]
                states, attended = states[firsts], attended[firsts]
            states += layer.attention_out(attended)
            activated, gate = layer.mlp_in(self._norm(states, layer.mlp_norm)).chunk(2, dim=1)
            states += layer.mlp_out(self._activation(activated).mul_(gate))
        return self._norm(states, self._last_norm).float()

    def _attend(self, layer: Layer, states: Tensor, positions: Tensor, lengths: list[int]) -> Tensor:
        normed = states if layer.attention_norm is None else self._norm(states, layer.attention_norm)
        projected = layer.attention_in(normed).view(len(states), 3 * self._heads, -1)
        pairs = projected[:, : 2 * self._heads].float().unflatten(2, (-1, 2))
        torch.view_as_complex(pairs).mul_(layer.rotation[positions])
        queries, keys = pairs.to(states.dtype).flatten(2).transpose(0, 1)[None].chunk(2, dim=1)
        values = projected[:, 2 * self._heads :].transpose(0, 1)[None]
        mask = _band(max(lengths), layer.reach, states.dtype) if layer.reach else None
        attended = [
            functional.scaled_dot_product_attention(query, key, value, None if mask is None else mask[:length, :length])
            for query, key, value, length in zip(
                queries.split(lengths, 2), keys.split(lengths, 2), values.split(lengths, 2), lengths, strict=True
            )
        ]
        return torch.cat([heads[0].transpose(0, 1) for heads in attended]).flatten(1)

    def _norm(self, states: Tensor, weight: Tensor) -> Tensor:
        return functional.layer_norm(states, weight.shape, weight, eps=self._epsilon)


def _layer(
    weights: dict[str, Tensor], config: dict[str, Any], number: int, context: int, linear: Callable[[Tensor], Linear]
) -> Layer:
    def weight(name: str) -> Tensor:
        return weights[f"layers.{number}.{name}.weight"]

    width, heads = config["hidden_size"], config["num_attention_heads"]
    angles = torch.from_numpy(angles_of(config, number, context))
    query_key, value = weight("attn.Wqkv").split([2 * width, width])
    # With the two halves of each head interleaved, the rotary embedding is one complex multiplication.
    query_key = query_key.view(2 * heads, 2, -1, width).transpose(1, 2).reshape(-1, width)
    return Layer(
        attention_norm=weight("attn_norm") if number else None,
        attention_in=linear(torch.cat([query_key, value])),
        attention_out=linear(weight("attn.Wo")),
        mlp_norm=weight("mlp_norm"),
        mlp_in=linear(weight("mlp.Wi")),
        mlp_out=linear(weight("mlp.Wo")),
        rotation=torch.polar(torch.ones_like(angles), angles)[:, None],
        reach=reach_of(config, number),
    )


def _band(length: int, reach: int, dtype: torch.dtype) -> Tensor:
    hidden = torch.full((length, length), -torch.inf, dtype=dtype).triu_(reach + 1)
    return hidden + hidden.T
