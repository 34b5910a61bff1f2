"""Rewrites the export and the report in the data folder, so that they hold nothing purged or unmasked."""

import logging
from contextlib import suppress
from pathlib import Path

from knowledge_pipeline.errors import IngestError, NotFoundError
from knowledge_pipeline.reports.export import export_library
from knowledge_pipeline.reports.export_folder import ExportFolder
from knowledge_pipeline.reports.folder_lock import locked_folder
from knowledge_pipeline.reports.paths import library_folder
from knowledge_pipeline.reports.report import PAGE, SPREADSHEET, write_report
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.folders import EXPORT_LEDGER

log = logging.getLogger(__name__)


def refresh_export_and_report(store: Store, library: str) -> None:
    """Write the export and the report again if they exist. If that fails, as for a deleted library, remove them."""
    folder = library_folder(store.settings, library)
    with locked_folder(store, folder):  # this waits for a writer that read the store before the purge
        has_export = (folder / EXPORT_LEDGER).exists()
        has_report = (folder / PAGE).exists() or (folder / SPREADSHEET).exists()
    try:
        if has_export:
            export_library(store, library)
        if has_report:
            write_report(store, library, is_rewrite=True)
    except IngestError as error:
        _remove(store, library, folder)
        if not isinstance(error, NotFoundError):
            log.warning("The export and report in %s were removed, not written again: %s", folder, error.message)


def _remove(store: Store, library: str, folder: Path) -> None:
    with locked_folder(store, folder):
        for file in (PAGE, SPREADSHEET):
            (folder / file).unlink(missing_ok=True)
        if (folder / EXPORT_LEDGER).exists():
            ExportFolder(folder, library).remove()
        with suppress(OSError):  # it holds something else
            folder.rmdir()
