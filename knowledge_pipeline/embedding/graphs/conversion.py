"""The program that converts a model to a graph, and keeps the fastest form whose results are the model's own.

Its arguments are the model's folder, the output, the precision, the type of its floats, and the folder to write to.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import openvino
import torch
from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

from knowledge_pipeline.embedding.graphs import rewriting
from knowledge_pipeline.embedding.graphs.cache import GRAPH_FILE, REFUSAL_FILE
from knowledge_pipeline.embedding.graphs.network import FIELDS, GraphNetwork, padded
from knowledge_pipeline.embedding.hardware import Placement
from knowledge_pipeline.embedding.layout import Layout, read_layout
from knowledge_pipeline.embedding.network import Input, Output
from knowledge_pipeline.embedding.tokens import load_tokenizer, pair_inputs, text_inputs
from knowledge_pipeline.embedding.torch_network import TorchNetwork
from knowledge_pipeline.embedding.vectors import Vectors
from knowledge_pipeline.inference import fastest_float, save_compiled

SAMPLES = json.loads(Path(__file__).with_name("samples.json").read_bytes())
LONGEST_SAMPLE = 320  # tokens
# These are tried in turn: fixed scales where the tokens are alike, then a scale for every token.
WITH_VNNI = (rewriting.Scheme(most_spread=2.5), rewriting.Scheme())
# Without VNNI, two products are added in 16 bits. That can overflow, unless the weights give up a bit.
# There, OpenVINO's matrix product in 8 bits is no faster than in floats, but its convolution is.
WITHOUT_VNNI = (rewriting.Scheme(largest_weight=63, smoothing=0.4, as_convolution=True),)
FLOAT_TOLERANCE = 1e-5
INT8_TOLERANCE = 0.003  # of a cosine. The promise is 0.995, and other texts may do worse than the samples
LOGIT_RANGE = 100  # a logit that is off by 0.3 counts like a cosine that is off by 0.003


class Traceable(torch.nn.Module):
    """Gives a sentence-transformers model the positional inputs and the single output that tracing needs."""

    def __init__(self, model: torch.nn.Module, names: Sequence[str], output: Output) -> None:
        super().__init__()
        self.model, self._names, self._output = model, names, output

    def forward(self, *arrays: torch.Tensor) -> Any:
        return self.model(dict(zip(self._names, arrays, strict=True)))[self._output]


class Conversion:
    def __init__(self, layout: Layout, output: Output) -> None:
        self._output = output
        self._pools_first_token = output == "scores" or (output == "sentence_embedding" and layout.pooling == "cls")
        self._context = min(layout.context, LONGEST_SAMPLE)
        self._original = TorchNetwork(layout, output, Placement("cpu", "float32"), self._context)
        self._tokenizer = load_tokenizer(layout)
        self._calibration = self._inputs(SAMPLES["calibration"])
        # The long text shows whether tracing has fixed a length, such as that of a sliding window.
        self._checks = self._inputs([*SAMPLES["check"], " ".join(SAMPLES["check"] * 3)])
        self._expected = self._original.run(self._checks)

    def graph(self, is_int8: bool) -> openvino.Model:
        graph = self._traced()
        if not self._agrees(graph, "float32", FLOAT_TOLERANCE):
            raise ValueError("its graph gives other results than the model")
        if self._pools_first_token:
            rewriting.keep_first_token(shorter := graph.clone())
            graph = shorter if self._agrees(shorter, "float32", FLOAT_TOLERANCE) else graph
        candidates = self._quantized(graph) if is_int8 else ()
        return next((each for each in candidates if self._agrees(each, fastest_float(), INT8_TOLERANCE)), graph)

    def check_saved(self, graph: openvino.Model, floats: str, file: Path) -> None:
        """OpenVINO cannot read back every compiled graph that it writes."""
        before, after = (GraphNetwork(each, floats, self._context).run(self._checks) for each in (graph, file))
        if not all(self._error(*pair) <= INT8_TOLERANCE for pair in zip(after, before, strict=True)):
            raise ValueError("its graph gives other results once it is saved")

    def _inputs(self, texts: Sequence[str]) -> list[Input]:
        if self._output != "scores":
            return text_inputs(self._tokenizer, texts, "", self._context)
        self._tokenizer.enable_truncation(self._context)
        # Every other query is the start of its own passage, so that high and low scores both occur.
        return pair_inputs(self._tokenizer, [(texts[i - i % 2][:40], text) for i, text in enumerate(texts)])

    def _traced(self) -> openvino.Model:
        model = self._original.model
        names = [name for name in FIELDS if name in model.preprocess([self._checks[0].text])]
        longest = max(self._calibration, key=lambda each: len(each.tokens))
        example = padded([longest, self._calibration[1]], names, len(longest.tokens))
        arrays = tuple(map(torch.from_numpy, example.values()))
        # Torch's own check of a trace is slow, and `graph` makes a stricter one.
        traced = TorchScriptPythonDecoder(
            Traceable(model, names, self._output), example_input=arrays, trace_kwargs={"check_trace": False}
        )
        graph = openvino.convert_model(traced, example_input=arrays)
        for port, name in zip(graph.inputs, names, strict=True):
            port.get_tensor().set_names({name})
        return graph

    def _quantized(self, graph: openvino.Model) -> Iterator[openvino.Model]:
        names = [port.any_name for port in graph.inputs]
        samples = rewriting.linear_inputs(graph, (padded([one], names, len(one.tokens)) for one in self._calibration))
        for scheme in WITH_VNNI if has_vnni() else WITHOUT_VNNI:
            rewriting.quantize(quantized := graph.clone(), samples, scheme)
            yield quantized

    def _agrees(self, graph: openvino.Model, dtype: str, tolerance: float) -> bool:
        found = GraphNetwork(graph, dtype, self._context).run(self._checks)
        return all(self._error(*pair) <= tolerance for pair in zip(found, self._expected, strict=True))

    def _error(self, found: Vectors, expected: Vectors) -> float:
        if self._output == "scores":
            return float(abs(found - expected).max()) / LOGIT_RANGE
        return float(1 - np.vdot(found, expected) / np.linalg.norm(found) / np.linalg.norm(expected))


def has_vnni() -> bool:
    return any(map(torch.cpu.get_capabilities().get, ("avx512_vnni", "avx_vnni")))


def main(model_folder: str, output: str, precision: str, floats: str, target: str) -> None:
    conversion = Conversion(read_layout(Path(model_folder)), cast(Output, output))
    file = Path(target, GRAPH_FILE)
    try:
        graph = conversion.graph(precision == "int8")
        save_compiled(graph, floats, file)
        conversion.check_saved(graph, floats, file)
    except (MemoryError, OSError):
        raise
    except Exception as error:  # noqa: BLE001 - torch and OpenVINO raise many types for an operation they lack
        file.unlink(missing_ok=True)
        Path(target, REFUSAL_FILE).write_text(str(error).strip().partition("\n")[0] or type(error).__name__)


if __name__ == "__main__":
    main(*sys.argv[1:])
