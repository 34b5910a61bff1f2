"""Scores of a cross-encoder, which reads a query and a passage together."""

import math
import threading
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from knowledge_pipeline.embedding.hardware import Hardware, running
from knowledge_pipeline.embedding.layout import read_layout
from knowledge_pipeline.embedding.models import loading, model_folder
from knowledge_pipeline.embedding.network import Network, load_network
from knowledge_pipeline.embedding.tokens import load_tokenizer, pair_inputs
from knowledge_pipeline.settings import Settings

if TYPE_CHECKING:
    from tokenizers import Tokenizer

PAIR_TOKENS = 1_024  # holds a query and a chunk of any usual size, and bounds the time that a large one takes
SUREST_LOGIT = 6.0

_loading_lock = threading.Lock()


def rerank(query: str, texts: Sequence[str], settings: Settings) -> list[float]:
    """Each text's relevance to the query, from 0 to 1, in the order given."""
    if not texts:
        return []
    with _loading_lock:
        tokenizer, network = _cross_encoder(settings.rerank_model, Hardware.of(settings))
    with running(settings.rerank_model):
        logits = network.run(pair_inputs(tokenizer, [(query, text) for text in texts]))
    return [(1 + math.tanh(logit.item() / 2)) / 2 for logit in logits]  # the sigmoid, in a form that cannot overflow


def verdict(probability: float) -> float:
    """Scale a positive logit from 0 to 1. Among passages that the model thinks do not answer, its order is noise."""
    probability = min(max(probability, 0.5), 1 / (1 + math.exp(-SUREST_LOGIT)))
    return math.log(probability / (1 - probability)) / SUREST_LOGIT


@cache
def _cross_encoder(name: str, hardware: Hardware) -> tuple["Tokenizer", Network]:
    with loading(name):
        layout = read_layout(model_folder(name))
        context = min(layout.context, PAIR_TOKENS)
        tokenizer = load_tokenizer(layout)
        tokenizer.enable_truncation(context)
        return tokenizer, load_network(layout, "scores", hardware.place(), context)
