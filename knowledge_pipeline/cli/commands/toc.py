"""The command that reads a file's table of contents."""

from pathlib import Path
from typing import Annotated

import typer

from knowledge_pipeline.cli.options import Json
from knowledge_pipeline.cli.output import emit, print_stderr, say

app = typer.Typer()


@app.command(epilog="Example: kp toc book.pdf --json > toc.json && kp ingest book.pdf --toc toc.json")
def toc(
    file: Annotated[Path, typer.Argument(help="A PDF or CHM file.", readable=False)],
    ignore_bookmarks: Annotated[
        bool, typer.Option("--ignore-bookmarks", help="Read a PDF's printed contents even if it has bookmarks.")
    ] = False,
    pages: Annotated[
        str | None, typer.Option(metavar="FIRST-LAST", help="The physical pages that hold the printed contents.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show a file's sections in printed pages, with no database or LLM. `kp ingest --toc` takes the JSON back."""
    from knowledge_pipeline.api.contents import contents_of_file, contents_to_json, page_range

    contents = contents_of_file(file, not ignore_bookmarks, None if pages is None else page_range(pages))
    if not contents.sections:
        print_stderr(f"No table of contents was found in {file}; name its pages with --pages, or write one by hand.")
    if as_json:
        emit(contents_to_json(contents))
    elif contents.sections:
        say(f"page_offset {contents.page_offset}")
        for section in contents.sections:
            say(f"{section.page_from:>5}-{section.page_to:<5} {'  ' * (section.level - 1)}{section.title}")
