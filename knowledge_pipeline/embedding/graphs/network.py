"""Runs a converted model, on all cores at once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from threading import local
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.background import usable_cores
from knowledge_pipeline.embedding.network import Input
from knowledge_pipeline.embedding.vectors import Vectors
from knowledge_pipeline.inference import compile_graph, infer

if TYPE_CHECKING:
    from openvino import Model

BATCH_TOKENS = 512  # a larger batch no longer fits a core's cache
LENGTH_STEP = 8  # lengths are rounded up to this, since OpenVINO generates kernels for each new shape
MOST_STREAMS = 8  # each holds its own kernels and buffers; further cores are divided among them
# The inputs that a graph may have, and the fields of a tokenizer's encoding that fill them.
FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


class GraphNetwork:
    """Each core runs whole batches, which is faster than dividing every small step of one batch among the cores."""

    def __init__(self, graph: "Path | Model", dtype: str, context: int) -> None:
        streams = self._streams = min(usable_cores(), MOST_STREAMS)
        self._compiled = compile_graph(graph, usable_cores(), streams, dtype)
        self._names = [port.any_name for port in self._compiled.inputs]
        self._context = context
        self._pool = ThreadPoolExecutor(streams)
        self._thread = local()

    def run(self, inputs: Sequence[Input], prompt: str = "") -> list[Vectors]:
        lengths = [self._padded_length(each) for each in inputs]
        batches, share = [], -(-len(inputs) // self._streams)  # a few texts are spread over the cores too
        for length, group in groupby(sorted(range(len(inputs)), key=lambda i: -lengths[i]), key=lengths.__getitem__):
            alike, size = list(group), max(1, min(BATCH_TOKENS // length, share))
            batches += [alike[start : start + size] for start in range(0, len(alike), size)]
        results: dict[int, Vectors] = {}
        outputs = self._pool.map(self._run_batch, ([inputs[i] for i in batch] for batch in batches))
        for batch, rows in zip(batches, outputs, strict=True):
            results.update(zip(batch, rows, strict=True))
        return [results[i] for i in range(len(inputs))]

    def _padded_length(self, each: Input) -> int:
        return min(-(-max(1, len(each.tokens)) // LENGTH_STEP) * LENGTH_STEP, self._context)

    def _run_batch(self, inputs: Sequence[Input]) -> list[Vectors]:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._compiled.create_infer_request()
        rows = infer(self._thread.request, padded(inputs, self._names, self._padded_length(inputs[0])))
        has_row_per_token = rows.ndim == 3
        return [row[: len(each.tokens)] if has_row_per_token else row for row, each in zip(rows, inputs, strict=True)]


def padded(inputs: Sequence[Input], names: Sequence[str], length: int) -> dict[str, NDArray[np.int64]]:
    """Return an array for each named input of a graph, with zeros after each text."""
    arrays = {name: np.zeros((len(inputs), length), np.int64) for name in names}
    for name, array in arrays.items():
        for row, each in zip(array, inputs, strict=True):
            row[: len(each.tokens)] = getattr(each.tokens, FIELDS[name])
    return arrays
