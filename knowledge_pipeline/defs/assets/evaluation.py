"""The asset that scores chunk strategies side by side, and its job."""

from dataclasses import asdict
from pathlib import Path

import dagster as dg
from pydantic import Field

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime.session import session_of
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.queue.progress import Progress


class EvaluationConfig(dg.Config):
    library: str | None = Field(None, description="Its settings apply; with no folder, its documents too")
    folder: str | None = Field(None, description="A labelled set in BEIR's layout. Without it an LLM writes questions")
    queries_folder: str | None = Field(None, description="Another folder to take queries and labels from")
    # `contextual` asks the LLM once for every chunk, so it is never run unasked.
    strategies: list[str] = Field(["recursive", "fixed", "semantic", "parent_child", "late"])
    modes: list[str] = Field(["hybrid", "dense", "sparse"])
    changes: dict[str, str] = Field({}, description="Settings to try, such as chunk_size")
    questions: int = 100


def definitions(names: Names) -> dg.Definitions:
    @dg.asset(
        key=names.key("strategy_evaluation"),
        required_resource_keys={names.session},
        deps=[names.key("index")],
        group_name=names.of("reports"),
        pool=names.of("evaluation"),
    )
    def strategy_evaluation(context: dg.AssetExecutionContext, config: EvaluationConfig) -> dg.MaterializeResult[None]:
        """How well each chunk strategy retrieves in each search mode. No library is changed."""
        from knowledge_pipeline.evaluation.plan import NoLabelsError, Plan, evaluate

        def log(progress: Progress) -> None:
            context.log.debug("%s: %s %s/%s", progress.name, progress.step, progress.done, progress.total)

        plan = Plan(
            folder=Path(config.folder) if config.folder else None,
            queries_folder=Path(config.queries_folder) if config.queries_folder else None,
            library=config.library or (None if config.folder else "default"),
            **config.model_dump(include={"strategies", "modes", "changes", "questions"}),
        )
        try:
            scores = list(evaluate(session_of(context, names).store, plan, log))
        except NoLabelsError as error:  # the usual case when everything is materialized at once, and no fault
            context.log.warning(error.message)
            return dg.MaterializeResult(metadata={"queries": 0, "notes": error.message})
        except IngestError as error:
            raise dg.Failure(error.message) from None

        rows = [{key: value for key, value in asdict(score).items() if key != "notes"} for score in scores]
        metadata = {
            "scores": dg.MetadataValue.table([dg.TableRecord(row) for row in rows], _schema(rows[0])),
            "queries": scores[0].queries,
            "labels": scores[0].labels,
            "notes": "; ".join(dict.fromkeys(note for score in scores for note in score.notes)),
            # As numbers of their own, which the UI plots over time.
            **{f"ndcg_at_10/{score.strategy}/{score.mode}": score.ndcg_at_10 for score in scores},
        }
        return dg.MaterializeResult(metadata=metadata)

    job = dg.define_asset_job(selection=[strategy_evaluation], **names.job("evaluate_strategies"))
    return dg.Definitions(assets=[strategy_evaluation], jobs=[job])


def _schema(row: dict[str, object]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(key, "string" if isinstance(row[key], str) else "float") for key in row])
