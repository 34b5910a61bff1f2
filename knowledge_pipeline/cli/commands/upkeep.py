"""Commands that check and maintain an installation."""

from typing import Annotated

import typer

from knowledge_pipeline.cli.options import Json, store
from knowledge_pipeline.cli.output import show, show_one

app = typer.Typer()


@app.command(epilog="Example: kp doctor")
def doctor(as_json: Json = False) -> None:
    """Check the installation, and say how to get what is missing."""
    from knowledge_pipeline.api.admin.doctor import diagnose

    parts = list(diagnose(store()))
    show(parts, ("name", "present", "detail", "remedy"), as_json)
    raise typer.Exit(int(any(part.required and not part.present for part in parts)))


@app.command(epilog="Example: kp verify --repair")
def verify(
    repair: Annotated[bool, typer.Option("--repair", help="Repair what can be computed again.")] = False,
    as_json: Json = False,
) -> None:
    """Check that blobs, rows, vectors and partitions agree. Prints a line per fault."""
    from knowledge_pipeline.api.admin import verify
    from knowledge_pipeline.cli.progress import waiter_with_progress

    with waiter_with_progress() as waiter:
        verdicts = verify.verify(waiter, repair)
    show(verdicts, ("fault", "library", "message", "repaired" if repair else "repairable"), as_json, "No fault found.")
    raise typer.Exit(int(not all(verdict.repaired for verdict in verdicts)))


@app.command(epilog="Example: kp gc --dry-run")
def gc(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be freed.")] = False,
    as_json: Json = False,
) -> None:
    """Free documents that were deleted over KP_KEEP_DELETED_DAYS ago, and all that nothing refers to."""
    from knowledge_pipeline.api.documents import collect_garbage

    show_one(collect_garbage(store(), dry_run), as_json)


@app.command(epilog='Example: psql "$(kp database-url)" -c "SELECT count(*) FROM current_chunks"')
def database_url(
    dagster: Annotated[bool, typer.Option("--dagster", help="Dagster's database instead.")] = False,
) -> None:
    """Print how psql and pg_dump reach the database, starting the private cluster if needed. It migrates nothing."""
    from knowledge_pipeline.api.store import database_url

    typer.echo(database_url(store(), dagster))
