"""The IO manager, which gives a downstream asset or check the value of `pages`, `chunks` or `index`."""

from collections.abc import Mapping
from typing import Any, get_args, get_origin

import dagster as dg

from knowledge_pipeline.api.records import DocumentInfo
from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import IngestError, NotFoundError
from knowledge_pipeline.ingest.intake.names import split_partition_key
from knowledge_pipeline.integration.resources import KnowledgeBase, UnknownPartitionError

ALLOW_MISSING = "allow_missing_partitions"  # the input metadata that Dagster's own IO managers read


class DocumentIOManager(dg.IOManager):
    """Loads values from the store. It writes nothing, since each stage stores its own output."""

    def __init__(self, knowledge_base: KnowledgeBase) -> None:
        self._knowledge_base = knowledge_base

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        raise dg.Failure("This IO manager only loads the pipeline's assets. Give your asset another one.")

    def load_input(self, context: dg.InputContext) -> Any:
        """Return one partition's value. For several, or for an input typed as a dict, return a dict by partition.

        `pages` gives the document's tables to an input that is typed as a list of DataFrames.
        """
        asset = context.asset_key.path[-1]
        if asset not in ("pages", "chunks", "index"):
            remedy = "Depend on it with `deps`, or take `pages`, `chunks` or `index` as the input."
            raise dg.Failure(f"The asset `{asset}` has no value to load. {remedy}", allow_retries=False)
        if not context.has_asset_partitions:
            raise dg.Failure(f"Name a partition of `{asset}`, such as 'handbook/leave.pdf@v1'.", allow_retries=False)
        hint = context.dagster_type.typing_type
        if asset == "pages" and _has_frames(hint):
            asset = "tables"
        keys, values = sorted(context.asset_partition_keys), {}
        for key in keys:
            try:
                values[key] = self._load(asset, key)
            except IngestError as error:
                if not (isinstance(error, NotFoundError) and context.definition_metadata.get(ALLOW_MISSING)):
                    raise dg.Failure(f"{key}: {error.message}", allow_retries=error.retryable) from None
                context.log.warning("%s is left out: %s", key, error.message)
        return values.get(keys[0]) if len(keys) == 1 and (get_origin(hint) or hint) not in (dict, Mapping) else values

    def _load(self, asset: str, key: str) -> object:
        try:
            if asset != "index":
                return getattr(self._knowledge_base, asset)(key)
            document = self._knowledge_base.document(key)
        except UnknownPartitionError:  # a purged document keeps its partition until the next prune
            _, name, version = split_partition_key(key)
            deleted = DocumentInfo(name=name, status="deleted", version=version)
            return {"pages": ParsedDocument(()), "tables": [], "chunks": [], "index": deleted}[asset]
        if document.status in ("pending", "processing", "failed") and not document.is_current:
            raise NotFoundError(f"{document.name} is not indexed; its status is {document.status}")
        return document


def io_manager_resource(knowledge_base_key: str) -> dg.IOManagerDefinition:
    """Define the IO manager over the `KnowledgeBase` resource of this key."""
    return dg.IOManagerDefinition(
        lambda context: DocumentIOManager(getattr(context.resources, knowledge_base_key)),
        required_resource_keys={knowledge_base_key},
        description="Loads a document's `pages`, `chunks` or `index` for downstream assets and checks.",
    )


def _has_frames(hint: object) -> bool:
    return getattr(hint, "__name__", "") == "DataFrame" or any(map(_has_frames, get_args(hint)))
