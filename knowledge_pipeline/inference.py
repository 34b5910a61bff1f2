"""Runs a model's graph on the processor, with OpenVINO. Text models and OCR all open their graphs here."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openvino import CompiledModel, Core, Model

ELEMENT_TYPES = {"float32": "f32", "bfloat16": "bf16", "float16": "f16"}


@cache
def runtime() -> "Core":
    from openvino import Core

    return Core()


def fastest_float() -> str:
    """Return `bfloat16` if the processor has instructions for it. Without them, it is slower than `float32`."""
    return "bfloat16" if "BF16" in runtime().get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "float32"


def compile_graph(
    graph: "Path | Model", threads: int = 1, streams: int = 1, floats: str | None = None
) -> "CompiledModel":
    """Compile an ONNX or OpenVINO graph. The threads are divided among `streams` requests that run at once.

    Calling the result is not thread-safe. A thread calls `create_infer_request()` on it to get a request of its own.
    """
    options = {
        "INFERENCE_PRECISION_HINT": ELEMENT_TYPES[floats or fastest_float()],
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": streams,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,  # or every process would pin its threads to the same cores
    }
    return runtime().compile_model(graph, "CPU", options)
