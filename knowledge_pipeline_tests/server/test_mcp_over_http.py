"""What the protocol asks of MCP's transport."""

import pytest
from mcp import MCPError

from knowledge_pipeline.api import workspaces
from knowledge_pipeline.api.tokens import create_token
from knowledge_pipeline_tests.installation import with_settings
from knowledge_pipeline_tests.server.service import KB, serving
from knowledge_pipeline_tests.server.test_readers import called_over_http

PING, ACCEPT = {"jsonrpc": "2.0", "id": 1, "method": "ping"}, {"Accept": "application/json, text/event-stream"}


def test_a_page_of_another_site_gets_403_whatever_its_token(quick_library, monkeypatch):
    store = with_settings(monkeypatch, KP_SERVICE_URL="https://kb.example.org")
    workspaces.configure_workspace(store, "all", {}, {"default": 0})
    with serving(store) as service:

        def statuses(client, origins, **headers):
            return {
                client.post(path, json=PING, headers=ACCEPT | {"Origin": origin} | headers).status_code
                for path in (f"{KB}/mcp", "/api/v1/workspaces/all/mcp")
                for origin in origins
            }

        foreign = [
            "https://other.example",
            "http://localhost.other.example",
            "http://kb.example.org",
            "null",
            "http://[",
        ]
        assert statuses(service.owner(), foreign) == statuses(service.client(), foreign) == {403}
        assert statuses(service.owner(), ["http://other.example"], Host="other.example") == {403}
        assert statuses(service.owner(), [service.url, "http://localhost:6274", "https://kb.example.org"]) == {200}


def test_a_client_is_told_that_its_token_is_wrong(service):
    def told(library, secret):
        with pytest.RaisesGroup(MCPError, flatten_subgroups=True, allow_unwrapped=True) as caught:
            called_over_http(f"{service.url}/api/v1/kb/{library}/mcp", secret, None)
        return repr(caught.value)

    assert "no valid bearer token" in told("default", "kp_wrong")
    assert "no such library" in told("other", create_token(service.store, "default", False)[0])
    reply = service.client("kp_wrong").post(f"{KB}/mcp", json=PING, headers=ACCEPT)
    assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
