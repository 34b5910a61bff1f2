"""MCP over streamable HTTP. Each request has a server of its own, so that no state passes between callers."""

from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from starlette.types import Receive, Scope, Send

from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.api.types import Store
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import LibraryName, TheGrant, TheStore, WorkspaceName, guarded
from knowledge_pipeline.server.responses import McpError

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _for_mcp(guard: auth.Guard) -> auth.Guard:
    """Refuse as the protocol asks, and in JSON-RPC: a client takes any other 404 for an unknown method."""

    def check(store: Store, grant: Grant, request: Request) -> None:
        if not all(_is_own(origin, store.settings.service_url) for origin in request.headers.getlist("Origin")):
            raise McpError(403, "a page of another site may not call this; KP_SERVICE_URL names the service's own")
        try:
            auth.anyone_known(store, grant, request)
            guard(store, grant, request)
        except HTTPException as error:
            raise McpError(error.status_code, error.detail, error.headers) from None
        except NotFoundError as error:
            raise McpError(404, error.message) from None

    return check


def _is_own(origin: str, service_url: str) -> bool:
    """Compare with the configured URL. After DNS rebinding, the `Host` header would match a foreign origin."""
    with suppress(ValueError):
        given, own = urlsplit(origin.lower()), urlsplit(service_url.lower())
        return given.hostname in LOOPBACK or (given.scheme, given.netloc) == (own.scheme, own.netloc)
    return False


reading = guarded(_for_mcp(auth.reader), "/api/v1/kb/{kb_id}", "Frameworks")
in_workspace = guarded(_for_mcp(auth.workspace_reader), "/api/v1/workspaces/{workspace}", "Frameworks")
routers = (reading, in_workspace)

JSON_RPC = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


class McpResponse(Response):
    """Hands the request, whose body is still unread, to the SDK."""

    def __init__(self, store: Store, name: str, is_workspace: bool, grant: Grant) -> None:
        from mcp.server.transport_security import TransportSecuritySettings

        from knowledge_pipeline.server.mcp import build_server

        super().__init__()
        server = build_server(store, name, is_workspace, grant)
        # The guard has checked the origin, and a proxy may give any host.
        any_host = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        server.streamable_http_app(stateless_http=True, json_response=True, transport_security=any_host)
        self._sessions = server.session_manager

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._sessions.run():
            await self._sessions.handle_request(scope, receive, send)


@reading.post("/mcp", response_class=Response, openapi_extra=JSON_RPC)
def library_mcp(store: TheStore, grant: TheGrant, kb_id: LibraryName) -> Response:
    """Serve the tools of `kp mcp` for a library."""
    return McpResponse(store, kb_id, False, grant)


@in_workspace.post("/mcp", response_class=Response, openapi_extra=JSON_RPC)
def workspace_mcp(store: TheStore, grant: TheGrant, workspace: WorkspaceName) -> Response:
    """Serve the tools of `kp mcp` for the bound libraries that the caller may read."""
    return McpResponse(store, workspace, True, grant)
