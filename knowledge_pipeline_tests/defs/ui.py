"""What the Dagster UI would do and show, through the calls that it makes itself."""

import dagster as dg

from knowledge_pipeline.defs import build_defs
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime.launch import QUIET


def run_job(instance, name, config=None, **arguments):
    job = build_defs().resolve_job_def(name)
    return job.execute_in_process(QUIET | (config or {}), instance, raise_on_error=False, **arguments)


def tick(instance, name):
    """The runs that a sensor asks for."""
    defs = build_defs()
    with dg.build_sensor_context(instance=instance, definitions=defs, resources=defs.resources) as context:
        return defs.resolve_sensor_def(name).evaluate_tick(context).run_requests


def partition_statuses(instance, asset):
    """The partitions that are green, and those that are red."""
    keys = instance.get_dynamic_partitions("documents")
    statuses = instance.get_status_by_partition(dg.AssetKey(asset), keys, Names().partitions)
    return tuple(
        {key for key, status in statuses.items() if status and status.name == wanted}
        for wanted in ("MATERIALIZED", "FAILED")
    )


def check_results(instance, asset, check):
    """Whether each partition's latest evaluation passed."""
    history = instance.event_log_storage.get_asset_check_execution_history(
        dg.AssetCheckKey(dg.AssetKey(asset), check), 1000
    )
    return {record.partition: record.status.name == "SUCCEEDED" for record in reversed(history)}
