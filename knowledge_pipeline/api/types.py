"""The types and constants of lower layers that the API's functions take and return. It holds no function."""

from knowledge_pipeline.contents import CHUNK_TYPES as CHUNK_TYPES
from knowledge_pipeline.contents.serialization import MAX_TYPE_LENGTH as MAX_TYPE_LENGTH
from knowledge_pipeline.ingest.intake.upload import Upload as Upload
from knowledge_pipeline.retrieval.search import Answer as Answer
from knowledge_pipeline.retrieval.search import Hit as Hit
from knowledge_pipeline.store.catalog.documents import DocumentRow as DocumentRow
from knowledge_pipeline.store.catalog.unconfirmed import Unconfirmed as Unconfirmed
from knowledge_pipeline.store.catalog.workspaces import Workspace as Workspace
from knowledge_pipeline.store.database import Store as Store
from knowledge_pipeline.store.intake.sources import SourceOptions as SourceOptions
from knowledge_pipeline.store.search.citations import Citation as Citation
from knowledge_pipeline.store.search.citations import Copy as Copy
from knowledge_pipeline.store.search.citations import Neighbour as Neighbour
from knowledge_pipeline.store.search.filters import UPDATED_AT as UPDATED_AT
from knowledge_pipeline.store.search.filters import Comparison as Comparison
from knowledge_pipeline.store.search.filters import Condition as Condition
from knowledge_pipeline.store.search.filters import Filter as Filter
from knowledge_pipeline.store.search.filters import Range as Range
from knowledge_pipeline.store.search.filters import TagMatch as TagMatch
