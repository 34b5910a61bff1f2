"""Documents in, a searchable and citable knowledge base out.

    library = knowledge_pipeline.open_library("handbook")
    library.ingest("policies/")
    for hit in library.search("How many days of leave?"):
        print(hit.document_name, hit.page_from, hit.content)

The names in `__all__` are the public API. The modules below this one are not, and may change.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from knowledge_pipeline.api.library import Library, Workspace, open_library, open_workspace
    from knowledge_pipeline.api.parse import ParseResult, parse
    from knowledge_pipeline.api.records import DocumentInfo, IngestResult
    from knowledge_pipeline.document import Chunk, ParsedDocument
    from knowledge_pipeline.errors import IngestError
    from knowledge_pipeline.integration import build_defs, document_partitions
    from knowledge_pipeline.integration.component import KnowledgePipelineComponent
    from knowledge_pipeline.integration.resources import KnowledgeBase
    from knowledge_pipeline.retrieval.search import Hit

# These libraries read their variable when they load, so it is set first, in every process that imports this package.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__all__ = [
    "Chunk",
    "DocumentInfo",
    "Hit",
    "IngestError",
    "IngestResult",
    "KnowledgeBase",
    "KnowledgePipelineComponent",
    "Library",
    "ParseResult",
    "ParsedDocument",
    "Workspace",
    "build_defs",
    "document_partitions",
    "open_library",
    "open_workspace",
    "parse",
]
_HOMES = {
    "Chunk": "document",
    "DocumentInfo": "api.records",
    "Hit": "retrieval.search",
    "IngestError": "errors",
    "IngestResult": "api.records",
    "KnowledgeBase": "integration.resources",
    "KnowledgePipelineComponent": "integration.component",
    "Library": "api.library",
    "ParseResult": "api.parse",
    "ParsedDocument": "document",
    "Workspace": "api.library",
    "build_defs": "integration",
    "document_partitions": "integration",
    "open_library": "api.library",
    "open_workspace": "api.library",
    "parse": "api.parse",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that parsing a file loads neither Dagster nor a database driver."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    """List the public names, among which `dg` looks for the Component."""
    return __all__
