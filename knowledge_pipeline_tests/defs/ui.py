"""What the Dagster UI and daemon would do and show, through the calls that they make themselves."""

import logging
import sys
import time

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.execution.api import execute_run
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill
from dagster._core.loader import LoadingContextForTest
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.test_utils import InProcessTestWorkspaceLoadTarget
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._daemon.backfill import execute_backfill_iteration
from dagster._utils.hosted_user_process import recon_job_from_origin

from knowledge_pipeline import build_defs
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.hosting.commands import QUIET


def run_job(instance, name, config=None, defs=None, **arguments):
    job = (defs or build_defs()).resolve_job_def(name)
    return job.execute_in_process(QUIET | (config or {}), instance, raise_on_error=False, **arguments)


def evaluate(instance, name, defs=None, cursor=None):
    """`settings_sensor` keeps its cursor. The others start afresh, so that none waits for its next turn."""
    defs, kept = defs or build_defs(), vars(instance).setdefault("kept_cursors", {})
    cursor = cursor or kept.get(name)
    with dg.build_sensor_context(instance, cursor, definitions=defs, resources=defs.resources) as context:
        result = defs.resolve_sensor_def(name).evaluate_tick(context)
    if name.endswith("settings_sensor"):
        kept[name] = result.cursor
    return result


def tick(instance, name, defs=None):
    """The runs that a sensor asks for."""
    return evaluate(instance, name, defs).run_requests


def run_request(instance, request, defs=None):
    job = (defs or build_defs()).resolve_job_def(request.job_name)
    if request.asset_check_keys is not None:
        job = job.get_subset(
            asset_selection=set(request.asset_selection), asset_check_selection=set(request.asset_check_keys)
        )
    return job.execute_in_process(request.run_config | QUIET, instance, raise_on_error=False, tags=request.tags)


def run_requested(instance, sensor="documents_sensor", defs=None):
    return [run_request(instance, request, defs) for request in tick(instance, sensor, defs)]


def run_eager(instance, defs, cursor=None):
    """Evaluate the automation conditions, give each requested partition its run, and return the next cursor."""
    evaluated = dg.evaluate_automation_conditions(defs, instance, cursor=cursor)
    for result in evaluated.results:
        for key in sorted(evaluated.get_requested_partitions(result.key)):
            assert run_job(instance, "__ASSET_JOB", defs=defs, asset_selection=[result.key], partition_key=key).success
    return evaluated.cursor


def run_backfill(instance, module, assets, keys):
    """Take a backfill to its end with Dagster's own daemon code, running the `defs` of a module. Return its status."""
    origin = LoadableTargetOrigin(executable_path=sys.executable, module_name=module.__name__, attribute="defs")
    target = InProcessTestWorkspaceLoadTarget(InProcessCodeLocationOrigin(origin))
    with WorkspaceProcessContext(instance, target) as workspace:
        graph = workspace.create_request_context().asset_graph
        selection = list(map(dg.AssetKey.from_user_string, assets))
        backfill = PartitionBackfill.from_asset_partitions(
            "backfill", graph, keys, selection, time.time(), {}, instance, False, None, None, QUIET
        )
        instance.add_backfill(backfill)
        for _ in range(10):
            assert not any(execute_backfill_iteration(workspace, logging.getLogger(__name__)))
            if (status := instance.get_backfill("backfill").status) != BulkActionStatus.REQUESTED:
                return status.name
            for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED])):
                _execute(instance, run)
    raise AssertionError("the backfill did not end")


def _execute(instance, run):
    job = recon_job_from_origin(run.job_code_origin)
    job = job.get_subset(asset_selection=run.asset_selection, asset_check_selection=run.asset_check_selection)
    instance.report_dagster_event(dg.DagsterEvent(dg.DagsterEventType.RUN_STARTING.value, run.job_name), run.run_id)
    execute_run(job, instance.get_run_by_id(run.run_id), instance)


def partition_statuses(instance, asset, prefix=()):
    """The partitions that are green, and those that are red."""
    names = Names.under(prefix)
    keys = instance.get_dynamic_partitions(names.partitions_name)
    statuses = instance.get_status_by_partition(dg.AssetKey.from_user_string(asset), keys, names.partitions) or {}
    return tuple(
        {key for key, status in statuses.items() if status and status.name == wanted}
        for wanted in ("MATERIALIZED", "FAILED")
    )


def latest_checks(instance, asset, check):
    """Each partition's latest record of a check."""
    key = dg.AssetCheckKey(dg.AssetKey.from_user_string(asset), check)
    history = instance.event_log_storage.get_asset_check_execution_history(key, 1000)
    return {record.partition: record for record in reversed(history)}


def check_results(instance, asset, check):
    """Whether each partition's latest evaluation passed, or None if the check was planned and not evaluated."""
    latest = latest_checks(instance, asset, check)
    return {key: {"SUCCEEDED": True, "FAILED": False}.get(record.status.name) for key, record in latest.items()}


def latest_metadata(instance, asset):
    """The metadata of each partition's latest materialization."""
    records = instance.fetch_materializations(dg.AssetKey.from_user_string(asset), 1000, ascending=True).records
    return {
        record.partition_key: {name: entry.value for name, entry in record.asset_materialization.metadata.items()}
        for record in records
    }


def stale_assets(instance, key, assets):
    resolver = CachingStaleStatusResolver(instance, build_defs().resolve_asset_graph(), LoadingContextForTest(instance))
    return [asset for asset in assets if resolver.get_status(dg.AssetKey(asset), key) != StaleStatus.FRESH]
