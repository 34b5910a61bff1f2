"""Commands that keep settings in a file."""

import json
from pathlib import Path
from typing import Annotated

import typer

from knowledge_pipeline.cli.options import Json, group, store
from knowledge_pipeline.cli.output import emit, print_stderr, say

app = group("config", "Keep libraries, rule sets, workspaces and sources in a YAML file.", "kp config dump > kp.yaml")


@app.command(epilog="Example: kp config dump > kp.yaml")
def dump() -> None:
    """Print the settings as YAML, without secrets."""
    from knowledge_pipeline.api.admin.config import dump_config

    typer.echo(dump_config(store()).encode(), nl=False)


@app.command(epilog="Example: kp config apply kp.yaml --dry-run")
def apply(
    file: Annotated[Path, typer.Argument(help="YAML as `kp config dump` prints it.", readable=False)],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    as_json: Json = False,
) -> None:
    """Set what the file gives, and keep whatever it leaves out."""
    from knowledge_pipeline.api.admin.config import apply_config

    changes = apply_config(store(), file, dry_run)
    for change in changes:
        if as_json:
            emit(change)
            continue
        verb = f"Would {change.action}" if dry_run else f"{change.action.capitalize()}d"
        say(f"{verb} the {change.kind} {change.name}{f' of {change.library}' if change.library else ''}")
        for key, values in change.changes.items():
            say(f"  {key}: {' -> '.join(json.dumps(value, ensure_ascii=False) for value in values.values())}")
        if change.kind == "library" and change.action == "change":
            say(f"  documents that {'would go' if dry_run else 'went'} stale: {change.stale}")
        for note in change.notes:
            say(f"  {note}")
    if not changes:
        print_stderr("Nothing to change.")
