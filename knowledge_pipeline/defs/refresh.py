"""The job that brings one library up to date, for users of the Dagster UI."""

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.resources import KnowledgeBase
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.versions.staleness import request_refresh


class RefreshConfig(dg.Config):
    library: str = "default"


def definitions(names: Names) -> dg.Definitions:
    @dg.op(name=names.of("queue_stale_documents"))
    def queue_stale_documents(
        context: dg.OpExecutionContext, config: RefreshConfig, knowledge_base: KnowledgeBase
    ) -> None:
        try:
            queued = request_refresh(knowledge_base.store, config.library)
        except IngestError as error:
            raise dg.Failure(error.message) from None
        context.add_output_metadata({"library": config.library, "documents": len(queued)})

    @dg.job(**names.job("refresh_library"))
    def refresh_library() -> None:
        """Queue a library's stale documents. `documents_sensor` then runs them in ranges, within the pool's limit."""
        queue_stale_documents()

    return dg.Definitions(jobs=[refresh_library])
