"""A library's report."""

from knowledge_pipeline.api.admin import reports
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import LibraryName, TheStore, guarded

# It names failed and refused files, which is for those who may change the library.
writing = guarded(auth.writer, "/api/v1/kb/{kb_id}", "Libraries")
routers = (writing,)


@writing.get("/report")
def read_report(store: TheStore, kb_id: LibraryName) -> dict[str, str]:
    """Return the `html` of the library's latest report."""
    return {"html": reports.latest_report(store, kb_id)}
