"""The `kp` command. It only reads arguments, calls `api` and prints.

Each module in `commands` adds the commands of its `app`. A command imports what it needs when it runs, so that
`kp --help` and `kp parse` load neither a database driver nor Dagster.
"""

import atexit
import gc
import importlib
import io
import logging
import pkgutil
import sys

import typer

from knowledge_pipeline.cli import commands
from knowledge_pipeline.cli.output import report_error
from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError

OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at the default of 700, collecting garbage takes a sixth of a short ingest


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="kp",
        help="Turn documents into a searchable, citable knowledge base in Postgres.",
        epilog="Example: kp ingest handbook/ && kp search 'annual leave'",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for found in pkgutil.iter_modules(commands.__path__):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{found.name}").app)
    return app


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # which spares the collections of the interpreter's shutdown
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for characters that the locale lacks, as on stderr
    log = logging.getLogger("knowledge_pipeline")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        build_app()(prog_name="kp")
    except IngestError as error:
        report_error(error, as_json="--json" in sys.argv)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        report_error(IngestError(ErrorCode.UNREADABLE, str(error)), as_json="--json" in sys.argv)
        sys.exit(1)
