"""ModernBERT, the default model's architecture, run without transformers, whose import takes seconds.

Both networks give the vectors of sentence-transformers. `packed` runs fast, and `brief` starts at once.
"""

from typing import Any

import numpy as np

from knowledge_pipeline.embedding.layout import Layout
from knowledge_pipeline.embedding.models import read_config
from knowledge_pipeline.embedding.vectors import Vectors

WEIGHTS_FILE = "model.safetensors"
EMBEDDINGS = "embeddings.tok_embeddings.weight"
SHAPE_KEYS = {"num_hidden_layers", "num_attention_heads", "hidden_size", "local_attention", "norm_eps"}


def config_of(layout: Layout) -> dict[str, Any]:
    return dict(read_config(layout.transformer / "config.json"))


def can_run(layout: Layout) -> bool:
    """Whether the model uses nothing but what is implemented here."""
    config = config_of(layout)
    return (
        layout.architecture == "modernbert"
        and layout.pooling in ("cls", "mean")
        and (layout.transformer / WEIGHTS_FILE).is_file()
        and config.get("architectures") == ["ModernBertModel"]
        and config.keys() >= SHAPE_KEYS
        and config.get("hidden_activation") in ("gelu", "silu")
        and not any(map(config.get, ("attention_bias", "mlp_bias", "norm_bias", "rope_scaling", "rope_parameters")))
        and all(map(config.get, ("global_rope_theta", "local_rope_theta", "global_attn_every_n_layers")))
    )


def reach_of(config: dict[str, Any], layer: int) -> int | None:
    """Return how far a token sees in this layer, or None if it sees everywhere."""
    return config["local_attention"] // 2 if layer % config["global_attn_every_n_layers"] else None


def angles_of(config: dict[str, Any], layer: int, positions: int) -> Vectors:
    """Return the rotary embedding: the angle by which each position turns each pair of a head's dimensions."""
    theta = config["local_rope_theta" if reach_of(config, layer) else "global_rope_theta"]
    size = config["hidden_size"] // config["num_attention_heads"]
    return np.outer(np.arange(positions), theta ** -(np.arange(0, size, 2) / size)).astype(np.float32)
