"""Rewrites a traced transformer so that it runs faster. Nothing here depends on the model's architecture.

Weights are quantized to 8 bits with a scale for each output. A few input channels are always far larger than the rest,
so part of their size is first moved into the weights, as SmoothQuant does (Xiao and others, 2023).
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from openvino import Model, Node, Output
from openvino import opset15 as ops

from knowledge_pipeline.embedding.vectors import Vectors
from knowledge_pipeline.inference import compile_graph

LARGEST = 127
PIXELS = np.int64(8)  # the tokens in one picture, where a product runs as a convolution
TINY = np.float32(1e-5)
HEADROOM = 1.2  # a fixed scale leaves room for inputs that much larger than any in the samples
LEAST_SAMPLE_ROWS = 100  # fewer do not show how large an input can be
LEAST_WEIGHTS = 100_000  # a smaller matrix costs too little to be worth an error


class Scheme(NamedTuple):
    """How to quantize a linear layer.

    One fixed scale for its input is fastest. Where the largest token of the samples is over `most_spread` times the
    median one, that would round small tokens to nothing, so each token is scaled as the graph runs.
    """

    most_spread: float = 0
    largest_weight: int = LARGEST
    smoothing: float = 0.5  # the share of the inputs' unevenness that moves into the weights
    as_convolution: bool = False


def keep_first_token(graph: Model) -> None:
    """Compute the last layer for the first token alone, after its attention. Right only if nothing else is pooled."""
    attentions = [node for node in graph.get_ordered_ops() if node.get_type_name() == "ScaledDotProductAttention"]
    if not attentions:
        return
    projection = next(filter(_is_linear, _descendants(graph, attentions[-1])))
    tail = [projection, *_descendants(graph, projection)]
    names = {node.name for node in tail}
    for port in (port for node in tail for port in node.inputs()):
        source, shape = port.get_source_output(), port.get_partial_shape()
        if source.get_node().name not in names and shape.rank == 3 and shape[1].is_dynamic:
            port.replace_source_output(ops.slice(source, [0], [1], [1], [1]).output(0))
    graph.validate_nodes_and_infer_types()


def linear_inputs(graph: Model, feeds: Iterable[Mapping[str, NDArray[np.int64]]]) -> list[Vectors]:
    """Run the graph on samples, and return the rows that each linear layer was given."""
    ports = [node.input_value(0) for node in _linear_layers(graph)]
    # An output for each layer, even where several share their input.
    compiled = compile_graph(Model([ops.absolute(port) for port in ports], graph.get_parameters()), floats="float32")
    runs = [compiled(feed).to_tuple() for feed in feeds]
    return [np.concatenate([rows.reshape(-1, rows.shape[-1]) for rows in layer]) for layer in zip(*runs, strict=True)]


def quantize(graph: Model, samples: Sequence[Vectors], scheme: Scheme) -> None:
    """Make the linear layers multiply in 8 bits, and store the table of token embeddings in 8 bits too."""
    multiply = _convolution if scheme.as_convolution else _product
    for layer, sizes in zip(_linear_layers(graph), samples, strict=True):
        weights = _constant(layer.input_value(1))
        input_peaks, weight_peaks = sizes.max(0).clip(TINY), abs(weights).max(0).clip(TINY)
        smoothing = input_peaks**scheme.smoothing / weight_peaks ** (1 - scheme.smoothing)
        peaks = (sizes / smoothing).max(1)
        inputs = ops.multiply(layer.input_value(0), 1 / smoothing)
        if len(peaks) >= LEAST_SAMPLE_ROWS and peaks.max() <= scheme.most_spread * np.median(peaks):
            peak = peaks.max() * HEADROOM
            inputs, weights, token_peaks = ops.multiply(inputs, np.float32(LARGEST / peak)), weights * peak, None
        else:
            token_peaks = ops.maximum(ops.reduce_max(ops.absolute(inputs), -1, keep_dims=True), TINY)
            inputs = ops.multiply(inputs, ops.divide(np.float32(LARGEST), token_peaks))
        low, high = np.float32(-LARGEST - 1), np.float32(LARGEST)
        inputs = ops.fake_quantize(inputs, low, high, low, high, 256)
        for port, part in _parts(layer, weights * smoothing / LARGEST):
            product = multiply(inputs, *_rounded(part, scheme.largest_weight))
            port.replace((product if token_peaks is None else ops.multiply(product, token_peaks)).output(0))
    for lookup in graph.get_ordered_ops():
        if lookup.get_type_name() == "Gather" and _is_matrix(lookup.input_value(0)):
            rounded, scales = (
                ops.gather(table, *lookup.input_values()[1:])
                for table in _rounded(_constant(lookup.input_value(0)), LARGEST)
            )
            lookup.output(0).replace(ops.multiply(ops.convert(rounded, "f32"), scales).output(0))


def _product(inputs: Node, rounded: Node, scales: Node) -> Node:
    return ops.matmul(inputs, ops.multiply(ops.convert(rounded, "f32"), scales), False, True)


def _convolution(inputs: Node, rounded: Node, scales: Node) -> Node:
    """Compute `_product` with tokens as the pixels of small pictures, which are quick to transpose."""
    outputs, features = rounded.shape
    leading = ops.slice(ops.shape_of(inputs), [0], [-1], [1])
    is_divisible = ops.equal(ops.mod(ops.reduce_prod(leading, [0], True), PIXELS), np.int64(0))
    width = ops.select(is_divisible, PIXELS, np.int64(1))
    pictures = ops.reshape(inputs, ops.concat([np.array([-1, 1]), width, np.array([features])], 0), False)
    kernel = ops.multiply(ops.convert(rounded.data[..., None, None], "f32"), scales.data[..., None, None])
    pictures = ops.convolution(ops.transpose(pictures, [0, 3, 1, 2]), kernel, [1, 1], [0, 0], [0, 0], [1, 1])
    # Only this order of axes has a fast kernel.
    tokens = ops.transpose(ops.reshape(pictures, [0, 1, outputs, -1], True), [0, 3, 1, 2])
    return ops.reshape(tokens, ops.concat([leading, np.array([outputs])], 0), False)


def _parts(layer: Node, weights: Vectors) -> list[tuple[Output, Vectors]]:
    """If a layer's output is split, as for a gate, make each part a product. Its activation is then fused with it."""
    [user, *others] = [port.get_node() for port in layer.output(0).get_target_inputs()]
    if others or user.get_type_name() != "VariadicSplit" or _constant(user.input_value(1)) not in (-1, 2):
        return [(layer.output(0), weights)]
    ends = np.cumsum([port.get_partial_shape()[2].get_length() for port in user.outputs()])
    return list(zip(user.outputs(), np.split(weights, ends[:-1]), strict=True))


def _rounded(matrix: Vectors, largest: int) -> tuple[Node, Node]:
    """Return the matrix in whole numbers, and the scale of each row."""
    scales = abs(matrix).max(1, keepdims=True).clip(TINY**2) / largest
    return ops.constant(np.rint(matrix / scales).astype(np.int8)), ops.constant(scales.astype(np.float32))


def _linear_layers(graph: Model) -> list[Node]:
    return list(filter(_is_linear, graph.get_ordered_ops()))


def _is_linear(node: Node) -> bool:
    return node.get_type_name() == "MatMul" and node.get_attributes()["transpose_b"] and _is_matrix(node.input_value(1))


def _is_matrix(port: Output) -> bool:
    if port.get_node().get_type_name() != "Constant" or not port.get_element_type().is_real():
        return False
    return len(port.shape) == 2 and np.prod(port.shape) >= LEAST_WEIGHTS


def _constant(port: Output) -> Vectors:
    values: Vectors = port.get_node().data
    return values


def _descendants(graph: Model, root: Node) -> list[Node]:
    found = {root.name: root}
    for node in graph.get_ordered_ops():
        if any(port.get_node().name in found for port in node.input_values()):
            found[node.name] = node
    return list(found.values())[1:]
