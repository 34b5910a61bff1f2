"""The evaluation command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from knowledge_pipeline.cli.options import Json, pairs, store
from knowledge_pipeline.cli.output import emit, remark, say, show

app = typer.Typer()
MEASURES = (
    *("page_recall_at_5", "answer_at_3", "document_at_1", "characters_at_3"),
    *("ndcg_at_10", "recall_at_10", "mrr", "span_recall_at_5", "characters_at_5", "chunks"),
)


@app.command("eval", epilog="Example: kp eval questions.jsonl -l handbook")
def eval_strategies(
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[PATH]", help="A file of questions about the library, or a folder in BEIR's layout."),
    ] = None,
    library: Annotated[
        str | None,
        typer.Option("--library", "-l", metavar="NAME", help="The library to score; for BEIR, only its settings."),
    ] = None,
    strategies: Annotated[
        list[str] | None, typer.Option("--strategy", metavar="NAME", help="A chunk strategy. May repeat.")
    ] = None,
    modes: Annotated[
        list[str] | None,
        typer.Option("--mode", metavar="hybrid|dense|sparse", help="May repeat. All, or hybrid for a file."),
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
    questions: Annotated[int, typer.Option(help="How many an LLM writes, if there is no PATH.")] = 100,
    as_json: Json = False,
) -> None:
    """Score a library on a file of questions, or compare chunk strategies and search modes."""
    from knowledge_pipeline.api.admin.evaluation import Plan, evaluate, score_json
    from knowledge_pipeline.cli.progress import progress_display

    plan = Plan(
        path=path,
        queries_folder=queries,
        library=library,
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
        _say_misses(rows[0])
    counted = (
        "{questions} questions." if "misses" in rows[0] else "{queries} queries ({labels}) on {documents} documents."
    )
    remark(counted.format_map(rows[0]))
    for note in dict.fromkeys(note for row in rows for note in row["notes"]):
        remark(f"Note: {note}.")


def _say_misses(row: dict[str, Any]) -> None:
    if row.get("misses"):
        say(f"\nMissed by {row['strategy']}, {row['mode']} ({len(row['misses'])} of {row['questions']}):")
    for miss in row.get("misses", ()):
        pages = [f"p. {', '.join(map(str, miss['pages']))}"] if miss["pages"] else []
        found = "; ".join("{document} p. {page}".format_map(place) for place in miss["found"])
        say(f"{miss['number']}. {' '.join(miss['query'].split())}")
        say(f"   wanted: {' '.join([miss['document'], *pages])}" + (f": {miss['answer']}" if miss["answer"] else ""))
        say(f"   found:  {found or 'nothing'}")
