"""Lists a stored document's tables, and answers questions to one. Cells are masked if the library masks."""

from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING

from knowledge_pipeline.analysis.dates import today
from knowledge_pipeline.api.citations import place
from knowledge_pipeline.api.markdown import stored_pages
from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.chunking.whole_tables import whole_tables
from knowledge_pipeline.document import PageKind, ParsedDocument
from knowledge_pipeline.editions.preference import Editions
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.parsing.formats import find_format
from knowledge_pipeline.store.catalog import editions
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.search.filters import Filter
from knowledge_pipeline.tables.records import Cell, Extreme, Unread, row_ranges
from knowledge_pipeline.tables.records import TableQuery as TableQuery

if TYPE_CHECKING:
    import pandas as pd

    from knowledge_pipeline.tables.sheet import Sheet

FEW_VALUES = 12  # a column with no more is categorical, and its values are shown for use in filters
TABLES_NAMED = 10
OLD_PARSER_NOTE = (
    "an earlier parser read this document, so merged or rounded cells may count as they are shown; run kp backfill"
)


@dataclass(frozen=True, slots=True)
class ColumnInfo:
    """A table's column. Its `type` is number, date or text. A text column lists its `values` if they are few."""

    name: str
    type: str
    unit: str | None = None
    values: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class TableInfo:
    """A table of a document. `table` is its number, `rows` counts its data rows, and `total_rows` lists its totals."""

    table: int
    caption: str
    section_title: str | None
    page_from: int
    page_to: int
    rows: int
    total_rows: str
    columns: list[ColumnInfo]


@dataclass(frozen=True, kw_only=True)
class TableAnswer:
    """The result of a query on one table.

    Attributes:
        rows: The result's rows, from the query's offset on.
        sources: For each of those, the table's rows that it was computed from, as up to 12 ranges.
        total: How many rows the whole result has.
        rows_used: How many of the table's rows passed the filter.
        total_rows_left_out: The table's rows that were skipped because they are totals.
        extremes: Up to 10 of the table's rows that hold each minimum or maximum.
        unread: For each column, the cells that were skipped because they hold no number or date.
    """

    library: str
    document_name: str
    table: int
    citation: str
    columns: list[str]
    rows: list[dict[str, Cell]]
    sources: list[str]
    total: int
    rows_used: int
    total_rows_left_out: str
    extremes: list[Extreme]
    unread: list[Unread]
    notes: list[str]
    superseded_by: str | None
    amended_by: tuple[str, ...]


def list_tables(store: Store, document: DocumentRow) -> list[TableInfo]:
    return tables_in(stored_pages(store, document), document.page_offset)


def tables_in(parsed: ParsedDocument, page_offset: int = 0) -> list[TableInfo]:
    return [_described(sheet, page_offset) for sheet in _sheets(parsed)]


def frames_of(parsed: ParsedDocument, page_offset: int = 0) -> "list[pd.DataFrame]":
    """Return each table's rows of data, with typed columns. `attrs` has its number, caption, section and pages."""
    frames = []
    for sheet in _sheets(parsed):
        frames.append(frame := sheet.frame())
        frame.attrs = {key: value for key, value in vars(_described(sheet, page_offset)).items() if key != "columns"}
    return frames


def query_table(
    store: Store, document: DocumentRow, number: int | None, query: TableQuery, grant: Grant
) -> TableAnswer:
    """Without a `number`, the table is the only one that has the query's columns."""
    import numpy as np

    from knowledge_pipeline.tables.query import run

    parsed = stored_pages(store, document)
    sheet = _chosen(_sheets(parsed), number, query, document.name)
    table, found = sheet.table, run(sheet, query)
    cited = found.used if query.aggregates else np.array(sorted(int(row) - 1 for row in found.sources), int)
    pieces = np.searchsorted(list(accumulate(table.lengths())), cited[[0, -1]], "right") if len(cited) else (0, -1)
    first, last = (table.pieces[piece].page - document.page_offset for piece in pieces)
    where = place(parsed.page_kind, first, last, table.section) + f", table {table.number}"
    rows = f", row{'s' * (len(cited) > 1)} {row_ranges(cited)}" if len(cited) else ""
    around, readable = Editions("", today()), Filter(groups=grant.groups_in(document.library))
    with store.snapshot() as db:
        around.add(editions.around(db, document.library_id, {document.name_id}, readable))
    return TableAnswer(
        library=document.library,
        document_name=document.name,
        table=table.number,
        citation=f"{document.library}/{document.name} (v{document.version}), {where}{rows}",
        columns=found.columns,
        rows=found.rows,
        sources=found.sources,
        total=found.total,
        rows_used=len(found.used),
        total_rows_left_out=found.totals_left_out,
        extremes=found.extremes,
        unread=list(found.unread.values()),
        notes=found.notes + [OLD_PARSER_NOTE] * (query.aggregates and _is_from_older_parser(document)),
        superseded_by=around.superseded_by(document.name_id),
        amended_by=around.amended_by(document.name_id),
    )


