"""Writes a library's report or its export."""

from pathlib import Path
from typing import Any

from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.reports.export import export_library
from knowledge_pipeline.reports.paths import library_folder
from knowledge_pipeline.reports.report import PAGE, write_report
from knowledge_pipeline.store.database import Store

__all__ = ["export_library", "latest_report", "report"]


def report(store: Store, library: str, where: Path | None = None, is_whole: bool = False) -> dict[str, Any]:
    """Write the report, and give its files and totals."""
    written = write_report(store, library, where, is_whole)
    return {"library": library, "html": written.html, "csv": written.csv, **written.report.totals}


def latest_report(store: Store, library: str) -> str:
    """Return the HTML of the library's latest report in the data folder."""
    try:
        return (library_folder(store.settings, library) / PAGE).read_text(encoding="utf-8")
    except FileNotFoundError:
        raise NotFoundError(f"{library} has no report yet; `kp report` writes one, as Dagster does daily") from None
