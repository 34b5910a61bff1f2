"""The asset that scores chunk strategies side by side, and its job."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.runtime.session import session_of
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.queue.progress import Progress

PLOTTED = ("ndcg_at_10", "page_recall_at_5", "answer_at_3")


class EvaluationConfig(dg.Config):
    library: str | None = Field(None, description="Its settings apply; with no folder, its documents too")
    questions_file: str | None = Field(None, description="Questions about the library, as `kp eval` takes them")
    folder: str | None = Field(None, description="A labelled set in BEIR's layout. With neither, an LLM asks")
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

        if config.questions_file and config.folder:
            raise dg.Failure("give questions_file or folder, not both")
        path = config.questions_file or config.folder
        plan = Plan(
            path=Path(path) if path else None,
            queries_folder=Path(config.queries_folder) if config.queries_folder else None,
            library=config.library,
            **config.model_dump(include={"strategies", "modes", "changes", "questions"}),
        )
        try:
            scores = list(evaluate(session_of(context, names).store, plan, log))
        except NoLabelsError as error:  # the usual case when everything is materialized at once, and no fault
            context.log.warning(error.message)
            return dg.MaterializeResult(metadata={"queries": 0, "notes": error.message})
        except IngestError as error:
            raise dg.Failure(error.message) from None

        return dg.MaterializeResult(metadata=_metadata([asdict(score) for score in scores]))

    job = dg.define_asset_job(selection=[strategy_evaluation], **names.job("evaluate_strategies"))
    return dg.Definitions(assets=[strategy_evaluation], jobs=[job])


def _metadata(scores: list[dict[str, Any]]) -> dict[str, Any]:
    """List missed questions by number only, since a question or its answer may quote a document."""
    rows = [{key: value for key, value in score.items() if key not in ("notes", "by_kind")} for score in scores]
    for row in rows:
        if "misses" in row:
            row["misses"] = " ".join(str(miss["number"]) for miss in row["misses"])
    return {
        "scores": dg.MetadataValue.table([dg.TableRecord(row) for row in rows], _schema(rows[0])),
        "queries": rows[0].get("queries") or rows[0]["questions"],
        "labels": rows[0].get("labels", "given"),
        "notes": "; ".join(dict.fromkeys(note for score in scores for note in score["notes"])),
        # As numbers of their own, which the UI plots over time.
        **{
            f"{key}/{row['strategy']}/{row['mode']}": row[key]
            for row in rows
            for key in PLOTTED
            if row.get(key) is not None
        },
    }


def _schema(row: dict[str, object]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(key, "string" if isinstance(row[key], str) else "float") for key in row])
