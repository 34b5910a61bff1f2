"""ModernBERT, the default model's architecture, run on texts laid end to end. Imports torch.

It gives the vectors of sentence-transformers, sooner: no padding is multiplied, the last layer is computed only for the
tokens that are pooled, and transformers, which takes longer to import than a short document to encode, is not needed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from knowledge_pipeline.embedding.layout import Layout
from knowledge_pipeline.embedding.models import read_config
from knowledge_pipeline.embedding.vectors import Vectors

WEIGHTS_FILE = "model.safetensors"
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"gelu": functional.gelu, "silu": functional.silu}
SHAPE_KEYS = {"num_hidden_layers", "num_attention_heads", "hidden_size", "local_attention", "norm_eps"}


@dataclass(frozen=True, slots=True)
class Layer:
    """`rotation` is the rotary embedding of each position; `reach` is how far a token sees, if not everywhere."""

    attention_norm: Tensor | None
    query_key: Tensor
    value: Tensor
    attention_out: Tensor
    mlp_norm: Tensor
    activated: Tensor
    gate: Tensor
    mlp_out: Tensor
    rotation: Tensor
    reach: int | None


def can_run(layout: Layout) -> bool:
    """Whether the model uses nothing but what is implemented here."""
    config = read_config(layout.transformer / "config.json")
    return (
        layout.architecture == "modernbert"
        and layout.pooling in ("cls", "mean")
        and (layout.transformer / WEIGHTS_FILE).is_file()
        and config.get("architectures") == ["ModernBertModel"]
        and config.keys() >= SHAPE_KEYS
        and config.get("hidden_activation") in ACTIVATIONS
        and not any(map(config.get, ("attention_bias", "mlp_bias", "norm_bias", "rope_scaling", "rope_parameters")))
        and all(map(config.get, ("global_rope_theta", "local_rope_theta", "global_attn_every_n_layers")))
    )


class PackedModernBert:
    def __init__(self, layout: Layout, dtype: torch.dtype, context: int) -> None:
        config = read_config(layout.transformer / "config.json")
        weights = load_file(layout.transformer / WEIGHTS_FILE)
        # Most of the file is this table. It stays mapped from disk, and only the rows that are used are converted.
        self._embeddings = weights.pop("embeddings.tok_embeddings.weight")
        weights = {name: weight.to(dtype) for name, weight in weights.items()}
        self._first_norm = weights["embeddings.norm.weight"]
        self._last_norm = weights["final_norm.weight"]
        self._layers = [_layer(weights, config, number, context) for number in range(config["num_hidden_layers"])]
        self._activation = ACTIVATIONS[config["hidden_activation"]]
        self._heads = config["num_attention_heads"]
        self._epsilon = config["norm_eps"]
        self._pooling = layout.pooling

    def text_vectors(self, texts: Sequence[str], prompt: str, tokens: Sequence[list[int]]) -> Vectors:
        if self._pooling == "cls":
            return self._forward(tokens, first_only=True).numpy()
        return torch.stack([states.mean(0) for states in self._forward(tokens).split([*map(len, tokens)])]).numpy()

    def token_vectors(self, tokens: Sequence[list[int]]) -> list[Vectors]:
        return [states.numpy() for states in self._forward(tokens).split([*map(len, tokens)])]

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
            states.addmm_(attended, layer.attention_out)
            normed = self._norm(states, layer.mlp_norm)
            states.addmm_(self._activation(normed @ layer.activated).mul_(normed @ layer.gate), layer.mlp_out)
        return self._norm(states, self._last_norm).float()

    def _attend(self, layer: Layer, states: Tensor, positions: Tensor, lengths: list[int]) -> Tensor:
        normed = states if layer.attention_norm is None else self._norm(states, layer.attention_norm)
        pairs = (normed @ layer.query_key).float().view(len(states), 2 * self._heads, -1, 2)
        torch.view_as_complex(pairs).mul_(layer.rotation[positions])
        queries, keys = pairs.to(states.dtype).flatten(2).transpose(0, 1)[None].chunk(2, dim=1)
        values = (normed @ layer.value).view(len(states), self._heads, -1).transpose(0, 1)[None]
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


def _layer(weights: dict[str, Tensor], config: dict[str, Any], number: int, context: int) -> Layer:
    def weight(name: str) -> Tensor:
        return weights[f"layers.{number}.{name}.weight"]

    width, heads = config["hidden_size"], config["num_attention_heads"]
    is_global = number % config["global_attn_every_n_layers"] == 0
    theta = config["global_rope_theta" if is_global else "local_rope_theta"]
    angles = torch.outer(torch.arange(context), theta ** -(torch.arange(0, width // heads, 2) / (width // heads)))
    query_key, value = weight("attn.Wqkv").split([2 * width, width])
    activated, gate = weight("mlp.Wi").chunk(2)
    return Layer(
        attention_norm=weight("attn_norm") if number else None,
        # With the two halves of each head interleaved, the rotary embedding is one complex multiplication.
        query_key=query_key.view(2 * heads, 2, -1, width).transpose(1, 2).reshape(-1, width).T,
        value=value.T,
        attention_out=weight("attn.Wo").T,
        mlp_norm=weight("mlp_norm"),
        activated=activated.T,
        gate=gate.T,
        mlp_out=weight("mlp.Wo").T,
        rotation=torch.polar(torch.ones_like(angles), angles)[:, None],
        reach=None if is_global else config["local_attention"] // 2,
    )


def _band(length: int, reach: int, dtype: torch.dtype) -> Tensor:
    hidden = torch.full((length, length), -torch.inf, dtype=dtype).triu_(reach + 1)
    return hidden + hidden.T
