"""The command that shows how a file is read."""

from pathlib import Path
from typing import Annotated

import typer

from knowledge_pipeline.api.citations import place
from knowledge_pipeline.cli.options import Json, Pages, pairs
from knowledge_pipeline.cli.output import emit, print_stderr, say
from knowledge_pipeline.errors import UsageError

app = typer.Typer()


@app.command(epilog="Example: kp parse report.pdf --set chunk_size=800 --json")
def parse(
    files: Annotated[list[str], typer.Argument(metavar="FILE...")],
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A library's setting. May repeat.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the text as Markdown, not in chunks.")] = False,
    pages: Pages = None,
    as_json: Json = False,
) -> None:
    """Parse and chunk files, with no database or model."""
    from knowledge_pipeline.api import parse
    from knowledge_pipeline.api.contents import page_range

    if markdown:
        for file in files:
            text = parse.parse_markdown(Path(file), pairs(changes), *(page_range(pages) if pages else (None, None)))
            emit({"file": file, "markdown": text}) if as_json else say(text)
        return
    if pages:
        raise UsageError("--pages goes with --markdown")
    failed = False
    for file in files:
        result = parse.parse(file, settings=pairs(changes))
        failed |= result.error is not None
        if as_json:
            emit(result)
        elif result.error:
            print_stderr(f"Error: {result.error.message}")
        else:
            say(f"{result.file}: {result.pages} pages, {len(result.scan_pages)} scanned, {len(result.chunks)} chunks")
            if result.unread_pages:
                say(f"No text was read from these pages: {', '.join(map(str, result.unread_pages))}")
            for note in result.notes:
                say(note)
            for chunk in result.chunks:
                say(f"\n--- {place(result.page_kind, chunk.page_from, chunk.page_to, chunk.section_title)}")
                say(chunk.content)
    raise typer.Exit(int(failed))
