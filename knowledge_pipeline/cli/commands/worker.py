"""The command that takes runs from the broker."""

from enum import StrEnum
from typing import Annotated

import typer

from knowledge_pipeline.cli.options import store
from knowledge_pipeline.cli.output import remark
from knowledge_pipeline.errors import UsageError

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
    from knowledge_pipeline.defs.workers import check_sharing

    shared = store()
    check_sharing(shared.settings)
    if shared.is_private:
        raise UsageError("a worker shares the Postgres of `kp up`; set KP_DATABASE_URL to it")
    shared.check()
    from knowledge_pipeline.defs.workers.worker import work

    kinds = list(dict.fromkeys(kind.value for kind in queue or (Queue.TEXT, Queue.PREVIEW)))
    remark(f"Taking {' and '.join(kinds)} runs. Ctrl-C stops after the present one.")
    raise typer.Exit(work(shared, kinds))
