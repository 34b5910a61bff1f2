"""A library's report and its export. They cover every document, whoever its readers are, so they are the owner's."""

from typing import Any

from knowledge_pipeline.api.admin import reports
from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import LibraryName, TheStore, guarded

owning = guarded(auth.library_owner, "/api/v1/kb/{kb_id}", "Libraries")
routers = (owning,)


@owning.get("/report")
def read_report(store: TheStore, kb_id: LibraryName) -> dict[str, str]:
    """Return the `html` of the library's latest report."""
    return {"html": reports.latest_report(store, kb_id)}


@owning.post("/export")
def export_library(store: TheStore, kb_id: LibraryName) -> dict[str, Any]:
    """Write the library's export to the server's data folder, and return what `kp export` prints."""
    return as_json(reports.export_library(store, kb_id))
