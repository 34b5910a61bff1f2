"""Commands that start and stop the services."""

from typing import Annotated

import typer

from knowledge_pipeline.cli.options import Json, store
from knowledge_pipeline.cli.output import emit, say

app = typer.Typer()
Port = Annotated[int, typer.Option(min=1, max=65535, help="The API's port.")]
Host = Annotated[str, typer.Option(help="The API's address. It speaks plain HTTP.")]


@app.command(epilog="Example: kp up --ui-port 3000 --port 8000")
def up(
    ui_port: Annotated[int, typer.Option(min=1, max=65535, help="The Dagster UI's port.")] = 3000,
    port: Port = 8000,
    host: Host = "127.0.0.1",
    ui_host: Annotated[
        str, typer.Option(help="The Dagster UI's address, for a container. It has no login.")
    ] = "127.0.0.1",
    definitions: Annotated[
        str | None, typer.Option(help="A module or file whose `defs` are served beside the pipeline.")
    ] = None,
) -> None:
    """Serve the inspector, the API, and Dagster's UI and daemon, in the foreground."""
    from knowledge_pipeline.api.store import store_at
    from knowledge_pipeline.server.up import serve

    serve(store_at(definitions=definitions), host, port, ui_port, say, ui_host)


@app.command(epilog="Example: kp serve --host 0.0.0.0")
def serve(port: Port = 8000, host: Host = "127.0.0.1") -> None:
    """Serve the inspector and the API alone, beside a Dagster that runs elsewhere."""
    from knowledge_pipeline.server.up import serve_alone

    serve_alone(store(), host, port, say)


@app.command(epilog="Example: kp down")
def down(as_json: Json = False) -> None:
    """Stop `kp up` and the private Postgres. While `kp serve` uses that, leave it running and exit with 1."""
    from knowledge_pipeline.hosting.services import stop_everything

    stopped = stop_everything(store())
    if as_json:
        emit({"stopped": stopped})
    else:
        say(f"Stopped {' and '.join(stopped)}." if stopped else "Nothing was running.")
