"""The asset `scan_pages`."""

from knowledge_pipeline.ingest.stages.pages import pages
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.store.caches.artefacts import key_of


def scan_pages(work: Work) -> Output[tuple[int, ...]]:
    """The pages that show something but have no usable text layer."""
    parsed = work.value(pages)
    facts = {"scan_pages": len(parsed.scan_pages), "is_scanned": parsed.is_scanned}
    return Output(parsed.scan_pages, facts, key_of("scan_pages", work.document.blob_sha, parsed.scan_pages))
