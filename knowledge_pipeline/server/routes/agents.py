"""MCP over streamable HTTP. Each request has a server of its own, so that no state passes between callers."""

from fastapi import Response
from starlette.types import Receive, Scope, Send

from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.api.types import Store
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import LibraryName, TheGrant, TheStore, WorkspaceName, guarded

reading = guarded(auth.reader, "/api/v1/kb/{kb_id}", "Frameworks")
in_workspace = guarded(auth.workspace_reader, "/api/v1/workspaces/{workspace}", "Frameworks")
routers = (reading, in_workspace)

JSON_RPC = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


class McpResponse(Response):
    """Hands the request, whose body is still unread, to the SDK."""

    def __init__(self, store: Store, name: str, is_workspace: bool, grant: Grant) -> None:
        from mcp.server.transport_security import TransportSecuritySettings

        from knowledge_pipeline.server.mcp import build_server

        super().__init__()
        server = build_server(store, name, is_workspace, grant)
        # The token shuts out other sites, and a proxy may give any host.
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
