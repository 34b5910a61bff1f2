"""Checks each request's token before its body is read, and provides the routes' shared dependencies."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict

from knowledge_pipeline.api import documents
from knowledge_pipeline.api.tokens import Grant, check_access, grant_of
from knowledge_pipeline.api.types import DocumentRow, Store
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.server.responses import REFUSALS
from knowledge_pipeline.settings import MB

Guard = Callable[[Store, Grant, Mapping[str, str]], None]  # given the path's parameters; raises to refuse
MAX_JSON_BYTES = 8 * MB  # the contents of the largest CHM file fit
BEARER = HTTPBearer(auto_error=False, description="From `kp token create`. Several may be joined by commas.")


def reader(store: Store, grant: Grant, path: Mapping[str, str]) -> None:
    check_access(store, grant, path["kb_id"], write=False)


def writer(store: Store, grant: Grant, path: Mapping[str, str]) -> None:
    check_access(store, grant, path.get("kb_id") or path["library_id"], write=True)


def anyone_known(store: Store, grant: Grant, path: Mapping[str, str]) -> None:
    if not (grant.is_owner or grant.tokens):
        reason = "the request has no valid bearer token; `kp token create` makes one"
        raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})


def any_writer(store: Store, grant: Grant, path: Mapping[str, str]) -> None:
    anyone_known(store, grant, path)
    if not (grant.is_owner or grant.writers):
        raise HTTPException(403, "this needs a write token; `kp token create --write` makes one")


def owner(store: Store, grant: Grant, path: Mapping[str, str]) -> None:
    anyone_known(store, grant, path)
    check_owner(grant, "create or delete a library")


def check_owner(grant: Grant, deed: str) -> None:
    if not grant.is_owner:
        raise HTTPException(403, f"only the owner may {deed}; use the command line, or the link that `kp up` prints")


def guarded(guard: Guard, prefix: str, tag: str, max_body_size: int | None = MAX_JSON_BYTES) -> APIRouter:
    """Return a router whose routes run `guard` first. A FastAPI dependency would run after the body is read."""

    def admit(request: Request) -> None:
        scheme, _, secrets = request.headers.get("Authorization", "").partition(" ")
        offered = secrets.replace(",", " ").split() if scheme.lower() == "bearer" else []
        request.state.grant = grant_of(request.app.state.store, offered, request.app.state.owner_secret)
        guard(request.app.state.store, request.state.grant, request.path_params)

    class GuardedRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Any]:
            handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

            async def handle_if_allowed(request: Request) -> Response:
                await run_in_threadpool(admit, request)
                return await handle(request)

            return handle_if_allowed

    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=GuardedRoute,
        dependencies=[Security(BEARER)],  # for the OpenAPI document
        responses=REFUSALS,
        max_body_size=max_body_size,
    )


class Body(BaseModel):
    """A request body that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid")


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def _grant(request: Request) -> Grant:
    grant: Grant = request.state.grant
    return grant


TheStore = Annotated[Store, Depends(_store)]
TheGrant = Annotated[Grant, Depends(_grant)]
LibraryName = Annotated[str, Path(description="The library's name")]
DocumentId = Annotated[int, Path(description="The id of one version of a document")]


def no_document(document_id: int) -> NotFoundError:
    return NotFoundError(f"there is no document {document_id} here")


def _document(store: TheStore, grant: TheGrant, kb_id: LibraryName, document_id: DocumentId) -> DocumentRow:
    document = documents.find_document(store, document_id)
    if document is None or document.library != kb_id or not grant.may_see(document):
        raise no_document(document_id)
    return document


TheDocument = Annotated[DocumentRow, Depends(_document)]
