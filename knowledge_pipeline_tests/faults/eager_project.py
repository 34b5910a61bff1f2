"""A project whose daemon runs an asset of its own for each document."""

import dagster as dg

from knowledge_pipeline import Chunk, build_defs, document_partitions


@dg.asset(
    partitions_def=document_partitions(),
    automation_condition=dg.AutomationCondition.eager(),
    backfill_policy=dg.BackfillPolicy.multi_run(100),
)
def digest(context: dg.AssetExecutionContext, chunks: dict[str, list[Chunk]]) -> None:
    for key, own in chunks.items():
        context.add_asset_metadata({"chunks": len(own)}, partition_key=key)


sensor = dg.AutomationConditionSensorDefinition(
    "eager", target="digest", minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING
)
defs = dg.Definitions.merge(build_defs(), dg.Definitions([digest], sensors=[sensor], executor=dg.in_process_executor))
