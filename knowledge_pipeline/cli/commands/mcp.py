"""The command that serves a library to agents."""

import typer

from knowledge_pipeline.cli.options import (
    DEFAULT_LIBRARY,
    AsGroups,
    ScopeLibrary,
    ScopeWorkspace,
    check_scope,
    grant_for,
    store,
)

app = typer.Typer()


@app.command(epilog="Example: kp mcp -l handbook")
def mcp(
    library: ScopeLibrary = None,
    workspace: ScopeWorkspace = None,
    groups: AsGroups = None,
) -> None:
    """Serve read-only search and page reading over MCP, on stdin and stdout."""
    from knowledge_pipeline.server.mcp import build_server

    check_scope(library, workspace)
    build_server(store(), workspace or library or DEFAULT_LIBRARY, bool(workspace), grant_for(groups)).run()
