"""What a sentence-transformers folder says about its model, read without torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knowledge_pipeline.embedding.models import WEIGHT_FILES, read_config

DOCUMENT_PROMPT_NAMES = ("document", "passage", "corpus")
USUAL_CONTEXT = 512  # assumed of a model that states none


@dataclass(frozen=True, slots=True)
class Layout:
    """`pooling` is None unless a text's vector is one plain pooling of its token vectors."""

    folder: Path
    transformer: Path
    weight_bytes: int
    context: int
    query_prompt: str
    document_prompt: str
    pooling: str | None
    pools_prompt: bool
    lower_case: bool


def read_layout(folder: Path) -> Layout:
    modules = {
        module["type"].rpartition(".")[2]: folder / module["path"] for module in read_config(folder / "modules.json")
    }
    transformer = next(iter(modules.values()), folder)
    config = read_config(transformer / "config.json")
    wrapper = read_config(transformer / "sentence_bert_config.json")
    pooling = read_config(modules["Pooling"] / "config.json") if "Pooling" in modules else {}
    declared = read_config(folder / "config_sentence_transformers.json")
    prompts = declared.get("prompts", {})
    default_prompt = prompts.get(declared.get("default_prompt_name")) or ""
    contexts = (
        wrapper.get("max_seq_length") or read_config(transformer / "tokenizer_config.json").get("model_max_length"),
        config.get("max_position_embeddings"),
    )
    return Layout(
        folder=folder,
        transformer=transformer,
        weight_bytes=max(sum(file.stat().st_size for file in transformer.glob(kind)) for kind in WEIGHT_FILES),
        context=int(min(filter(None, contexts), default=USUAL_CONTEXT)),
        query_prompt=prompts.get("query") or default_prompt,
        document_prompt=next(filter(None, map(prompts.get, DOCUMENT_PROMPT_NAMES)), default_prompt),
        pooling=_pooling_mode(pooling) if modules.keys() <= {"Transformer", "Pooling", "Normalize"} else None,
        pools_prompt=pooling.get("include_prompt", True),
        lower_case=wrapper.get("do_lower_case", False),
    )


def _pooling_mode(config: dict[str, Any]) -> str | None:
    """Older folders have a flag for each mode, such as `pooling_mode_cls_token`; newer ones name the mode."""
    flagged = [
        key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for key, chosen in config.items()
        if key.startswith("pooling_mode_") and chosen
    ]
    modes = config.get("pooling_mode") or flagged or "mean"
    if isinstance(modes, str):
        return modes
    return modes[0] if len(modes) == 1 else None
