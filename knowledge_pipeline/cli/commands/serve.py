"""Commands that start and stop the services."""

import signal
from typing import Annotated

import typer

from knowledge_pipeline.cli.options import Json, store
from knowledge_pipeline.cli.output import emit, say

app = typer.Typer()


@app.command(epilog="Example: kp up --ui-port 3000 --port 8000")
def up(
    ui_port: Annotated[int, typer.Option(min=1, max=65535, help="The Dagster UI's port, on loopback.")] = 3000,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The API's port.")] = 8000,
) -> None:
    """Serve the Dagster UI, its daemon and the API, in the foreground."""
    from knowledge_pipeline.server.supervisor import LOOPBACK, dagster_services

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with dagster_services(store(), ui_port, f"http://{LOOPBACK}:{port}"):
        say(f"Dagster: http://{LOOPBACK}:{ui_port}")
        signal.pause()


@app.command(epilog="Example: kp down")
def down(as_json: Json = False) -> None:
    """Stop `kp up` and the private Postgres."""
    from knowledge_pipeline.server.supervisor import stop_everything

    stopped = stop_everything(store())
    if as_json:
        emit({"stopped": stopped})
    else:
        say(f"Stopped {' and '.join(stopped)}." if stopped else "Nothing was running.")
