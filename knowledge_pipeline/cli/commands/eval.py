"""The evaluation command."""

from pathlib import Path
from typing import Annotated

import typer

from knowledge_pipeline.cli.options import DEFAULT_LIBRARY, Json, pairs, store
from knowledge_pipeline.cli.output import emit, remark, show

app = typer.Typer()
MEASURES = ("ndcg_at_10", "recall_at_10", "mrr", "span_recall_at_5", "characters_at_5", "chunks")


@app.command("eval", epilog="Example: kp eval scifact/ --strategy recursive --strategy fixed")
def eval_strategies(
    folder: Annotated[Path | None, typer.Argument(metavar="[FOLDER]", help="A labelled set in BEIR's layout.")] = None,
    library: Annotated[
        str | None,
        typer.Option("--library", "-l", metavar="NAME", help="Its settings apply; with no FOLDER, its documents too."),
    ] = None,
    strategies: Annotated[
        list[str] | None, typer.Option("--strategy", metavar="NAME", help="A chunk strategy. May repeat.")
    ] = None,
    modes: Annotated[
        list[str] | None, typer.Option("--mode", metavar="hybrid|dense|sparse", help="All by default. May repeat.")
    ] = None,
    fusions: Annotated[
        list[str] | None, typer.Option("--fusion", metavar="weighted|rrf", help="Of hybrid mode. May repeat.")
    ] = None,
    queries: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Take queries and labels from another folder.")
    ] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as chunk_size=300. May repeat.")
    ] = None,
    questions: Annotated[int, typer.Option(help="How many an LLM writes, if there is no FOLDER.")] = 100,
    as_json: Json = False,
) -> None:
    """Score chunk strategies and search modes, on labelled queries or on an LLM's questions about a library."""
    from knowledge_pipeline.api.admin.evaluation import Plan, evaluate, score_json
    from knowledge_pipeline.cli.progress import progress_display

    plan = Plan(
        folder=folder,
        queries_folder=queries,
        library=library or (None if folder else DEFAULT_LIBRARY),
        strategies=strategies or (),
        modes=modes or (),
        fusions=fusions or (),
        changes=pairs(changes),
        questions=questions,
    )
    rows = []
    with progress_display() as on_progress:
        for row in map(score_json, evaluate(store(), plan, on_progress)):
            rows.append(row)
            if as_json:
                emit(row)
    if not as_json:
        columns = ("strategy", "mode", *(["fusion"] if fusions else []), *(key for key in MEASURES if key in rows[0]))
        show(rows, columns, as_json=False)
    remark("{queries} queries ({labels}) on {documents} documents.".format_map(rows[0]))
    for note in dict.fromkeys(note for row in rows for note in row["notes"]):
        remark(f"Note: {note}.")
