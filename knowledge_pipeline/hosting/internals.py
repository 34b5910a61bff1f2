"""The private modules of Dagster that this package imports. `test_internals` has a contract test for each piece."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from dagster._core.launcher import LaunchRunContext
from dagster._core.storage.event_log import schema
from dagster._grpc.types import ExecuteRunArgs
from dagster._serdes import unpack_value
from dagster._utils import send_interrupt
from dagster._utils.interrupts import capture_interrupts

__all__ = ["InstanceRef", "LaunchRunContext", "capture_interrupts", "send_interrupt"]

NO_COMPUTE_LOGS = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
LOCAL_ARTIFACTS = {"module": "dagster._core.storage.root", "class": "LocalArtifactStorage"}
UI_DATABASE_OPTIONS = ("db_statement_timeout", "db_pool_recycle", "db_pool_max_overflow")
EVENTS, EVENT_TAGS = schema.SqlEventLogStorageTable, schema.AssetEventTagsTable
CHECK_RESULTS, PARTITION_KEYS = schema.AssetCheckExecutionsTable, schema.DynamicPartitionsTable


def execute_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """Execute a launched run in this process, as `dagster api execute_run` and Dagster's Celery task do."""
    from dagster._cli.api import _execute_run_command_body

    _execute_run_command_body(run_id, instance, lambda event: None, set_exit_code_on_failure=False)


def run_id_of(packed_arguments: dict[str, Any]) -> str:
    return unpack_value(packed_arguments, ExecuteRunArgs).run_id


@contextmanager
def ui_app(workspace_file: str) -> Iterator[Any]:
    """Build the ASGI app of the command `dagster-webserver`, with that command's defaults and variables."""
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._core.workspace.load_target import WorkspaceFileTarget
    from dagster_webserver.app import create_app_from_workspace_process_context as create_app
    from dagster_webserver.cli import cli

    given = cli.make_context("dagster-webserver", [], auto_envvar_prefix="DAGSTER_WEBSERVER").params
    with dg.DagsterInstance.get() as instance:
        instance.optimize_for_webserver(*(given[option] for option in UI_DATABASE_OPTIONS))
        target = WorkspaceFileTarget(paths=[workspace_file])
        with WorkspaceProcessContext(instance, target, dg.__version__, given["read_only"]) as workspace:
            yield create_app(workspace, given["path_prefix"], given["live_data_poll_rate"])
