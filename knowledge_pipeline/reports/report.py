"""Writes a library's report as a page and as a spreadsheet."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from knowledge_pipeline.reports.folder_lock import locked_folder
from knowledge_pipeline.reports.paths import library_folder
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.atomic import write_whole
from knowledge_pipeline.store.upkeep import changes

if TYPE_CHECKING:
    from knowledge_pipeline.reports.tables import LibraryReport

PAGE, SPREADSHEET = "report.html", "report.csv"


@dataclass(frozen=True, slots=True)
class WrittenReport:
    report: "LibraryReport"
    html: Path
    csv: Path


def write_report(
    store: Store, library: str, where: Path | None = None, is_whole: bool = False, is_rewrite: bool = False
) -> WrittenReport:
    """Write both files. `where` is a folder, by default the library's, or the path of either file.

    The next report lists what changed since this one, unless this one only rewrites an earlier report.
    """
    from knowledge_pipeline.reports.page import render_page
    from knowledge_pipeline.reports.spreadsheet import render_csv
    from knowledge_pipeline.reports.tables import build_report

    html, csv = _files((where or library_folder(store.settings, library) / PAGE).absolute())
    with locked_folder(store, html.parent):
        report = build_report(store, library, is_whole)
        write_whole(html, render_page(report, store.settings.service_url).encode())
        write_whole(csv, render_csv(report))
    if not is_rewrite:
        with store.transaction() as db:
            figures = report.totals | report.state.scores.scores
            changes.save_reported(db, report.state.library_id, report.made_at, figures)
    return WrittenReport(report, html, csv)


def _files(where: Path) -> tuple[Path, Path]:
    if where.suffix.lower() in (".html", ".htm"):
        return where, where.with_suffix(".csv")
    if where.suffix.lower() == ".csv":
        return where.with_suffix(".html"), where
    return where / PAGE, where / SPREADSHEET
