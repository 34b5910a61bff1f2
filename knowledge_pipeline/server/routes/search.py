"""Searching a library or a workspace."""

import json
import string
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Depends, Path, Request, Response
from pydantic import Field

from knowledge_pipeline.api import search as searches
from knowledge_pipeline.api import workspaces
from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.api.types import Answer, Hit, Store, Workspace
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import Body, LibraryName, TheGrant, TheStore, guarded
from knowledge_pipeline.server.responses import records
from knowledge_pipeline.server.search_client import NOTE_HEADER
from knowledge_pipeline.settings import Mode

reading = guarded(auth.reader, "/api/v1/kb/{kb_id}", "Search")
known = guarded(auth.anyone_known, "/api/v1/workspaces", "Search")
routers = (reading, known)

HEADER_SAFE = " " + string.punctuation.replace("%", "")  # a header is ASCII, and a note may name a library


class Search(Body):
    """A setting that is left out is the workspace's, or else the default."""

    query: str = Field(examples=["How many days of leave?"])
    mode: Mode | None = None
    top_k: int | None = Field(None, ge=1)
    fusion: Literal["weighted", "rrf"] | None = None
    rerank: bool | None = None
    min_priority: int | None = Field(None, description="Only libraries bound at this priority or higher")
    min_relevance: float | None = Field(None, ge=0, le=1, description="Only hits of this `relevance` or higher")
    chunk_types: list[str] = Field([], description="Only chunks of these types or kinds")
    documents: list[str] = Field([], description="Only documents of these names")
    where: dict[str, str] | list[str] = Field({}, description="Tags that must all match; a list holds KEY=VALUE")


async def _question(request: Request, search: Search) -> searches.Question:
    """Read the body again for a key that `where` repeats, since a JSON parser keeps only its last value."""
    pairs = dict(json.loads(await request.body(), object_pairs_hook=list)).get("where", ())
    is_repeated = len(pairs) > len(search.where)
    where = [f"{key}={value}" for key, value in pairs] if is_repeated else search.where
    return searches.Question(**search.model_dump(exclude={"where"}), where=where)


TheQuestion = Annotated[searches.Question, Depends(_question)]


@reading.post("/search", response_model=list[Hit])
def search_library(store: TheStore, kb_id: LibraryName, question: TheQuestion) -> Response:
    """Return the best chunks, with the keys of `kp search`. If there are none, `X-Search-Note` says why."""
    return _hits(searches.search_library(store, kb_id, question))


@known.get("")
def list_workspaces(store: TheStore, grant: TheGrant) -> list[Workspace]:
    """List the workspaces that bind a library which the caller may read. Other bindings are left out."""
    return _visible(store, grant)


@known.post("/{workspace}/search", response_model=list[Hit])
def search_workspace(
    store: TheStore, grant: TheGrant, workspace: Annotated[str, Path(description="Its name")], question: TheQuestion
) -> Response:
    """Search the bound libraries that the caller may read. Send a token for each."""
    if workspace not in (visible.name for visible in _visible(store, grant)):
        raise NotFoundError("there is no such workspace, or the request has no token for a library in it")
    return _hits(searches.search_workspace(store, workspace, question, grant.may_read))


def _visible(store: Store, grant: Grant) -> list[Workspace]:
    narrowed = (
        Workspace(each.name, each.settings, tuple(bound for bound in each.bindings if grant.may_read(bound.library)))
        for each in workspaces.get_workspaces(store)
    )
    return [workspace for workspace in narrowed if workspace.bindings or grant.is_owner]


def _hits(answer: Answer) -> Response:
    return records(answer.hits, {NOTE_HEADER: quote(answer.note, safe=HEADER_SAFE)} if answer.note else {})
