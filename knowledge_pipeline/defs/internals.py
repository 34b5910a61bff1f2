"""All that we use of Dagster's private API. `test_internals` has a contract test for each piece."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData
from dagster._core.execution.plan.outputs import StepOutputData, StepOutputHandle
from dagster._core.launcher import LaunchRunContext
from dagster._core.scheduler.instigation import InstigatorState
from dagster._core.storage.event_log import schema
from dagster._grpc.types import ExecuteRunArgs
from dagster._serdes import unpack_value
from dagster._utils import send_interrupt
from dagster._utils.interrupts import capture_interrupts

__all__ = [
    "AssetCheckEvaluationTargetMaterializationData",
    "InstigatorState",
    "LaunchRunContext",
    "capture_interrupts",
    "send_interrupt",
]

NO_COMPUTE_LOGS = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
LOCAL_ARTIFACTS = {"module": "dagster._core.storage.root", "class": "LocalArtifactStorage"}
EVENTS, EVENT_TAGS = schema.SqlEventLogStorageTable, schema.AssetEventTagsTable
CHECK_RESULTS, PARTITION_KEYS = schema.AssetCheckExecutionsTable, schema.DynamicPartitionsTable


@contextmanager
def event_tables(instance: dg.DagsterInstance) -> Iterator[sqlalchemy.Connection | None]:
    """Connect to the database of those tables. Yield None if the instance has none, as when Dagster hosts it."""
    if connect := getattr(instance.event_log_storage, "index_connection", None):
        with connect() as db:
            yield db
    else:
        yield None


def execute_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """Execute a launched run in this process, as `dagster api execute_run` and Dagster's Celery task do."""
    from dagster._cli.api import _execute_run_command_body

    _execute_run_command_body(run_id, instance, lambda event: None, set_exit_code_on_failure=False)


def run_id_of(packed_arguments: dict[str, Any]) -> str:
    return unpack_value(packed_arguments, ExecuteRunArgs).run_id


def replace_engine(storage: Any, engine: sqlalchemy.Engine) -> None:
    for part in (storage.event_log_storage, storage.run_storage, storage.schedule_storage):
        part._engine = engine
    # It asks whether its tables exist for every event that it stores.
    storage.event_log_storage.has_table = cache(storage.event_log_storage.has_table)


def output_event(context: dg.AssetExecutionContext, asset: dg.AssetKey) -> dg.DagsterEvent:
    """Mark an asset's output as produced. An `Output` would also materialize the whole range with one data version."""
    step = context.get_step_execution_context()
    handle = StepOutputHandle(step.step.key, context.output_for_asset_key(asset))
    return dg.DagsterEvent.step_output_event(step, StepOutputData(step_output_handle=handle))
