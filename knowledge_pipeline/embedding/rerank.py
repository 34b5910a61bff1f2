"""Scores of a cross-encoder, which reads a query and a passage together."""

import math
import threading
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from knowledge_pipeline.embedding.hardware import Hardware, running
from knowledge_pipeline.embedding.models import loading, model_folder, silence_transformers
from knowledge_pipeline.settings import Settings

if TYPE_CHECKING:
    from sentence_transformers import CrossEncoder

PAIR_TOKENS = 1_024  # holds a query and a chunk of any usual size, and bounds the time that a large one takes
CPU_BATCH = 4  # larger batches only add padding on a processor
GPU_BATCH = 32
SUREST_LOGIT = 6.0

_lock = threading.Lock()


def rerank(query: str, texts: Sequence[str], settings: Settings) -> list[float]:
    """Each text's relevance to the query, from 0 to 1, in the order given."""
    if not texts:
        return []
    import torch

    with _lock:
        model = _cross_encoder(settings.rerank_model, Hardware.of(settings))
        with running(settings.rerank_model):
            logits = model.predict(
                [(query, text) for text in texts],
                batch_size=CPU_BATCH if model.device.type == "cpu" else GPU_BATCH,
                activation_fn=torch.nn.Identity(),
                convert_to_tensor=True,
                show_progress_bar=False,
            )
    # In half precision the sigmoid would round all good matches to 1.
    return logits.cpu().double().sigmoid().tolist()


def verdict(probability: float) -> float:
    """Scale a positive logit from 0 to 1. Among passages that the model thinks do not answer, its order is noise."""
    probability = min(max(probability, 0.5), 1 / (1 + math.exp(-SUREST_LOGIT)))
    return math.log(probability / (1 - probability)) / SUREST_LOGIT


@cache
def _cross_encoder(name: str, hardware: Hardware) -> "CrossEncoder":
    folder = model_folder(name)
    import torch
    from sentence_transformers import CrossEncoder

    from knowledge_pipeline.embedding import eight_bit

    silence_transformers()
    placement = hardware.place()
    dtype = torch.float32 if placement.has_8_bits else placement.dtype
    with loading(name):
        model: CrossEncoder = CrossEncoder(
            str(folder), device=placement.device, local_files_only=True, model_kwargs={"dtype": dtype}
        )
        if model.num_labels != 1 or not _is_trained_to_rank(model):
            raise ValueError("it is not a cross-encoder with one score")
    model.max_seq_length = min(model.max_seq_length or PAIR_TOKENS, PAIR_TOKENS)
    if placement.has_8_bits:
        with loading(name):
            eight_bit.convert_layers(model)
            model.predict([(text, text) for text in eight_bit.SAMPLE], show_progress_bar=False)
    return model


def _is_trained_to_rank(model: "CrossEncoder") -> bool:
    """A plain embedding model loads too, with a random head."""
    architectures = (model.config.architectures if model.config else None) or ()
    return len(model) > 1 or any(name.endswith("ForSequenceClassification") for name in architectures)