def _is_from_older_parser(document: DocumentRow) -> bool:
    row = find_format(document.name)
    return row is not None and (document.recipe or {}).get(f"{row.name} parser", row.version) != row.version


def remarks_on(answer: TableAnswer) -> list[str]:
    """Return the caveats to show beside the rows."""
    remarks = [f"this document is superseded by {answer.superseded_by}"] if answer.superseded_by else []
    remarks += [*(f"this document is amended by {name}" for name in answer.amended_by), *answer.notes]
    if len(answer.rows) < answer.total:
        remarks.append(f"{len(answer.rows):,} of {answer.total:,} rows are shown; give an offset or a limit for more")
    if answer.total_rows_left_out:
        remarks.append(f"rows of totals were left out: {answer.total_rows_left_out}")
    for each in answer.unread:
        named = "; ".join(f"row {row}: {cell!r}" for row, cell in each.cells.items())
        remarks.append(f"cells of {each.column} that could not be read, and were left out: {each.count:,} ({named})")
    for extreme in answer.extremes:
        cells = ", ".join(f"{name}={cell}" for name, cell in extreme.cells.items() if cell)
        remarks.append(f"{extreme.of} is in row {extreme.row}: {cells}")
    return remarks


def _sheets(parsed: ParsedDocument) -> "list[Sheet]":
    if not (tables := whole_tables(parsed)):
        return []
    from knowledge_pipeline.tables.sheet import Sheet

    return [Sheet(table, has_whole_header=parsed.page_kind is PageKind.SHEET) for table in tables]


def _chosen(sheets: "list[Sheet]", number: int | None, query: TableQuery, name: str) -> "Sheet":
    if not sheets:
        raise NotFoundError(f"{name} has no tables")
    if number is not None:
        if not 1 <= number <= len(sheets):
            raise NotFoundError(f"{name} has no table {number}; its tables are 1 to {len(sheets)}")
        return sheets[number - 1]
    needed = [*query.group_by, *query.columns, *(column for _, column in query.functions())]
    fitting = [sheet for sheet in sheets if all(map(sheet.find, needed))] or sheets
    if len(fitting) == 1:
        return fitting[0]
    named = "; ".join(
        f"{each.table.number}: {each.table.caption or each.table.section or 'untitled'}"
        f" ({', '.join(column.name[:40] for column in each.columns[:TABLES_NAMED])})"
        for each in fitting[:TABLES_NAMED]
    )
    raise UsageError(f"{name} has {len(sheets)} tables, so say which `table`. {named}")


def _described(sheet: "Sheet", page_offset: int) -> TableInfo:
    table, is_data, columns = sheet.table, sheet.is_data, []
    for column in sheet.columns:
        may_be_few = column.type == "text" and len(set(column.sample)) <= 2 * FEW_VALUES
        values = [value for value in column.texts[is_data].unique() if value] if may_be_few else []
        is_categorical = len(values) <= min(FEW_VALUES, is_data.sum() / 2) and all(len(value) <= 40 for value in values)
        columns.append(ColumnInfo(column.name, column.type, column.unit, tuple(values) if is_categorical else ()))
    return TableInfo(
        table=table.number,
        caption=table.caption,
        section_title=table.section,
        page_from=table.pieces[0].page - page_offset,
        page_to=table.pieces[-1].page - page_offset,
        rows=int(is_data.sum()),
        total_rows=row_ranges(sheet.is_total.nonzero()[0]),
        columns=columns,
    )
