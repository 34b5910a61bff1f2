"""The asset that scores each library every day, its checks, and the job that plans a change."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from knowledge_pipeline.defs import checks
from knowledge_pipeline.defs.assets.reports import WhichLibraries, for_each_library, library_asset
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.session import session_of
from knowledge_pipeline.errors import IngestError

PLAN_FIGURES = ("documents", "pages_to_parse", "chunks_to_encode", "tokens_to_encode", "llm_calls", "size_change_bytes")


class PlanConfig(dg.Config):
    library: str = "default"
    changes: dict[str, str] = Field(
        {}, description="Settings to try, as for `kp plan`. With none, the backfill that is due"
    )
    score: bool = Field(False, description="Also build the change aside and compare it, which encodes its chunks")


def definitions(names: Names) -> dg.Definitions:
    @library_asset(names, checks.SCORES, check_specs=checks.alarm_specs(names), pool=names.of("evaluation"))
    def library_scores(context: dg.AssetExecutionContext, config: WhichLibraries) -> Iterator[Any]:
        """Each library's scores on its questions and on probes, for each search mode."""
        from knowledge_pipeline.rollout.watch import watch

        store = session_of(context, names).store
        scores = for_each_library(store, config.library, watch)
        yield dg.Output(None, metadata={f"{name}/{leg}": n for name in scores for leg, n in scores[name].items()})
        for each in checks.unpartitioned_evaluations(store, context.selected_asset_check_keys):
            yield dg.AssetCheckResult(
                passed=each.passed, check_name=each.check_name, metadata=each.metadata, description=each.description
            )

    @dg.op(name=names.of("plan_library"), required_resource_keys={names.session}, pool=names.of("evaluation"))
    def plan_library(context: dg.OpExecutionContext, config: PlanConfig) -> None:
        """Say what a change of a library's settings would cost, and with `score` what it would do. Nothing changes."""
        from knowledge_pipeline.rollout.plan import plan_of

        store = session_of(context, names).store
        try:
            plan = plan_of(store, config.library, config.changes, is_scored=config.score)
        except IngestError as error:
            raise dg.Failure(error.message) from None
        metadata = {key: getattr(plan, key) for key in (*PLAN_FIGURES, "seconds", "sampled", "passes_gate")}
        for leg, each in plan.comparisons.items():  # questions by number only, since one may quote a document
            changed = f"; lost {list(each.lost)}, gained {list(each.gained)}" * (leg in plan.changed)
            metadata[leg] = f"{each.verdict}: {each.before:.3f} to {each.after:.3f}{changed}"
        context.add_output_metadata(metadata | {"notes": " ".join(plan.notes)})

    scoring = dg.define_asset_job(selection=[library_scores], **names.job("score_libraries"))
    planning = names.job_of_op("plan_change", plan_library)
    daily = names.schedule("daily_library_scores", scoring, "30 23 * * *")  # before the report, which shows them
    return dg.Definitions(assets=[library_scores], jobs=[scoring, planning], schedules=[daily])
