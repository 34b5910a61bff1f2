"""The asset `pages`: parses the original in a worker process."""

from collections.abc import Mapping
from functools import partial

from knowledge_pipeline.background import usable_cores
from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.ingest.stages.encoding import warm_up
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.parsing.dispatch import parse_isolated
from knowledge_pipeline.parsing.formats import format_of
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store.caches import artefacts
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store


def pages(work: Work) -> Output[ParsedDocument]:
    """Pages of headings, paragraphs, tables and code, with their boxes."""
    store, document, settings = work.store, work.document, work.settings
    load_model = partial(warm_up, store, settings)
    was_prefetched = work.attempt.run.prefetched(document.partition_key, work.key(pages), load_model)
    found = work.cached(pages, ParsedDocument, lambda: parse_original(store, document, settings, work.is_forced(pages)))
    parsed = found.value
    facts = {
        "pages": len(parsed.pages),
        "page_kind": parsed.page_kind.value,
        "blocks": sum(len(page.blocks) for page in parsed.pages),
        "parsed": found.is_new or was_prefetched,
        "notes": [str(note) for note in parsed.notes],
    }
    return Output(parsed, facts, found.digest)


def parse_original(
    store: Store, document: DocumentRow, settings: LibrarySettings, is_forced: bool = False
) -> ParsedDocument:
    layouts = {} if is_forced else _current_layouts(store, document)
    with store.blobs.local_path(document.blob_sha) as path:
        request = ParseRequest.for_library(path, store.settings.limits, settings, layouts=layouts, cores=usable_cores())
        return parse_isolated(document.name, request)


def _current_layouts(store: Store, document: DocumentRow) -> Mapping[str, str]:
    """Return the page layouts of the current version, most of which an edited file can reuse."""
    declared = format_of(document.name)
    if "ocr" not in declared.settings:
        return {}
    with store.transaction() as db:
        for old in documents.versions(db, document.library_id, document.name):
            if old.is_current and old.summary and (old.recipe or {}).get(f"{declared.name} parser") == declared.version:
                parsed = artefacts.load(db, old.summary.artefacts["pages"], ParsedDocument)
                return parsed.layouts if parsed else {}
    return {}
