"""Checks each request's token before its body is read, masks names in its reply, and holds shared dependencies."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict

from knowledge_pipeline.api import documents, workspaces
from knowledge_pipeline.api.defaults import GROUPS_HEADER
from knowledge_pipeline.api.masked_names import masked_error, masked_for
from knowledge_pipeline.api.tokens import Grant, check_access, grant_of
from knowledge_pipeline.api.types import DocumentRow, Store
from knowledge_pipeline.errors import IngestError, NotFoundError
from knowledge_pipeline.server.responses import REFUSALS, rewritten
from knowledge_pipeline.settings import MB

Guard = Callable[[Store, Grant, Request], None]  # raises to refuse
MAX_JSON_BYTES = 8 * MB  # the contents of the largest CHM file fit
BEARER = HTTPBearer(auto_error=False, description="From `kp token create`. Several may be joined by commas.")


def reader(store: Store, grant: Grant, request: Request) -> None:
    check_access(store, grant, request.path_params["kb_id"], write=False)


def writer(store: Store, grant: Grant, request: Request) -> None:
    check_access(store, grant, request.path_params.get("kb_id") or request.path_params["library_id"], write=True)


def anyone_known(store: Store, grant: Grant, request: Request) -> None:
    if not (grant.is_owner or grant.tokens):
        reason = "the request has no valid bearer token; `kp token create` makes one"
        raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})


def any_writer(store: Store, grant: Grant, request: Request) -> None:
    anyone_known(store, grant, request)
    if not (grant.is_owner or grant.writers):
        raise HTTPException(403, "this needs a write token; `kp token create --write` makes one")


def owner(store: Store, grant: Grant, request: Request) -> None:
    anyone_known(store, grant, request)
    check_owner(grant, "do this")


def library_owner(store: Store, grant: Grant, request: Request) -> None:
    writer(store, grant, request)
    check_owner(grant, "do this")


def workspace_reader(store: Store, grant: Grant, request: Request) -> None:
    anyone_known(store, grant, request)
    workspaces.visible_workspace(store, request.path_params["workspace"], grant)


def check_owner(grant: Grant, action: str) -> None:
    if not grant.is_owner:
        raise HTTPException(403, f"only the owner may {action}; use the command line, or the link that `kp up` prints")


def guarded(guard: Guard, prefix: str, tag: str, max_body_size: int | None = MAX_JSON_BYTES) -> APIRouter:
    """Return a router whose routes run `guard` first. A FastAPI dependency would run after the body is read."""

    def admit(request: Request) -> None:
        scheme, _, secrets = request.headers.get("Authorization", "").partition(" ")
        offered = secrets.replace(",", " ").split() if scheme.lower() == "bearer" else []
        grant = grant_of(request.app.state.store, offered, request.app.state.owner_secret)
        request.app.state.rate_limit.count([token.id for token in grant.tokens])
        guard(request.app.state.store, grant, request)
        request.state.grant = _for_end_user(grant, request)

    class GuardedRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Any]:
            handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

            async def handle_if_allowed(request: Request) -> Response:
                await run_in_threadpool(admit, request)
                return await _with_masked_names(request, handle)

            return handle_if_allowed

    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=GuardedRoute,
        dependencies=[Security(BEARER)],  # for the OpenAPI document
        responses=REFUSALS,
        max_body_size=max_body_size,
    )


async def _with_masked_names(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
    """Mask the names in whatever a library's route answers. A search and a tool mask their own, in any scope."""
    store, grant = request.app.state.store, request.state.grant
    libraries = [request.path_params[key] for key in ("kb_id", "library_id") if key in request.path_params]
    if grant.sees_unmasked_names or not libraries:
        return await handle(request)
    try:
        reply = await handle(request)
    except IngestError as error:
        raise await run_in_threadpool(masked_error, store, grant, error, libraries) from None
    return await run_in_threadpool(rewritten, reply, lambda value: masked_for(store, grant, value, libraries))


def _for_end_user(grant: Grant, request: Request) -> Grant:
    """Apply the groups that an application passes. An empty header is an end user who is in no group."""
    if GROUPS_HEADER not in request.headers:
        return grant
    if not grant.may_act_for_others:
        raise HTTPException(403, f"only a token from `kp token create --application` may send {GROUPS_HEADER}")
    # Starlette reads a header as Latin-1, and some clients send UTF-8 as it is.
    sent = ",".join(request.headers.getlist(GROUPS_HEADER)).encode("latin-1")
    return grant.acting_for([name for name in unquote(sent).split(",") if name.strip()])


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
WorkspaceName = Annotated[str, Path(description="The workspace's name")]
DocumentId = Annotated[int, Path(description="The id of one version of a document")]


def no_document(document_id: int) -> NotFoundError:
    return NotFoundError(f"there is no document {document_id} here")


def _document(store: TheStore, grant: TheGrant, kb_id: LibraryName, document_id: DocumentId) -> DocumentRow:
    document = documents.find_document(store, document_id, grant)
    if document is None or document.library != kb_id:
        raise no_document(document_id)
    return document


TheDocument = Annotated[DocumentRow, Depends(_document)]
