"""Writes a library's report or its export."""

from pathlib import Path
from typing import Any

from knowledge_pipeline.reports.export import export_library
from knowledge_pipeline.reports.report import write_report
from knowledge_pipeline.store.database import Store

__all__ = ["export_library", "report"]


def report(store: Store, library: str, where: Path | None = None) -> dict[str, Any]:
    """Write the report, and give its files and totals."""
    written = write_report(store, library, where)
    return {"library": library, "html": written.html, "csv": written.csv, **written.report.totals}
