"""Groups libraries into rule sets, which label them, and workspaces, which search them together."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from knowledge_pipeline.api.filters import conditions_of
from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.ingest.libraries import check_library_name, configure_library, creation_note
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store.catalog import libraries, workspaces
from knowledge_pipeline.store.catalog.workspaces import Workspace
from knowledge_pipeline.store.database import Store

log = logging.getLogger(__name__)


def get_workspaces(store: Store, name: str | None = None) -> list[Workspace]:
    """Return the named workspace, or all of them."""
    with store.snapshot() as db:
        return [workspaces.get(db, each) for each in (workspaces.names(db) if name is None else [name])]


def visible_workspaces(store: Store, grant: Grant) -> list[Workspace]:
    """Return the workspaces that bind a library which the caller may read, without their other bindings."""
    return [each for each in map(grant.narrowed, get_workspaces(store)) if each.bindings or grant.is_owner]


def visible_workspace(store: Store, name: str, grant: Grant) -> Workspace:
    """Raise the same error for a missing workspace and a forbidden one, so that names do not leak."""
    with store.transaction() as db:
        found = workspaces.get(db, name) if grant.is_owner else workspaces.find(db, name)
    if found and (grant.is_owner or grant.narrowed(found).bindings):
        return grant.narrowed(found)
    raise NotFoundError("there is no such workspace, or the request has no token for a library in it")


def configure_workspace(
    store: Store, name: str, changes: Mapping[str, object], bind: Mapping[str, int] | None = None
) -> Workspace:
    """Change its settings and bind libraries at their priorities, creating it if it is new."""
    check_library_name(name)
    if not bind:  # without a store there is no library to bind
        store.create()
    with store.transaction() as db:
        found = workspaces.find(db, name)
        settings = (found.settings if found else SearchSettings()).changed(changes)
        settings.check_against(store.settings)
        conditions_of(settings.where)
        workspaces.save(db, name, settings)
        for library, priority in (bind or {}).items():
            workspaces.bind(db, name, libraries.get(db, library).id, priority)
        if found is None:
            log.warning(creation_note("workspace", name, workspaces.names(db)))
        return workspaces.get(db, name)


def unbind(store: Store, name: str, library: str) -> Workspace:
    with store.transaction() as db:
        if not workspaces.unbind(db, workspaces.get(db, name).name, libraries.get(db, library).id):
            raise NotFoundError(f"the workspace {name} does not bind {library}")
        return workspaces.get(db, name)


def delete_workspace(store: Store, name: str) -> None:
    with store.transaction() as db:
        workspaces.delete(db, workspaces.get(db, name).name)


def rule_sets(store: Store) -> dict[str, list[str]]:
    """Return each rule set's libraries. A rule set exists for as long as a library names it."""
    members = defaultdict(list)
    with store.transaction() as db:
        for library in libraries.every(db):
            if library.settings.rule_set:
                members[library.settings.rule_set].append(library.name)
    return dict(sorted(members.items()))


def rule_set(store: Store, name: str) -> list[str]:
    if members := rule_sets(store).get(name):
        return members
    raise NotFoundError(f"there is no rule set {name!r}; `kp ruleset list` lists the rule sets")


def set_rule_set(store: Store, name: str, members: Sequence[str]) -> None:
    """Replace a rule set's libraries with `members`."""
    check_library_name(name)
    with store.transaction() as db:
        for member in members:
            libraries.get(db, member)
    for library in {*rule_sets(store).get(name, ()), *members}:
        configure_library(store, library, {"rule_set": name if library in members else None})


def delete_rule_set(store: Store, name: str) -> None:
    rule_set(store, name)
    set_rule_set(store, name, ())
