"""Shows progress on stderr: a bar on a terminal, and plain lines in a log."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from knowledge_pipeline.api import changes
from knowledge_pipeline.api.records import IngestResult
from knowledge_pipeline.api.waiter import Waiter, waiting
from knowledge_pipeline.cli import options
from knowledge_pipeline.cli.output import print_stderr, show, show_notes, without_control_codes
from knowledge_pipeline.errors import ErrorCode

if TYPE_CHECKING:
    from knowledge_pipeline.ingest.queue.progress import OnProgress, Progress

RESULT_COLUMNS = ("name", "status", "version", "chunks", "embedded", "error")
UNSUCCESSFUL = ("failed", "rejected", "pending", "processing")
LOGGED_STEPS = ("pages", "office_preview")  # these steps have no count, but can be slow


@contextmanager
def waiter_with_progress(previews: bool = False) -> Iterator[Waiter]:
    with progress_display() as on_progress, waiting(options.store(), on_progress, previews) as waiter:
        yield waiter


def finish(results: Sequence[IngestResult], as_json: bool, if_none: str = "") -> None:
    """Print the results. Exit with 1 if a file was refused or is not searchable, unless a newer version replaced it."""
    show(results, RESULT_COLUMNS, as_json, if_none)
    show_notes(results, as_json)
    wanted = (result for result in results if not (result.error and result.error.code == ErrorCode.SUPERSEDED))
    if any(result.status in UNSUCCESSFUL for result in wanted):
        raise typer.Exit(1)


def finish_backfill(library: str, results: Sequence[IngestResult], as_json: bool, if_none: str = "") -> None:
    """Call `finish`, and also exit with 1 if the library's last change is held back or has made it worse."""
    alarms = changes.alarms(options.store(), library)
    try:
        finish(results, as_json, "" if alarms else if_none)
    finally:
        for alarm in alarms:
            print_stderr(alarm.message)
    if any(alarm.kind == "change" for alarm in alarms):
        raise typer.Exit(1)


@contextmanager
def progress_display() -> Iterator["OnProgress"]:
    if not sys.stderr.isatty():
        yield _log_line
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.SpinnerColumn(), bars.TextColumn("{task.description}", markup=False), bars.BarColumn())
    counts = bars.TextColumn("{task.fields[count]}")
    with bars.Progress(
        *columns, counts, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as display:
        bar = display.add_task("starting", total=None, count="")
        names: set[str] = set()

        def update(progress: "Progress") -> None:
            names.add(progress.name)
            description = without_control_codes(f"#{len(names)} {progress.name}: {progress.step}")
            count = f"{progress.done}/{progress.total}" if progress.total else ""
            display.update(
                bar, description=description, completed=progress.done, total=progress.total or 1, count=count
            )

        yield update


def _log_line(progress: "Progress") -> None:
    if progress.total:
        print_stderr(f"{progress.name}: {progress.step} {progress.done}/{progress.total}")
    elif progress.step in LOGGED_STEPS:
        print_stderr(f"{progress.name}: {progress.step}")
