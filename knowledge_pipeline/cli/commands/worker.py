"""The command that takes runs from the broker."""

from enum import StrEnum
from typing import Annotated

import typer

from knowledge_pipeline.cli.options import store
from knowledge_pipeline.cli.output import print_stderr

app = typer.Typer()


class Queue(StrEnum):
    TEXT = "text"
    VISUAL = "visual"
    PREVIEW = "preview"


@app.command(epilog="Example: KP_BROKER_URL=redis://hub:6379/0 kp worker --queue visual")
def worker(
    queue: Annotated[
        list[Queue] | None, typer.Option(help="A kind of run to take; text and preview by default. May repeat.")
    ] = None,
) -> None:
    """Take runs from `kp up` on another machine, one at a time, keeping the models loaded."""
    from knowledge_pipeline.hosting.services import run_worker

    kinds = list(dict.fromkeys(kind.value for kind in queue or (Queue.TEXT, Queue.PREVIEW)))
    raise typer.Exit(run_worker(store(), kinds, print_stderr))
