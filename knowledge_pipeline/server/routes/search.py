"""Searching a library or a workspace."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field, create_model

from knowledge_pipeline.api import search as searches
from knowledge_pipeline.api.types import Answer, Hit
from knowledge_pipeline.search_options import OPTIONS, SearchOptions
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import Body, LibraryName, TheGrant, TheStore, WorkspaceName, guarded
from knowledge_pipeline.server.responses import note_header
from knowledge_pipeline.server.routes.health import TIMED_AS_SEARCH
from knowledge_pipeline.settings import SearchSettings

reading = guarded(auth.reader, "/api/v1/kb/{kb_id}", "Search")
in_workspace = guarded(auth.workspace_reader, "/api/v1/workspaces/{workspace}", "Search")
routers = (reading, in_workspace)


def _field(name: str) -> Any:
    hint, about = OPTIONS[name]
    bounds = SearchSettings.model_fields[name].metadata if name in SearchSettings.model_fields else []
    return Annotated[hint, Field(None, description=about.help), *bounds]


class _Query(Body):
    query: str = Field(examples=["How many days of leave?"])
    fields: list[str] = Field([], description="Only these keys of each hit")


if TYPE_CHECKING:
    Search = _Query
else:
    Search = create_model(
        "Search", __base__=_Query, __doc__=SearchOptions.__doc__, **{name: _field(name) for name in OPTIONS}
    )


class _Object(dict[str, Any]):
    """A JSON object that keeps each value of a key which it repeats, where a parser keeps only the last."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.entries = [{key: value} for key, value in pairs]


async def _question(request: Request, search: Search) -> searches.Question:
    where = json.loads(await request.body(), object_pairs_hook=_Object).get("where", ())
    given = search.model_dump(exclude={"where", "fields"})
    return searches.Question(**given, where=where.entries if isinstance(where, _Object) else where)


TheQuestion = Annotated[searches.Question, Depends(_question)]


@reading.post("/search", response_model=list[Hit], dependencies=TIMED_AS_SEARCH)
def search_library(
    store: TheStore, grant: TheGrant, kb_id: LibraryName, question: TheQuestion, search: Search
) -> Response:
    """Return the best chunks, with the keys of `kp search`. `X-Search-Note` holds the search's note."""
    return _hits(searches.search_library(store, kb_id, question, grant), search.fields)


@in_workspace.post("/search", response_model=list[Hit], dependencies=TIMED_AS_SEARCH)
def search_workspace(
    store: TheStore, grant: TheGrant, workspace: WorkspaceName, question: TheQuestion, search: Search
) -> Response:
    """Search the bound libraries that the caller may read. Send a token for each."""
    return _hits(searches.search_workspace(store, workspace, question, grant), search.fields)


def _hits(answer: Answer, fields: list[str]) -> Response:
    return JSONResponse(searches.hits_as_json(answer.hits, fields), headers=note_header(answer.note))
