"""Returns a stored document, or a range of its pages, as Markdown."""

from knowledge_pipeline.api.pages import parsed_summary
from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.ingest.stages.values import load_pages
from knowledge_pipeline.parsing.dispatch import parse_isolated
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.to_markdown import as_markdown
from knowledge_pipeline.quality import mask_document
from knowledge_pipeline.store import libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow

PARSING_SECONDS = 120  # someone is waiting


def stored_markdown(store: Store, document: DocumentRow, first: int | None = None, last: int | None = None) -> str:
    """Return a version's text, masked if its library masks. Pages count as a hit's `page_from` does."""
    parsed_summary(document)
    try:
        parsed = load_pages(store, document)
    except NotFoundError:  # `kp gc` keeps the original of an earlier version, but not its pages
        parsed = _parsed_again(store, document)
    return as_markdown(parsed, first, last, document.page_offset)


def _parsed_again(store: Store, document: DocumentRow) -> ParsedDocument:
    with store.transaction() as db:
        settings = libraries.get(db, document.library).settings
    with store.blobs.local_path(document.blob_sha) as path:
        request = ParseRequest.for_library(path, store.settings.limits.within(PARSING_SECONDS), settings)
        parsed = parse_isolated(document.name, request)
    return mask_document(parsed) if settings.pii_mask else parsed
