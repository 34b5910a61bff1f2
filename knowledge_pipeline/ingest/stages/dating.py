"""The asset `dating`. It is not cached, since computing it costs less than reading a cache."""

from knowledge_pipeline.editions.dating import Dating, dating_of
from knowledge_pipeline.editions.likeness import Fingerprint, fingerprint_of
from knowledge_pipeline.ingest.stages.pages import pages
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work


def dating(work: Work) -> Output[tuple[Dating, Fingerprint]]:
    """The document's own date, whether it is a draft, and the fingerprint by which its other editions are found."""
    name, parsed = work.document.name, work.value(pages)
    found = dating_of(name, parsed)
    facts = {"date": str(found.date or ""), "date_from": found.date_from or "", "is_draft": found.is_draft}
    return Output((found, fingerprint_of(name, parsed)), facts)
