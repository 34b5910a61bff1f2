"""Runs a model's graph on the processor, with OpenVINO. Text models and OCR all open their graphs here."""

import atexit
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from openvino import CompiledModel, Core, InferRequest, Model

ELEMENT_TYPES = {"float32": "f32", "bfloat16": "bf16", "float16": "f16"}

# OpenVINO's binding deadlocks on the GIL if two threads make its first conversion of an array at once.
_binding_lock = threading.Lock()
# The process would abort if it ended while a daemon thread compiled, so its exit waits for this lock.
_compiling_lock = threading.Lock()
atexit.register(_compiling_lock.acquire)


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
    """Compile a graph, or open a file of `save_compiled`. The threads are divided among `streams` requests.

    Calling the result is not thread-safe. Threads use `infer`, each with its own `create_infer_request()`.
    """
    options = {
        "INFERENCE_PRECISION_HINT": ELEMENT_TYPES[floats or fastest_float()],
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": streams,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,  # or every process would pin its threads to the same cores
    }
    with _compiling_lock:
        if not isinstance(graph, Path):
            return runtime().compile_model(graph, "CPU", options)
        from openvino import tensor_from_file

        return runtime().import_model(tensor_from_file(graph), "CPU", options)


def save_compiled(graph: "Model", floats: str, path: Path) -> None:
    """Save a graph for this kind of processor. It then opens in a quarter of the time that compiling takes."""
    path.write_bytes(compile_graph(graph, floats=floats).export_model().getbuffer())


def infer(request: "InferRequest", inputs: Any) -> "NDArray[Any]":
    """Run a request, and return its first output. Other threads may run their own requests meanwhile."""
    with _binding_lock:
        request.start_async(inputs)
    request.wait()
    with _binding_lock:
        output: NDArray[Any] = request.get_output_tensor(0).data.copy()
    return output
