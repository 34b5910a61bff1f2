"""Commands that manage rule sets."""

from typing import Annotated

import typer

from knowledge_pipeline.cli.options import Json, empty_without_store, group, store
from knowledge_pipeline.cli.output import show, show_one

app = group("ruleset", "Group the libraries of one body of rules.", "kp ruleset list")


@app.command("list", epilog="Example: kp ruleset list")
def list_rule_sets(as_json: Json = False) -> None:
    """List the rule sets with their libraries."""
    from knowledge_pipeline.api.workspaces import rule_sets

    with empty_without_store():
        rows = ({"name": name, "libraries": members} for name, members in rule_sets(store()).items())
        show(rows, ("name", "libraries"), as_json, "There is no rule set yet.")


@app.command("set", epilog="Example: kp ruleset set seventh-edition rules lore")
def set_rule_set(
    name: str, libraries: Annotated[list[str], typer.Argument(metavar="LIBRARY...")], as_json: Json = False
) -> None:
    """Set the libraries of a rule set, replacing its earlier ones."""
    from knowledge_pipeline.api import workspaces

    workspaces.set_rule_set(store(), name, libraries)
    show_one({"name": name, "libraries": workspaces.rule_set(store(), name)}, as_json)


@app.command("delete", epilog="Example: kp ruleset delete seventh-edition")
def delete_rule_set(name: str, as_json: Json = False) -> None:
    """Delete a rule set. Its libraries stay."""
    from knowledge_pipeline.api import workspaces

    workspaces.delete_rule_set(store(), name)
    show_one({"name": name, "status": "deleted"}, as_json)
