"""The evaluation command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from knowledge_pipeline.cli.options import Json, pairs, store
from knowledge_pipeline.cli.output import emit, print_stderr, say, say_comparison, show

app = typer.Typer()
MEASURES = (
    *("score", "page_recall_at_5", "answer_at_3", "span_recall_at_5", "unanswered", "document_at_1"),
    *("ndcg_at_10", "recall_at_10", "mrr", "characters_at_3", "characters_at_5", "chunks"),
)
MAX_QUESTIONS_SHOWN = 100  # `--json` has them all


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
        typer.Option("--mode", metavar="hybrid|dense|sparse", help="May repeat. By default all, or hybrid for a file."),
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
    questions: Annotated[
        int | None, typer.Option(help="How many an LLM writes, in place of the library's own. 100 if it has none.")
    ] = None,
    at_least: Annotated[
        list[str] | None, typer.Option(metavar="[MEASURE=]NUMBER", help="Exit with 1 if a score is lower. May repeat.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a library on its questions or a file of them, or compare chunk strategies and search modes."""
    from knowledge_pipeline.api.admin.evaluation import Evaluation, evaluate, floors_of, shortfalls
    from knowledge_pipeline.cli.progress import progress_display

    floors = floors_of(at_least or ())
    asked = Evaluation(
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
        for row in evaluate(store(), asked, on_progress):
            rows.append(row)
            if as_json:
                emit(row)
    if not as_json:
        columns = ("strategy", "mode", *(["fusion"] if fusions else []), *(key for key in MEASURES if key in rows[0]))
        show(rows, columns, as_json=False)
        _say_misses(rows[0])
        for row in (row for row in rows if "comparison" in row):
            say_comparison(f"{row['strategy']}, {row['mode']}", row["comparison"], row["changed"][:MAX_QUESTIONS_SHOWN])
    print_stderr("{questions} questions ({labels}) on {documents} documents.".format_map(rows[0]))
    for note in dict.fromkeys(note for row in rows for note in row["notes"]):
        print_stderr(f"Note: {note}.")
    if failures := shortfalls(rows, floors):
        print_stderr("\n".join(failures))
        raise typer.Exit(1)


def _say_misses(row: dict[str, Any]) -> None:
    if row["misses"]:
        say(f"\nMissed by {row['strategy']}, {row['mode']} ({len(row['misses'])} of {row['questions']}):")
    for miss in row["misses"][:MAX_QUESTIONS_SHOWN]:
        pages = [f"p. {', '.join(map(str, miss['pages']))}"] if miss["pages"] else []
        wanted = " ".join([miss["document"] or "nothing", *pages]) + (f": {miss['answer']}" if miss["answer"] else "")
        found = "; ".join("{document} p. {page}".format_map(place) for place in miss["found"])
        say(
            f"{miss['number']}. {' '.join(miss['query'].split())}\n   wanted: {wanted}\n   found:  {found or 'nothing'}"
        )
