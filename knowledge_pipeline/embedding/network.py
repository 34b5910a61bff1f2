"""The interface of a loaded text model, and the choice between its graph and sentence-transformers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from knowledge_pipeline.embedding.hardware import Placement
from knowledge_pipeline.embedding.layout import Layout
from knowledge_pipeline.embedding.vectors import Vectors

if TYPE_CHECKING:
    from tokenizers import Encoding

# What a network gives for each input, as sentence-transformers names it. Only a cross-encoder has scores.
Output = Literal["sentence_embedding", "token_embeddings", "scores"]


class Input(NamedTuple):
    """A text, or a query and a passage. `tokens` include the prompt, and are cut to the model's context."""

    text: str | tuple[str, str]
    tokens: "Encoding"


class Network(Protocol):
    """Safe to share between threads."""

    def run(self, inputs: Sequence[Input], prompt: str = "") -> list[Vectors]: ...


def load_network(
    layout: Layout, output: Output, placement: Placement, context: int, has_prompt: bool = False
) -> Network:
    """Load the model as a graph if it runs on the processor and can be converted, and otherwise in torch."""
    from knowledge_pipeline.embedding.graphs.cache import converted
    from knowledge_pipeline.embedding.graphs.network import GraphNetwork

    skips_prompt = has_prompt and not layout.pools_prompt  # a graph is not told where the prompt ends
    if placement.device == "cpu" and not skips_prompt and (graph := converted(layout, output, placement)):
        return GraphNetwork(graph, placement.dtype, context)
    from knowledge_pipeline.embedding.torch_network import TorchNetwork

    return TorchNetwork(layout, output, placement, context)
