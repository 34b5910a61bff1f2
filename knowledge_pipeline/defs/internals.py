"""The imports and the methods of an instance or a context that the definitions use, and that are not public API.

Dagster+ offers each of them too. `test_internals` finds any that is used elsewhere, and `test_hosted` runs these.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as CheckTarget,
)
from dagster._core.execution.plan.outputs import StepOutputData, StepOutputHandle
from dagster._core.scheduler.instigation import InstigatorState, InstigatorTick
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecord

__all__ = ["CheckTarget", "InstigatorState"]
Type = dg.DagsterEventType


def run_events(instance: dg.DagsterInstance, run_id: str, *types: Type, last: int = 0) -> Sequence[dg.EventLogRecord]:
    """Return a run's events of these types or of any: all of them in order, or the `last` few with the newest first."""
    return instance.get_records_for_run(run_id, None, set(types) or None, last or None, ascending=not last).records


def latest_tags(instance: dg.DagsterInstance, asset: dg.AssetKey, tag: str) -> dict[str, str | None]:
    """Return a tag of each partition's latest materialization."""
    tags = instance.event_log_storage.get_latest_tags_by_partition(asset, Type.ASSET_MATERIALIZATION, [tag])
    return {key: its_tags.get(tag) for key, its_tags in tags.items()}


def latest_results(
    instance: dg.DagsterInstance, checks: Sequence[dg.AssetCheckKey]
) -> Mapping[dg.AssetCheckKey, AssetCheckExecutionRecord]:
    return instance.event_log_storage.get_latest_asset_check_execution_by_key(checks)


def running_sensors(instance: dg.DagsterInstance) -> list[InstigatorState]:
    return [state for state in instance.all_instigator_state() if state.sensor_instigator_data and state.is_running]


def latest_ticks(instance: dg.DagsterInstance, sensor: InstigatorState, limit: int) -> Sequence[InstigatorTick]:
    return instance.get_ticks(sensor.instigator_origin_id, sensor.selector_id, limit=limit)


def has_unfinished_backfill(instance: dg.DagsterInstance) -> bool:
    return any(backfill.status.name in ("REQUESTED", "CANCELING", "FAILING") for backfill in instance.get_backfills())


def end_run(instance: dg.DagsterInstance, run: dg.DagsterRun, reason: str) -> None:
    """Mark a run as failed or, if someone had asked for that, as cancelled."""
    if run.status == dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceled(run)
    else:
        instance.report_run_failed(run, reason)


def add_to_log(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    instance.report_engine_event(message, run)


def asset_graph(context: dg.AssetExecutionContext | dg.SensorEvaluationContext) -> Any:
    """Return the graph of a step's run, or of a sensor's whole code location."""
    if isinstance(context, dg.AssetExecutionContext):
        return context.job_def.asset_layer.asset_graph
    return context.repository_def and context.repository_def.asset_graph


def step_config(context: dg.AssetExecutionContext) -> Any:
    return context.op_execution_context.op_config


def output_event(context: dg.AssetExecutionContext, asset: dg.AssetKey) -> dg.DagsterEvent:
    """Mark an asset's output as produced. An `Output` would also materialize the whole range with one data version."""
    step = context.get_step_execution_context()
    handle = StepOutputHandle(step.step.key, context.output_for_asset_key(asset))
    return dg.DagsterEvent.step_output_event(step, StepOutputData(step_output_handle=handle))
