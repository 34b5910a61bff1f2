"""The sensor that runs a project's own checks on our per-document assets, one run for each document.

Dagster runs a check in the run of its asset. In a range it would record one result with no partition, and one corrupt
file would stop the check for every document of the range.
"""

import json
from collections import defaultdict

import dagster as dg

from knowledge_pipeline.defs import checks
from knowledge_pipeline.defs.assets.documents import asset_keys
from knowledge_pipeline.defs.host import Outcome
from knowledge_pipeline.defs.internals import asset_graph
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import PARTITION, RANGE_END, RANGE_START
from knowledge_pipeline.defs.pruning import CHECKS_SENSOR
from knowledge_pipeline.defs.runs import active_runs
from knowledge_pipeline.defs.sensors import define
from knowledge_pipeline.store.database import Store

INTERVAL_SECONDS = 5
MOST_RUNS = 4  # a backlog of checks must leave some of Dagster's ten slots to other work
RECORDS_PER_TICK = 200
SENSOR_TAG = "dagster/sensor_name"


def definitions(names: Names) -> dg.Definitions:
    theirs = dg.AssetSelection.checks_for_assets(*sorted(asset_keys(names)))
    idle = "This project has no checks of its own on the pipeline's assets."
    return define(checks_sensor, names, INTERVAL_SECONDS, idle, asset_selection=theirs)


def checks_sensor(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome:
    """Run this project's own checks on the pipeline's assets, once for each document that is materialized."""
    instance, theirs = context.instance, _project_checks(context, names)
    if not theirs:
        context.update_cursor("{}")  # a check's cursor keeps partitions from being retired
        return None
    room = MOST_RUNS - sum(run.tags.get(SENSOR_TAG) == names.of(CHECKS_SENSOR) for run in active_runs(instance))
    earlier: dict[str, int] = json.loads(context.cursor or "{}")
    cursors = {name: earlier.get(name, 0) for name in map(dg.AssetCheckKey.to_user_string, theirs)}
    due: defaultdict[str | None, list[dg.AssetCheckKey]] = defaultdict(list)
    for check, is_partitioned in theirs.items():
        new = dg.AssetRecordsFilter(check.asset_key, after_storage_id=cursors[check.to_user_string()])
        for record in instance.fetch_materializations(new, RECORDS_PER_TICK, ascending=True).records:
            partition = record.partition_key if is_partitioned else None
            if check not in due.get(partition, ()) and _needs_check(instance, names, check, record):
                if partition not in due and len(due) >= room:
                    break
                due[partition].append(check)
            cursors[check.to_user_string()] = record.storage_id
    # The partition is passed as a tag, because Dagster validates `partition_key` against selected assets only.
    requests = [
        dg.RunRequest(asset_selection=[], asset_check_keys=keys, tags={PARTITION: partition} if partition else {})
        for partition, keys in due.items()
    ]
    reason = None if requests else "No check is due." if room > 0 else "Earlier checks are still running."
    return dg.SensorResult(requests, skip_reason=reason, cursor=json.dumps(cursors))


def _project_checks(context: dg.SensorEvaluationContext, names: Names) -> dict[dg.AssetCheckKey, bool]:
    """Return whether each of the project's checks is partitioned. One with an automation condition is left to that."""
    graph, ours = asset_graph(context), {spec.key for spec in checks.specs(names)}
    return {
        key: graph.get(key).partitions_def is not None
        for key in sorted(graph.get_check_keys_for_assets(asset_keys(names)) - ours)
        if graph.get(key).automation_condition is None
    }


def _needs_check(
    instance: dg.DagsterInstance, names: Names, check: dg.AssetCheckKey, record: dg.EventLogRecord
) -> bool:
    """Tell whether this is the latest materialization of a document, and its own run did not check it."""
    made, key = record.asset_materialization, record.partition_key
    if not made or not key or "empty" in made.metadata:
        return False
    later = dg.AssetRecordsFilter(check.asset_key, [key], after_storage_id=record.storage_id)
    is_replaced = instance.fetch_materializations(later, 1).records
    if is_replaced or not instance.has_dynamic_partition(names.partitions_name, key):
        return False
    run = instance.get_run_by_id(record.run_id)
    is_single = run is not None and run.tags.get(RANGE_START) == run.tags.get(RANGE_END)
    return not (is_single and check in checks.planned_checks(instance, record.run_id))
