"""An asset and a check that each receive the chunks of one document."""

import dagster as dg

from knowledge_pipeline import Chunk, document_partitions

CHUNKS = dg.AssetKey(["kb", "chunks"])
DOCUMENTS = document_partitions("kb")
CHARACTERS_A_MINUTE = 1_000


@dg.asset(
    ins={"chunks": dg.AssetIn(CHUNKS)},
    partitions_def=DOCUMENTS,
    automation_condition=dg.AutomationCondition.eager(),
)
def reading_time(chunks: list[Chunk]) -> dg.MaterializeResult:
    """How long each document takes to read."""
    characters = sum(len(chunk.content) for chunk in chunks)
    return dg.MaterializeResult(metadata={"chunks": len(chunks), "minutes": characters / CHARACTERS_A_MINUTE})


@dg.asset_check(asset=CHUNKS, partitions_def=DOCUMENTS)
def no_placeholders(chunks: list[Chunk]) -> dg.AssetCheckResult:
    """The document has no text that is still to be written."""
    # Dagster's UI has no login, so metadata should hold counts and never a document's text.
    unfinished = sum("TODO" in chunk.content for chunk in chunks)
    return dg.AssetCheckResult(passed=not unfinished, metadata={"chunks": len(chunks), "unfinished": unfinished})


# Dagster's own sensor for automation conditions is off until someone starts it.
automation = dg.AutomationConditionSensorDefinition(
    "automation", target=dg.AssetSelection.assets(reading_time), default_status=dg.DefaultSensorStatus.RUNNING
)
