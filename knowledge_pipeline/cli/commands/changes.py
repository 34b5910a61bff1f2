"""Commands that plan a change of settings, and undo one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knowledge_pipeline.cli.options import DEFAULT_LIBRARY, Json, LibraryName, ScopeLibrary, pairs, store
from knowledge_pipeline.cli.output import describe_changes, emit, print_stderr, say, say_comparison, show_one
from knowledge_pipeline.errors import UsageError

if TYPE_CHECKING:
    from knowledge_pipeline.api.changes import Plan

app = typer.Typer()
COUNTS = ("documents", "pages_to_parse", "chunks_to_encode", "tokens_to_encode", "llm_calls", "size_change_bytes")


@app.command(epilog="Example: kp plan -l handbook chunk_strategy=parent_child --score")
def plan(
    given: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE... | FILE]", help="Settings to try, or a file for `kp config apply`."),
    ] = None,
    library: ScopeLibrary = None,
    is_scored: Annotated[
        bool, typer.Option("--score", help="Also build the change aside, and compare it. This encodes the chunks.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Say what a change of settings would cost. Nothing changes, and no paid endpoint is called without --score."""
    from knowledge_pipeline.api import changes
    from knowledge_pipeline.api.admin.config import library_changes
    from knowledge_pipeline.cli.progress import progress_display

    if given and len(given) == 1 and ("=" not in given[0] or Path(given[0]).suffix in (".yaml", ".yml")):
        if not Path(given[0]).exists():
            raise UsageError(f"{given[0]!r} is neither a file nor of the form KEY=VALUE")
        wanted = library_changes(store(), Path(given[0]), library)
    else:
        wanted = {library or DEFAULT_LIBRARY: dict(pairs(given))}
    for name, settings in wanted.items():
        with progress_display() as on_progress:
            found = changes.plan(store(), name, settings, is_scored=is_scored, on_progress=on_progress)
        emit(found) if as_json else _say_plan(found)
    if not wanted:
        print_stderr("The file names no library that exists yet, so nothing goes stale.")


def _say_plan(found: "Plan") -> None:
    from knowledge_pipeline.api.json_form import as_json

    say(f"{found.library}: {describe_changes(found.changes) or 'no setting changes'}")
    counts = {key: f"{getattr(found, key):,}" for key in COUNTS}
    show_one(counts | {"seconds": "unknown" if found.seconds is None else f"{found.seconds:,.0f}"}, as_json=False)
    for leg, comparison in found.comparisons.items():
        say_comparison(leg, as_json(comparison), found.changed.get(leg, ()))
    if found.passes_gate is not None:
        say("\nThe gate would pass it." if found.passes_gate else "\nThe gate would raise the alarm.")
    for note in found.notes:
        print_stderr(note)


@app.command(epilog="Example: kp rollback -l handbook")
def rollback(library: LibraryName = DEFAULT_LIBRARY, as_json: Json = False) -> None:
    """Return to the settings before the last change, backfill, and wait. Each call goes one further back."""
    from knowledge_pipeline.api import changes, ingest
    from knowledge_pipeline.cli.progress import finish_backfill, waiter_with_progress

    had_alarm = bool(changes.alarms(store(), library))
    undone = changes.roll_back(store(), library).changes
    print_stderr(f"Undoing {describe_changes({key: each for key, each in undone.items() if key != 'pii_mask'})}.")
    with waiter_with_progress() as waiter:
        results = ingest.backfill(waiter.store, library, waiter=waiter)
    if had_alarm:
        changes.show_in_dagster(store())
    finish_backfill(library, results, as_json)
