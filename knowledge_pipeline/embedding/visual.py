"""Encodes pictures of pages, and queries, as sets of vectors for MaxSim. It needs the `visual` extra."""

import threading
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from knowledge_pipeline.embedding.hardware import Hardware, running
from knowledge_pipeline.embedding.models import (
    Revisions,
    loading,
    model_folder,
    pinned,
    read_config,
    silence_transformers,
)
from knowledge_pipeline.embedding.vectors import Vectors, unit_rows
from knowledge_pipeline.errors import ErrorCode, IngestError, missing_extra
from knowledge_pipeline.settings import Settings

if TYPE_CHECKING:
    from PIL.Image import Image

# colpali-engine's model and processor, by the type of the underlying model. Each gives 128 dimensions.
FAMILIES = {
    "idefics3": ("ColIdefics3", "ColIdefics3Processor"),
    "paligemma": ("ColPali", "ColPaliProcessor"),
    "qwen2_vl": ("ColQwen2", "ColQwen2Processor"),
    "qwen2_5_vl": ("ColQwen2_5", "ColQwen2_5_Processor"),
}


def visual_by_default(settings: Settings) -> bool:
    """Say whether the extra is installed and a GPU is present."""
    return bool(find_spec("colpali_engine")) and Hardware(settings.device).choose_device() != "cpu"


def max_sim(query: Vectors, page: Vectors) -> float:
    """Return the sum, over the query's vectors, of the best match of each among the page's."""
    return float((query @ page.T).max(axis=1).sum())


class VisualEncoder:
    """Gives a float32 row of unit length for each token. Safe to share between threads."""

    def __init__(self, name: str, hardware: Hardware) -> None:
        self._name = name
        self._hardware = hardware
        self._lock = threading.Lock()

    def encode_page(self, image: "Image") -> Vectors:
        with self._lock:
            model, processor = self._loaded
            return self._encode(model, processor.process_images([image]))

    def encode_query(self, text: str) -> Vectors:
        with self._lock:
            model, processor = self._loaded
            # The processor would take `<image>` in a query for the place of a picture.
            return self._encode(model, processor.process_queries([text.replace("<", "< ")]))

    def _encode(self, model: Any, inputs: Any) -> Vectors:
        import torch

        with running(self._name), torch.inference_mode():
            vectors = model(**inputs.to(model.device))[0].float().cpu().numpy()
        return unit_rows(vectors, self._name)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        if not find_spec("colpali_engine"):
            raise missing_extra("visual", "scan pages").about(f"the model {self._name}")
        with loading(self._name):
            return _load(self._name, self._hardware)


_encoders: dict[tuple[str, Hardware], VisualEncoder] = {}


def visual_encoder(settings: Settings, revisions: Revisions | None = None) -> VisualEncoder:
    """Return this process's encoder. Its model loads when something is first encoded."""
    key = (pinned(settings.visual_model, revisions), Hardware.of(settings))
    return _encoders.setdefault(key, VisualEncoder(*key))


def drop_visual_encoders() -> None:
    _encoders.clear()


def _load(name: str, hardware: Hardware) -> tuple[Any, Any]:
    folder = model_folder(name)
    # Most of these models are published as an adapter, to be laid over the base that it names.
    base = read_config(folder / "adapter_config.json").get("base_model_name_or_path")
    family = read_config((model_folder(base) if base else folder) / "config.json").get("model_type")
    if family not in FAMILIES:
        raise ValueError(f"its type is {family}, not one of {', '.join(FAMILIES)}")
    from colpali_engine import models

    silence_transformers()
    placement = hardware.place()
    model_class, processor_class = (getattr(models, class_name) for class_name in FAMILIES[family])
    model, report = model_class.from_pretrained(
        str(folder), dtype=placement.dtype, local_files_only=True, output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):
        # Such weights would be random, and so would the ranking.
        reason = f"has no trained {missing[0]}; set KP_VISUAL_MODEL to a model that was trained to retrieve pages"
        raise IngestError(ErrorCode.MODEL_UNAVAILABLE, f"the model {name} {reason}")
    return model.to(placement.device).eval(), processor_class.from_pretrained(str(folder), local_files_only=True)
