"""A project that builds on the pipeline, in a module so that Dagster's backfill daemon can load it."""

import dagster as dg

from knowledge_pipeline import Chunk, DocumentInfo, ParsedDocument, build_defs, document_partitions

DOCUMENTS = document_partitions()


@dg.asset(partitions_def=DOCUMENTS, automation_condition=dg.AutomationCondition.eager())
def digest(pages: ParsedDocument, chunks: list[Chunk], index: DocumentInfo) -> dg.MaterializeResult:
    return dg.MaterializeResult(metadata={"pages": len(pages.pages), "chunks": len(chunks), "name": index.name})


@dg.asset(partitions_def=DOCUMENTS, backfill_policy=dg.BackfillPolicy.multi_run(100))
def batched(context: dg.AssetExecutionContext, chunks: dict[str, list[Chunk]]) -> None:
    for key, own in chunks.items():
        context.add_asset_metadata({"chunks": len(own)}, partition_key=key)


@dg.asset(ins={"chunks": dg.AssetIn(metadata={"allow_missing_partitions": True})})
def total(chunks: dict[str, list[Chunk]]) -> dg.MaterializeResult:
    return dg.MaterializeResult(metadata={key: len(own) for key, own in chunks.items()})


@dg.asset_check(asset="chunks", partitions_def=DOCUMENTS)
def has_three(chunks: list[Chunk]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(passed=len(chunks) == 3)


theirs = dg.Definitions([digest, batched, total], asset_checks=[has_three], executor=dg.in_process_executor)
defs = dg.Definitions.merge(build_defs(), theirs)
