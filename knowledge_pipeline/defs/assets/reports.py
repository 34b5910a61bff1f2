"""The unpartitioned assets that write libraries out: the daily report and the export."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote

import dagster as dg
from pydantic import Field

from knowledge_pipeline.defs.names import WITHOUT_DEBUG, Names
from knowledge_pipeline.defs.session import session_of
from knowledge_pipeline.errors import IngestError, NotFoundError
from knowledge_pipeline.reports.export import Export, export_library
from knowledge_pipeline.reports.report import WrittenReport, write_report
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.database import Store

MOST_ROWS = 100  # of a table in the event log; the files have them all
TABLES = ("formats", "failures", "findings", "stale", "duplicates", "pii", "chunk_lengths")
OF_WORST = ["library", "name", "status", "concern", "error", "findings", "changed"]
Written = TypeVar("Written")


class WhichLibraries(dg.Config):
    library: str | None = Field(None, description="One library, in place of them all.")


def definitions(names: Names) -> dg.Definitions:
    index, group = [names.key("index")], names.of("reports")

    @dg.asset(
        key=names.key("library_report"),
        required_resource_keys={names.session},
        deps=index,
        group_name=group,
        kinds={"pandas"},
    )
    def library_report(context: dg.AssetExecutionContext, config: WhichLibraries) -> dg.MaterializeResult[Any]:
        """Documents by status and format, failures, staleness, duplicates, personal data and chunk lengths."""
        store = session_of(context, names).store
        written = for_each_library(store, config.library, write_report)
        rows = [{"library": each.report.library, **each.report.totals, "html": str(each.html)} for each in written]
        return dg.MaterializeResult(
            metadata=_links(store, written) | _overview(rows, config.library) | _report_tables(written)
        )

    @dg.asset(key=names.key("library_export"), required_resource_keys={names.session}, deps=index, group_name=group)
    def library_export(context: dg.AssetExecutionContext, config: WhichLibraries) -> dg.MaterializeResult[Any]:
        """The originals, a manifest and the chunks of each library, in the data folder's `libraries/`."""
        exports = for_each_library(session_of(context, names).store, config.library, export_library)
        for error in [error for export in exports for error in export.errors][:MOST_ROWS]:
            context.log.warning("%s", error.message)
        return dg.MaterializeResult(metadata=_overview(list(map(_export_row, exports)), config.library))

    reporting = dg.define_asset_job(selection=[library_report], **names.job("report_libraries"))
    daily = dg.ScheduleDefinition(
        name=names.of("daily_library_report"),
        job=reporting,
        run_config=WITHOUT_DEBUG,
        cron_schedule="0 0 * * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(
        assets=[library_report, library_export], jobs=[reporting, export_job(names)], schedules=[daily]
    )


@cache  # a sensor must name the same object that is defined
def export_job(names: Names) -> Any:
    return dg.define_asset_job(selection=[names.key("library_export")], **names.job("export_libraries"))


def for_each_library(store: Store, only: str | None, write: Callable[[Store, str], Written]) -> list[Written]:
    """Write each library. If one cannot be written, write the others and then fail the run."""
    with store.transaction() as db:
        chosen = [only] if only else [library.name for library in libraries.every(db)]
    written, faults = [], []
    for library in chosen:
        try:
            written.append(write(store, library))
        except IngestError as error:
            if only or not isinstance(error, NotFoundError):  # else it was deleted meanwhile
                faults.append(error.message)
    if faults:
        raise dg.Failure("\n".join(faults))
    return written


def _export_row(export: Export) -> dict[str, Any]:
    counts = {count: getattr(export, count) for count in ("documents", "chunks", "copied", "removed")}
    return {"library": export.library, **counts, "errors": len(export.errors), "folder": str(export.folder)}


def _overview(rows: Sequence[Mapping[str, Any]], only: str | None) -> dict[str, Any]:
    """Return a row per library, and totals to plot. A run for one library reports its totals under that name."""
    totals: Counter[str] = Counter()
    for row in rows:
        totals.update({f"{only}/{key}" if only else key: n for key, n in row.items() if isinstance(n, int)})
    return {**totals, "libraries": _table(rows) if rows else "There is no library yet."}


def _links(store: Store, written: Sequence[WrittenReport]) -> dict[str, Any]:
    service = store.settings.service_url.rstrip("/")
    shown = [each.report.library for each in written[:MOST_ROWS]]
    return {f"report/{name}": dg.MetadataValue.url(f"{service}/#/reports/{quote(name, safe='')}") for name in shown}


def _report_tables(written: Sequence[WrittenReport]) -> dict[str, Any]:
    import pandas as pd

    from knowledge_pipeline.reports.tables import records, worst_first

    def joined(table: str) -> pd.DataFrame:
        parts = {each.report.library: getattr(each.report, table).head(MOST_ROWS) for each in written}
        return pd.DataFrame(pd.concat(parts, names=["library"])).reset_index("library")

    if not written:
        return {}
    tables = {"worst_documents": worst_first(joined("worst"))[OF_WORST]} | {f"{t}_table": joined(t) for t in TABLES}
    return {label: _table(records(table.head(MOST_ROWS))) for label, table in tables.items() if not table.empty}


def _table(rows: Sequence[Mapping[str, Any]]) -> dg.TableMetadataValue:
    columns = [
        dg.TableColumn(name, "string" if value is None else type(value).__name__) for name, value in rows[0].items()
    ]
    return dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows], dg.TableSchema(columns))
