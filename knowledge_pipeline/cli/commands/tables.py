"""Commands on a document's tables."""

from typing import Annotated, Any

import typer

from knowledge_pipeline.cli.options import DEFAULT_LIBRARY, AsGroups, Json, LibraryName, grant_for, store
from knowledge_pipeline.cli.output import emit, print_stderr, show

app = typer.Typer()
Name = Annotated[str, typer.Argument(help="The document's name, as `kp documents` shows it.")]
Several = list[str] | None


def _columns(flag: str, about: str) -> object:
    return typer.Option(flag, metavar="COLUMN", help=f"{about}. May repeat.")


@app.command(epilog="Example: kp tables prices.xlsx -l handbook")
def tables(name: Name, library: LibraryName = DEFAULT_LIBRARY, groups: AsGroups = None, as_json: Json = False) -> None:
    """List a document's tables, with their columns and counts of rows."""
    from knowledge_pipeline.api.documents import get_version
    from knowledge_pipeline.api.tables import list_tables

    found = list_tables(store(), get_version(store(), library, name, None, grant_for(groups)))
    brief = (vars(each) | {"columns": [f"{c.name} ({c.type})" for c in each.columns]} for each in found)
    shown = ("table", "section_title", "caption", "page_from", "page_to", "rows", "columns")
    show(found if as_json else brief, shown, as_json, "It has no tables.")


@app.command(epilog="Example: kp table prices.xlsx --where Kind=Valves --group-by Supplier --sum Stock --sort=-Stock")
def table(
    name: Name,
    library: LibraryName = DEFAULT_LIBRARY,
    *,
    number: Annotated[int | None, typer.Option("--table", metavar="N", help="Its number in `kp tables`.")] = None,
    where: Annotated[
        Several,
        typer.Option(metavar="CONDITION", help="Kind=A, Kind!=A, 'Kind in A,B', 'Due<2024-03', Name~part. May repeat."),
    ] = None,
    group_by: Annotated[Several, _columns("--group-by", "Give a row for each value")] = None,
    count: Annotated[bool, typer.Option("--count", help="Count the rows. Every aggregate does.")] = False,
    sums: Annotated[Several, _columns("--sum", "Add it up")] = None,
    means: Annotated[Several, _columns("--mean", "Average it")] = None,
    least: Annotated[Several, _columns("--min", "Find its least value")] = None,
    most: Annotated[Several, _columns("--max", "Find its greatest value")] = None,
    columns: Annotated[Several, _columns("--column", "Show only these")] = None,
    sort: Annotated[Several, _columns("--sort", "Sort by it; 'COLUMN desc' or -COLUMN falls")] = None,
    offset: Annotated[int, typer.Option(help="Skip this many rows of the result.")] = 0,
    limit: Annotated[int, typer.Option(help="Show at most this many.")] = 50,
    groups: AsGroups = None,
    as_json: Json = False,
) -> None:
    """Filter, sort and aggregate a document's table, and cite the rows that were used."""
    from knowledge_pipeline.api.documents import get_version
    from knowledge_pipeline.api.masked_names import masked_for
    from knowledge_pipeline.api.tables import TableQuery, query_table, remarks_on

    lists = {"where": where, "group_by": group_by, "sum": sums, "mean": means, "min": least, "max": most}
    asked: dict[str, Any] = lists | {"columns": columns, "sort": sort}
    query, grant = TableQuery(**asked, count=count, offset=offset, limit=limit), grant_for(groups)
    answer = query_table(store(), get_version(store(), library, name, None, grant), number, query, grant)
    answer = masked_for(store(), grant, answer, [library])
    if as_json:
        emit(answer)
        return
    shown = ({key: "" if cell is None else str(cell) for key, cell in row.items()} for row in answer.rows)
    show(shown, answer.columns, as_json=False, if_none="No row matches.")
    print_stderr(f"Source: {answer.citation}")
    for line in remarks_on(answer):
        print_stderr(f"Note: {line}.")
