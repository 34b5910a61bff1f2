"""Libraries: listing, reading, changing, creating and deleting them."""

from typing import Annotated, Any

from fastapi import Body, Query

from knowledge_pipeline.api import ingest, libraries
from knowledge_pipeline.api.changes import plan
from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.api.libraries import LibraryInfo
from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.api.types import Store
from knowledge_pipeline.api.uploads import Session, session_of
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import LibraryName, TheGrant, TheStore, guarded
from knowledge_pipeline.server.responses import Accepted, accepted

known = guarded(auth.anyone_known, "/api/v1", "Libraries")
reading = guarded(auth.reader, "/api/v1/kb/{kb_id}", "Libraries")
writing = guarded(auth.writer, "/api/v1/kb/{kb_id}", "Libraries")
owning = guarded(auth.owner, "/api/v1/kb/{kb_id}", "Libraries")
routers = (known, reading, writing, owning)

# A profile makes the server load a model, or send text and a key to an address. A rule set reaches other libraries.
OWNERS_SETTINGS = ("embedding_profile", "rule_set")
Changes = Annotated[
    dict[str, Any],
    Body(description="Settings, as for `kp library set`", examples=[{"chunk_strategy": "parent_child"}]),
]


@known.get("/session")
def read_session(store: TheStore, grant: TheGrant) -> Session:
    """Whether the caller is the owner, what may be uploaded, the LLM that is set, and the chunk strategies."""
    return session_of(grant, store.settings)


@known.get("/kb")
def list_libraries(store: TheStore, grant: TheGrant) -> list[dict[str, Any]]:
    """List the libraries that the caller may read."""
    return [_shown(info, grant) for info in libraries.library_infos(store, grant)]


@reading.get("")
def read_library(store: TheStore, grant: TheGrant, kb_id: LibraryName) -> dict[str, Any]:
    """Return a library's settings and counts, with the keys of `kp library show` and `can_write`."""
    return _shown(libraries.library_info(store, kb_id, grant), grant)


@writing.patch("")
def change_library(store: TheStore, grant: TheGrant, kb_id: LibraryName, changes: Changes) -> dict[str, Any]:
    """Change settings. Only the owner may set `embedding_profile` and `rule_set`."""
    for setting in changes.keys() & OWNERS_SETTINGS:
        auth.check_owner(grant, f"set {setting}")
    return _configured(store, grant, kb_id, changes)


@owning.put("")
def create_library(store: TheStore, grant: TheGrant, kb_id: LibraryName, changes: Changes) -> dict[str, Any]:
    """Create a library, or change the settings of one that exists. Only the owner may."""
    return _configured(store, grant, kb_id, changes)


@owning.delete("", status_code=204)
def delete_library(
    store: TheStore,
    kb_id: LibraryName,
    confirm: Annotated[bool, Query(description="Needed if it holds documents, which cannot be restored")] = False,
) -> None:
    """Delete a library with its documents and tokens. Only the owner may."""
    try:
        libraries.delete_library(store, kb_id, confirmed=confirm)
    except IngestError as error:
        if error.code is ErrorCode.NOT_EMPTY:
            raise IngestError(error.code, f"{error.message}; add ?confirm=true to delete it") from None
        raise


@writing.post("/backfill", status_code=202)
def backfill(store: TheStore, grant: TheGrant, kb_id: LibraryName) -> Accepted:
    """Queue the documents that were made under earlier settings."""
    return accepted(ingest.backfill(store, kb_id, grant=grant))


@writing.post("/plan")
def plan_change(store: TheStore, grant: TheGrant, kb_id: LibraryName, changes: Changes) -> dict[str, Any]:
    """Say what these settings would cost, as `kp plan` does, for the documents that the caller may read."""
    for setting in changes.keys() & OWNERS_SETTINGS:
        auth.check_owner(grant, f"plan {setting}")
    return as_json(plan(store, kb_id, changes, grant))


def _configured(store: Store, grant: Grant, library: str, changes: dict[str, Any]) -> dict[str, Any]:
    info, notes = libraries.set_library(store, library, changes, grant)
    return _shown(info, grant) | {"notes": notes}


def _shown(info: LibraryInfo, grant: Grant) -> dict[str, Any]:
    shown = info.as_json() | {"can_write": grant.may_write(info.name)}
    if not grant.is_owner:  # an endpoint's address may hold a password
        shown["embedding_profile"] = {"model": info.settings.embedding_profile.model}
    return shown
