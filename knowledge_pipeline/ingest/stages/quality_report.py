"""The asset `quality_report`. Every later text stage depends on it, so an empty document stops here."""

from knowledge_pipeline.document import Quality
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.stages.chunks import chunks
from knowledge_pipeline.ingest.stages.pages import pages
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.quality import assess


def quality_report(work: Work) -> Output[Quality]:
    """Findings on the parse and the chunks, and counts of personal data. Only emptiness stops a document."""
    parsed, cut = work.value(pages), work.value(chunks).cut
    if not cut.chunks and not parsed.scan_pages:
        raise IngestError(ErrorCode.PARSED_EMPTY, f"{work.document.name} is empty: it gave no chunk")
    quality = work.cached(quality_report, Quality, lambda: assess(parsed, cut)).value
    findings = [[finding.check, finding.severity, finding.message] for finding in quality.findings]
    return Output(quality, {"characters": quality.characters, "findings": findings, "pii": dict(quality.pii)})
