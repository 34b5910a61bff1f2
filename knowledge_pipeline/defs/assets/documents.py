"""The per-document assets. Each kind of run is one multi-asset, with its own job, pool and size of range."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import dagster as dg

from knowledge_pipeline.defs import checks
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.resources import KnowledgeBase
from knowledge_pipeline.defs.runtime.ranges import Event, run_range
from knowledge_pipeline.ingest.queue.attempts import MAX_ATTEMPTS, Kind
from knowledge_pipeline.ingest.stages.preview import PREVIEW
from knowledge_pipeline.ingest.stages.text import TEXT
from knowledge_pipeline.ingest.stages.visual import VISUAL
from knowledge_pipeline.settings import load_settings


@dataclass(frozen=True, slots=True)
class RunKind:
    """The sizes must differ, or a backfill would put two kinds in one run, where the second is skipped."""

    kind: Kind[Any]
    job: str
    range_size: int


RUN_KINDS = {
    "text": RunKind(TEXT, "index_documents", 100),
    "visual": RunKind(VISUAL, "index_scans", 10),
    "preview": RunKind(PREVIEW, "preview_office_files", 20),
}


def definitions(names: Names) -> dg.Definitions:
    return dg.Definitions(
        assets=[_multi_asset(run_kind, names) for run_kind in RUN_KINDS.values()],
        jobs=[job_of(run_kind, names) for run_kind in RUN_KINDS.values()],
    )


def asset_keys(names: Names) -> set[dg.AssetKey]:
    return {names.key(stage.name) for run_kind in RUN_KINDS.values() for stage in run_kind.kind.stages}


@cache  # a sensor must name the very object that is defined
def job_of(run_kind: RunKind, names: Names) -> Any:
    return dg.define_asset_job(
        selection=[names.key(stage.name) for stage in run_kind.kind.stages], **names.job(run_kind.job)
    )


def _multi_asset(run_kind: RunKind, names: Names) -> dg.AssetsDefinition:
    kind = run_kind.kind
    specs = [
        dg.AssetSpec(
            names.key(stage.name),
            deps=map(names.key, stage.parents),
            description=inspect.getdoc(stage.function),
            code_version=stage.code_version,
            group_name=names.of(kind.name),
            partitions_def=names.partitions,
            skippable=True,
        )
        for stage in kind.stages
    ]

    @dg.multi_asset(
        name=names.of(f"{kind.name}_stages"),
        specs=specs,
        check_specs=checks.specs(names) if kind is TEXT else None,
        can_subset=True,
        pool=names.of(kind.name),
        backfill_policy=dg.BackfillPolicy.multi_run(run_kind.range_size),
        retry_policy=dg.RetryPolicy(MAX_ATTEMPTS - 1, load_settings().retry_delay_seconds, dg.Backoff.EXPONENTIAL),
    )
    def stages(context: dg.AssetExecutionContext, knowledge_base: KnowledgeBase) -> Iterator[Event]:
        yield from run_range(context, knowledge_base, kind, names)

    return stages
