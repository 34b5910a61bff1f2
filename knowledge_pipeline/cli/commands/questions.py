"""Commands that manage the questions which a library is scored on."""

from pathlib import Path
from typing import Annotated

import typer

from knowledge_pipeline.cli.options import DEFAULT_LIBRARY, Json, LibraryName, group, store
from knowledge_pipeline.cli.output import print_stderr, show

app = group("questions", "Keep the questions that a library is scored on.", "kp questions add faq.csv -l handbook")
COLUMNS = ("id", "query", "documents", "pages", "answer", "flag")


@app.command(epilog="Example: kp questions add faq.csv -l handbook")
def add(
    file: Annotated[Path, typer.Argument(help="CSV, JSON or JSON lines, as `kp eval` takes.", readable=False)],
    library: LibraryName = DEFAULT_LIBRARY,
    as_json: Json = False,
) -> None:
    """Add a file's questions. Adding one again replaces it, and clears its flag."""
    from knowledge_pipeline.api.questions import add_file

    show(add_file(store(), library, file), COLUMNS, as_json)


@app.command("list", epilog="Example: kp questions list -l handbook")
def list_questions(library: LibraryName = DEFAULT_LIBRARY, as_json: Json = False) -> None:
    """List the questions. One whose document changed or left is flagged, and is not scored."""
    from knowledge_pipeline.api import questions

    found = questions.list_questions(store(), library)
    show(found, COLUMNS, as_json, f"{library} has no questions; `kp questions add FILE` adds some.")
    if any(each.flag for each in found):
        print_stderr("A flagged question is not scored. Check its labels and add it again, or remove it.")


@app.command(epilog="Example: kp questions remove 7 12 -l handbook")
def remove(
    ids: Annotated[list[int], typer.Argument(metavar="ID...", help="As `kp questions list` shows them.")],
    library: LibraryName = DEFAULT_LIBRARY,
    as_json: Json = False,
) -> None:
    """Remove questions."""
    from knowledge_pipeline.api.questions import remove_questions

    show(remove_questions(store(), library, ids), COLUMNS, as_json)
