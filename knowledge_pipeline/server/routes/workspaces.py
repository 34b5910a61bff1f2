"""Workspaces, their bindings and rule sets. Only the owner may change them, since they reach across libraries."""

from typing import Annotated, Any

from fastapi import Body as Json
from fastapi import Path
from pydantic import Field

from knowledge_pipeline.api import workspaces
from knowledge_pipeline.api.defaults import MAX_PRIORITY
from knowledge_pipeline.api.types import Workspace
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import Body, TheGrant, TheStore, WorkspaceName, guarded

known = guarded(auth.anyone_known, "/api/v1/workspaces", "Workspaces")
owning = guarded(auth.owner, "/api/v1", "Workspaces")
routers = (known, owning)

Name = Annotated[str, Path(description="Its name")]
Changes = Annotated[dict[str, Any], Json(description="As for `kp workspace set`", examples=[{"rerank": True}])]


class Priority(Body):
    priority: int = Field(0, ge=-MAX_PRIORITY, le=MAX_PRIORITY, description="The higher wins a tie")


class RuleSet(Body):
    libraries: list[str] = Field(min_length=1)


@known.get("")
def list_workspaces(store: TheStore, grant: TheGrant) -> list[Workspace]:
    """List the workspaces that bind a library which the caller may read. Other bindings are left out."""
    return workspaces.visible_workspaces(store, grant)


@owning.put("/workspaces/{workspace}")
def set_workspace(store: TheStore, workspace: WorkspaceName, changes: Changes) -> Workspace:
    """Create a workspace, or change how it is searched."""
    return workspaces.configure_workspace(store, workspace, changes)


@owning.delete("/workspaces/{workspace}", status_code=204)
def delete_workspace(store: TheStore, workspace: WorkspaceName) -> None:
    """Delete a workspace. Its libraries stay."""
    workspaces.delete_workspace(store, workspace)


@owning.put("/workspaces/{workspace}/bindings/{library}")
def bind_library(store: TheStore, workspace: WorkspaceName, library: Name, given: Priority | None = None) -> Workspace:
    """Bind a library, or change its priority. The workspace is created if it is new."""
    return workspaces.configure_workspace(store, workspace, {}, {library: given.priority if given else 0})


@owning.delete("/workspaces/{workspace}/bindings/{library}")
def unbind_library(store: TheStore, workspace: WorkspaceName, library: Name) -> Workspace:
    """Take a library out of a workspace."""
    return workspaces.unbind(store, workspace, library)


@owning.get("/rule-sets")
def list_rule_sets(store: TheStore) -> list[dict[str, Any]]:
    """List the rule sets with their libraries."""
    return [{"name": name, "libraries": members} for name, members in workspaces.rule_sets(store).items()]


@owning.put("/rule-sets/{rule_set}")
def set_rule_set(store: TheStore, rule_set: Name, given: RuleSet) -> dict[str, Any]:
    """Set the libraries of a rule set, replacing its earlier ones."""
    workspaces.set_rule_set(store, rule_set, given.libraries)
    return {"name": rule_set, "libraries": workspaces.rule_set(store, rule_set)}


@owning.delete("/rule-sets/{rule_set}", status_code=204)
def delete_rule_set(store: TheStore, rule_set: Name) -> None:
    """Delete a rule set. Its libraries stay."""
    workspaces.delete_rule_set(store, rule_set)
