"""The per-document assets. Each kind of run is one multi-asset, with its own job, pool and size of range."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import dagster as dg

from knowledge_pipeline import retries
from knowledge_pipeline.defs import checks
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime.ranges import Event, run_range
from knowledge_pipeline.defs.runtime.session import session_of
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.tasks import TaskKind


@dataclass(frozen=True, slots=True)
class RunKind:
    """The sizes must differ, or a backfill would put two kinds in one run, where one failure stops the second kind."""

    kind: TaskKind
    job: str
    range_size: int


RUN_KINDS = {
    "text": RunKind("text", "index_documents", 100),
    "visual": RunKind("visual", "index_scans", 10),
    "preview": RunKind("preview", "preview_office_files", 20),
}


def definitions(names: Names, is_pooled: bool = True) -> dg.Definitions:
    """Define the assets and their jobs. A command's runs take no slot of a pool, so uploads go on beside them."""
    return dg.Definitions(
        assets=[_multi_asset(run_kind, names, is_pooled) for run_kind in RUN_KINDS.values()],
        jobs=[job_of(run_kind, names) for run_kind in RUN_KINDS.values()],
    )


def asset_keys(names: Names) -> set[dg.AssetKey]:
    return {names.key(stage.name) for stage in STAGES}


@cache  # a sensor must name the same object that is defined
def job_of(run_kind: RunKind, names: Names) -> Any:
    keys = [names.key(stage.name) for stage in STAGES.of_kind(run_kind.kind)]
    our_checks = [spec.key for spec in checks.specs(names) if spec.asset_key in keys]
    # A user's checks on these assets take one document at a time, so `checks_sensor` runs them.
    selection = dg.AssetSelection.assets(*keys).without_checks() | dg.AssetSelection.checks(*our_checks)
    return dg.define_asset_job(selection=selection, **names.job(run_kind.job))


def _multi_asset(run_kind: RunKind, names: Names, is_pooled: bool) -> dg.AssetsDefinition:
    kind = run_kind.kind
    specs = [
        dg.AssetSpec(
            names.key(stage.name),
            deps=map(names.key, stage.parents),
            description=inspect.getdoc(stage.function),
            code_version=STAGES.code_version(stage),
            group_name=names.of(kind),
            partitions_def=names.partitions,
            skippable=True,
        ).with_io_manager_key(names.io_manager)
        for stage in STAGES.of_kind(kind)
    ]
    stage_name = dg.Enum(f"{names.step(kind)}_stage", [dg.EnumValue(stage.name) for stage in STAGES.of_kind(kind)])
    force = dg.Field([stage_name], default_value=[], description="Stages to compute again in spite of their caches.")

    @dg.multi_asset(
        name=names.step(kind),
        required_resource_keys={names.session},
        specs=specs,
        config_schema={"force": force},
        check_specs=checks.specs(names) if kind == "text" else None,
        can_subset=True,
        pool=names.of(kind) if is_pooled else None,
        # A backfill joins assets with equal policies in one run. An odd size keeps a user's `multi_run(100)` apart.
        backfill_policy=dg.BackfillPolicy.multi_run(run_kind.range_size + 1),
        retry_policy=dg.RetryPolicy(retries.ATTEMPTS - 1, load_settings().retry_delay_seconds, dg.Backoff.EXPONENTIAL),
    )
    def stages(context: dg.AssetExecutionContext) -> Iterator[Event]:
        yield from run_range(context, session_of(context, names), kind, names)

    return stages
