"""Commands that manage workspaces."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from knowledge_pipeline.api.defaults import MAX_PRIORITY
from knowledge_pipeline.cli.options import Changes, Json, empty_without_store, group, pairs, store
from knowledge_pipeline.cli.output import show, show_one
from knowledge_pipeline.errors import UsageError

if TYPE_CHECKING:
    from knowledge_pipeline.store.catalog.workspaces import Workspace

app = group("workspace", "Bind libraries to search them together.", "kp workspace list")


@app.command("list", epilog="Example: kp workspace list")
def list_workspaces(as_json: Json = False) -> None:
    """List the workspaces."""
    from knowledge_pipeline.api.workspaces import get_workspaces

    columns = ("name", "mode", "rerank", "bindings")
    with empty_without_store():
        show(map(_flat, get_workspaces(store())), columns, as_json, "There is no workspace yet.")


@app.command("show", epilog="Example: kp workspace show campaign")
def show_workspace(name: str, as_json: Json = False) -> None:
    """Show a workspace's settings and bindings."""
    from knowledge_pipeline.api.workspaces import get_workspaces

    show_one(_flat(get_workspaces(store(), name)[0]), as_json)


@app.command("set", epilog="Example: kp workspace set campaign rerank=true top_k=5")
def set_workspace(name: str, changes: Changes = None, as_json: Json = False) -> None:
    """Change how a workspace is searched, creating it if it is new."""
    from knowledge_pipeline.api.workspaces import configure_workspace

    show_one(_flat(configure_workspace(store(), name, pairs(changes))), as_json)


@app.command(epilog="Example: kp workspace bind campaign rules --priority 10")
def bind(
    name: str,
    libraries: Annotated[list[str] | None, typer.Argument(metavar="[LIBRARY]...")] = None,
    rule_set: Annotated[str | None, typer.Option(metavar="NAME", help="Bind all of this rule set's libraries.")] = None,
    priority: Annotated[
        int,
        typer.Option(
            min=-MAX_PRIORITY, max=MAX_PRIORITY, help="Passages that answer go before those of a lower priority."
        ),
    ] = 0,
    as_json: Json = False,
) -> None:
    """Bind libraries to a workspace, or change their priority."""
    from knowledge_pipeline.api import workspaces

    chosen = [*(libraries or ()), *(workspaces.rule_set(store(), rule_set) if rule_set else ())]
    if not chosen:
        raise UsageError("name a library to bind, or a --rule-set")
    show_one(_flat(workspaces.configure_workspace(store(), name, {}, dict.fromkeys(chosen, priority))), as_json)


@app.command(epilog="Example: kp workspace unbind campaign rules")
def unbind(name: str, library: str, as_json: Json = False) -> None:
    """Take a library out of a workspace."""
    from knowledge_pipeline.api import workspaces

    show_one(_flat(workspaces.unbind(store(), name, library)), as_json)


@app.command("delete", epilog="Example: kp workspace delete campaign")
def delete_workspace(name: str, as_json: Json = False) -> None:
    """Delete a workspace. Its libraries stay."""
    from knowledge_pipeline.api import workspaces

    workspaces.delete_workspace(store(), name)
    show_one({"name": name, "status": "deleted"}, as_json)


def _flat(workspace: "Workspace") -> dict[str, Any]:
    return {"name": workspace.name, **workspace.settings.model_dump(), "bindings": workspace.bindings}
