"""Contract tests: each pins one thing that `defs/internals.py` takes from Dagster's private API."""

import ast
import re
from pathlib import Path

import dagster as dg
from dagster._annotations import is_public

import knowledge_pipeline
from knowledge_pipeline.defs import internals
from knowledge_pipeline.defs.events import PartitionEvents
from knowledge_pipeline.defs.names import Names

PACKAGE = Path(knowledge_pipeline.__file__).parent
RECEIVERS = {
    "instance": [dg.DagsterInstance],
    "context": [
        dg.AssetExecutionContext,
        dg.OpExecutionContext,
        dg.SensorEvaluationContext,
        dg.InitResourceContext,
        dg.InputContext,
        dg.ComponentLoadContext,
    ],
}


def private_uses(source):
    """The members of an instance or a context that this code uses, and that Dagster does not mark as public."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            receiver = ast.unparse(node.value).rpartition(".")[2].lstrip("_")
            members = [getattr(owner, node.attr) for owner in RECEIVERS.get(receiver, ()) if hasattr(owner, node.attr)]
            if members and not any(map(is_public, members)):
                yield f"{receiver}.{node.attr}"


def test_no_other_module_imports_a_private_part_of_dagster():
    users = [path for path in PACKAGE.rglob("*.py") if re.search(r"\bdagster\w*\._", path.read_text())]
    assert sorted(str(path.relative_to(PACKAGE)) for path in users) == ["defs/internals.py", "hosting/internals.py"]


def test_no_other_module_of_the_definitions_calls_a_method_that_is_not_public():
    paths = [path for folder in ("defs", "integration") for path in (PACKAGE / folder).rglob("*.py")]
    uses = {path.name: found for path in paths if (found := set(private_uses(path.read_text())))}
    assert uses.pop("internals.py") >= {"instance.get_records_for_run", "context.get_step_execution_context"}
    assert uses == {}


def test_the_product_patches_nothing():
    assert [path.name for path in PACKAGE.rglob("*.py") if "unittest" in path.read_text()] == []


def test_an_evaluation_keeps_its_partition_and_points_to_that_partitions_materialization():
    with dg.instance_for_test() as instance:
        for partition in ("a", "b"):
            instance.report_runless_asset_event(dg.AssetMaterialization("chunks", partition=partition))
        evaluation = PartitionEvents(instance, "run", Names(), "a").evaluation("chunks", "sound", [])
        first = instance.fetch_materializations(dg.AssetKey("chunks"), limit=1, ascending=True).records[0]

    stored = dg.deserialize_value(dg.serialize_value(evaluation))
    assert (stored.partition, stored.target_materialization_data.storage_id) == ("a", first.storage_id)


def test_every_part_of_the_storage_takes_its_connections_from_the_pool(instance):
    pool = instance.run_storage._engine.pool
    for connect in (instance.run_storage.connect, instance.schedule_storage.connect):
        with connect():
            assert pool.checkedout() == 1
    with instance.event_log_storage.index_connection():
        assert pool.checkedout() == 1


def test_the_event_log_asks_only_once_whether_a_table_exists(instance):
    for _ in range(3):
        instance.report_runless_asset_event(dg.AssetMaterialization("chunks", tags={"dagster/data_version": "1"}))
    assert instance.event_log_storage.has_table.cache_info().hits >= 2


def test_an_output_event_lets_the_next_step_run_and_materializes_nothing():
    @dg.multi_asset(specs=[dg.AssetSpec("first", skippable=True)])
    def first(context):
        yield internals.output_event(context, dg.AssetKey("first"))

    @dg.asset(deps=["first"])
    def second() -> None:
        pass

    made = dg.materialize([first, second]).get_asset_materialization_events()
    assert [event.asset_key for event in made] == [dg.AssetKey("second")]
