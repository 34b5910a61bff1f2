"""Loads a model's tokenizer, and turns texts into the inputs of its network."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from knowledge_pipeline.embedding.layout import Layout
from knowledge_pipeline.embedding.models import silence_transformers
from knowledge_pipeline.embedding.network import Input

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def load_tokenizer(layout: Layout) -> "Tokenizer":
    from tokenizers import Tokenizer, normalizers

    if (path := layout.transformer / "tokenizer.json").is_file():
        tokenizer = Tokenizer.from_file(str(path))
    else:
        from transformers import AutoTokenizer

        silence_transformers()
        tokenizer = AutoTokenizer.from_pretrained(layout.transformer).backend_tokenizer
    tokenizer.no_truncation()
    tokenizer.no_padding()
    if layout.lower_case:
        steps = [normalizers.Lowercase(), tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    return tokenizer


def text_inputs(tokenizer: "Tokenizer", texts: Sequence[str], prompt: str, context: int) -> list[Input]:
    encodings = tokenizer.encode_batch([prompt + text for text in texts], add_special_tokens=False)
    for encoding in encodings:
        encoding.truncate(context - tokenizer.num_special_tokens_to_add(False))
    return [Input(text, tokenizer.post_process(encoding)) for text, encoding in zip(texts, encodings, strict=True)]


def pair_inputs(tokenizer: "Tokenizer", pairs: Sequence[tuple[str, str]]) -> list[Input]:
    """The tokenizer must have truncation enabled, which shortens the longer text of a pair first."""
    return [Input(pair, tokens) for pair, tokens in zip(pairs, tokenizer.encode_batch(list(pairs)), strict=True)]
