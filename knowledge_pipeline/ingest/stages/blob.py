"""The asset `blob`. Admission has stored the file, so this only checks that it is there."""

from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work


def blob(work: Work) -> Output[None]:
    """The original file, stored under its sha256 and never changed."""
    document = work.document
    if not work.store.blobs.exists(document.blob_sha):
        raise work.store.blobs.missing(f"the stored original of {document.name}")
    return Output(None, {"version": document.version, "bytes": document.size}, document.blob_sha)
