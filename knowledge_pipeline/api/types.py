"""The types and constants of lower layers that the API's functions take and return. It holds no function."""

from knowledge_pipeline.contents import CHUNK_TYPES
from knowledge_pipeline.contents.serialization import MAX_TYPE_LENGTH
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.retrieval.search import Answer, Hit
from knowledge_pipeline.store.citations import Citation
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.sources import SourceOptions
from knowledge_pipeline.store.unconfirmed import Unconfirmed
from knowledge_pipeline.store.workspaces import Workspace

__all__ = [
    "CHUNK_TYPES",
    "MAX_TYPE_LENGTH",
    "Answer",
    "Citation",
    "DocumentRow",
    "Hit",
    "SourceOptions",
    "Store",
    "Unconfirmed",
    "Upload",
    "Workspace",
]
