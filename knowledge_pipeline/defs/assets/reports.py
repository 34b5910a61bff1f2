"""The unpartitioned assets that write files: the daily report and the export."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote

import dagster as dg
from pydantic import Field

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.session import session_of
from knowledge_pipeline.errors import IngestError, NotFoundError
from knowledge_pipeline.reports.export import Export, export_library
from knowledge_pipeline.reports.report import WrittenReport, write_report
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.database import Store

MOST_ROWS = 100  # a table in the event log is cut to this; the files have every row
TABLES = ("formats", "failures", "findings", "stale", "duplicates", "pii", "chunk_lengths")
WORST_COLUMNS = ["library", "name", "status", "concern", "error", "findings", "changed"]
Result = TypeVar("Result")


class WhichLibraries(dg.Config):
    library: str | None = Field(None, description="One library, in place of them all.")


def library_asset(names: Names, name: str, **options: Any) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """Define an unpartitioned asset that follows `index`."""
    options |= {"key": names.key(name), "deps": [names.key("index")], "group_name": names.of("reports")}
    return lambda compute: dg.asset(compute, required_resource_keys={names.session}, **options)


def definitions(names: Names) -> dg.Definitions:
    @library_asset(names, "library_report", kinds={"pandas"})
    def library_report(context: dg.AssetExecutionContext, config: WhichLibraries) -> dg.MaterializeResult[Any]:
        """Documents by status and format, failures, staleness, duplicates, personal data and chunk lengths."""
        store = session_of(context, names).store
        written = list(for_each_library(store, config.library, write_report).values())
        rows = [{"library": each.report.library, **each.report.totals, "html": str(each.html)} for each in written]
        metadata = _links(store, written) | _overview(rows, config.library) | _report_tables(written)
        return dg.MaterializeResult(metadata=metadata)

    @library_asset(names, "library_export")
    def library_export(context: dg.AssetExecutionContext, config: WhichLibraries) -> dg.MaterializeResult[Any]:
        """The originals, a manifest and the chunks of each library, in the data folder's `libraries/`."""
        exports = for_each_library(session_of(context, names).store, config.library, export_library).values()
        for error in [error for export in exports for error in export.errors][:MOST_ROWS]:
            context.log.warning("%s", error.message)
        return dg.MaterializeResult(metadata=_overview(list(map(_export_row, exports)), config.library))

    reporting = dg.define_asset_job(selection=[library_report], **names.job("report_libraries"))
    daily = names.schedule("daily_library_report", reporting, "0 0 * * *")
    return dg.Definitions([library_report, library_export], jobs=[reporting, export_job(names)], schedules=[daily])


@cache  # a sensor must name the same object that is defined
def export_job(names: Names) -> Any:
    return dg.define_asset_job(selection=[names.key("library_export")], **names.job("export_libraries"))


def for_each_library(store: Store, only: str | None, work: Callable[[Store, str], Result]) -> dict[str, Result]:
    """Return each library's result by its name. If the work fails for one, do the others and then fail the run."""
    with store.transaction() as db:
        chosen = [only] if only else [library.name for library in libraries.every(db)]
    results, faults = {}, []
    for library in chosen:
        try:
            results[library] = work(store, library)
        except IngestError as error:
            if only or not isinstance(error, NotFoundError):  # else it was deleted meanwhile
                faults.append(error.message)
    if faults:
        raise dg.Failure("\n".join(faults))
    return results


def _export_row(export: Export) -> dict[str, Any]:
    counts = {count: getattr(export, count) for count in ("documents", "chunks", "copied", "removed")}
    return {"library": export.library, **counts, "errors": len(export.errors), "folder": str(export.folder)}


def _overview(rows: Sequence[Mapping[str, Any]], only: str | None) -> dict[str, Any]:
    """Return a row per library, and totals to plot. A run for one library reports its totals under that name."""
    totals: Counter[str] = Counter()
    for row in rows:
        totals.update({f"{only}/{key}" if only else key: n for key, n in row.items() if isinstance(n, int)})
    return {**totals, "libraries": table_of(rows) if rows else "There is no library yet."}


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
    tables = {"worst_documents": worst_first(joined("worst"))[WORST_COLUMNS]} | {
        f"{t}_table": joined(t) for t in TABLES
    }
    return {label: table_of(records(table.head(MOST_ROWS))) for label, table in tables.items() if not table.empty}


def table_of(rows: Sequence[Mapping[str, Any]]) -> dg.TableMetadataValue:
    columns = [dg.TableColumn(key, "string" if cell is None else type(cell).__name__) for key, cell in rows[0].items()]
    return dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows], dg.TableSchema(columns))
