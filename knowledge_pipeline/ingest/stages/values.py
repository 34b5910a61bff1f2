"""Loads the stored values of a document's assets for downstream code. It needs no task and computes nothing."""

from dataclasses import replace

from knowledge_pipeline.document import Chunk, Chunking, ParsedDocument
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.ingest.stages.cache import Cache, Cached
from knowledge_pipeline.ingest.stages.chunks import with_contents_applied
from knowledge_pipeline.ingest.stages.stage import Value
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.ingest.versions.contents import contents_for
from knowledge_pipeline.quality import MASK_VERSION, mask_chunks, mask_document
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow, Recipe
from knowledge_pipeline.store.database import Store


def load_pages(store: Store, document: DocumentRow) -> ParsedDocument:
    """Return the parsed pages, masked if the library masks."""
    wanted = _inputs(store, document)
    parsed = _load(store, document, wanted, "pages", ParsedDocument, document.blob_sha).value
    return mask_document(parsed) if wanted["pii_mask"] else parsed


def load_chunks(store: Store, document: DocumentRow) -> tuple[Chunk, ...]:
    """Return the chunks, with the table of contents applied. A library that masks never returns unmasked chunks."""
    wanted = _inputs(store, document)
    pages = _load(store, document, wanted, "pages", ParsedDocument, document.blob_sha)
    cut = _load(store, document, wanted, "chunks", Chunking, pages.digest).value
    if wanted["pii_mask"] and (document.recipe or {}).get("masker", MASK_VERSION) != MASK_VERSION:
        cut = replace(cut, chunks=tuple(mask_chunks(cut.chunks)))
    return with_contents_applied(cut, contents_for(store, document, pages.value), pages.value, wanted["pii_mask"])


def _inputs(store: Store, document: DocumentRow) -> Recipe:
    with store.transaction() as db:
        return STAGES.inputs(libraries.get(db, document.library).settings, store.settings)


def _load(
    store: Store, document: DocumentRow, wanted: Recipe, stage: str, shape: type[Value], parent_version: str
) -> Cached[Value]:
    """Load the output for the current settings, or else the one that was published."""
    cache = Cache(store, document.blob_sha)
    found = cache.load(STAGES.key(stage, document, wanted, [parent_version]), shape)
    awaits_masking = stage != "pages" and wanted["pii_mask"] and not (document.recipe or {}).get("pii_mask")
    if found is None and document.summary and not awaits_masking:
        found = cache.load(document.summary.artefacts[stage], shape)
    if found is None:
        raise NotFoundError(f"the {stage} of {document.name} are not stored; materialize `{stage}` for it first")
    return found
