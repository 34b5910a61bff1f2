"""The asset that scores chunk strategies side by side, and its job."""

from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from knowledge_pipeline.defs.assets.reports import library_asset, table_of
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.session import session_of
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.queue.progress import Progress

PLOTTED = ("score", "ndcg_at_10", "page_recall_at_5", "answer_at_3")
# `contextual` asks the LLM once for every chunk, so it is never run unasked.
USUAL_STRATEGIES = ("recursive", "fixed", "semantic", "parent_child", "late")


class EvaluationConfig(dg.Config):
    library: str | None = Field(
        None, description="The library whose settings to use and, with no folder, whose documents"
    )
    questions_file: str | None = Field(None, description="Questions about the library, as `kp eval` takes them")
    folder: str | None = Field(None, description="A labelled set in BEIR's layout. Else the library's questions")
    queries_folder: str | None = Field(None, description="Another folder to take queries and labels from")
    strategies: list[str] = Field([], description="By default all but contextual; on probes, only the library's")
    modes: list[str] = Field(["hybrid", "dense", "sparse"])
    changes: dict[str, str] = Field({}, description="Settings to try, such as chunk_size")
    questions: int | None = Field(None, description="How many an LLM writes, in place of the library's own")


def definitions(names: Names) -> dg.Definitions:
    @library_asset(names, "strategy_evaluation", pool=names.of("evaluation"))
    def strategy_evaluation(context: dg.AssetExecutionContext, config: EvaluationConfig) -> dg.MaterializeResult[None]:
        """How well each chunk strategy retrieves in each search mode. No library is changed."""
        from knowledge_pipeline.evaluation.request import Evaluation, NoLabelsError, evaluate

        def log(progress: Progress) -> None:
            context.log.debug("%s: %s %s/%s", progress.name, progress.step, progress.done, progress.total)

        if config.questions_file and config.folder:
            raise dg.Failure("give questions_file or folder, not both")
        path = config.questions_file or config.folder
        asked = Evaluation(
            path=Path(path) if path else None,
            queries_folder=Path(config.queries_folder) if config.queries_folder else None,
            library=config.library,
            usual_strategies=USUAL_STRATEGIES,
            **config.model_dump(include={"strategies", "modes", "changes", "questions"}),
        )
        try:
            scores = list(evaluate(session_of(context, names).store, asked, log))
        except NoLabelsError as error:  # this is normal when all assets are materialized at once
            context.log.warning(error.message)
            return dg.MaterializeResult(metadata={"queries": 0, "notes": error.message})
        except IngestError as error:
            raise dg.Failure(error.message) from None

        return dg.MaterializeResult(metadata=_metadata(scores))

    job = dg.define_asset_job(selection=[strategy_evaluation], **names.job("evaluate_strategies"))
    return dg.Definitions(assets=[strategy_evaluation], jobs=[job])


def _metadata(scores: list[dict[str, Any]]) -> dict[str, Any]:
    """List missed questions by number only, since a question or its answer may quote a document."""
    keys = dict.fromkeys(key for score in scores for key, value in score.items() if not isinstance(value, list | dict))
    rows = [
        {key: score.get(key) for key in keys}
        | {"verdict": score.get("comparison", {}).get("verdict", "")}
        | {key: " ".join(str(each["number"]) for each in score.get(key, ())) for key in ("misses", "changed")}
        for score in scores
    ]
    return {
        "scores": table_of(rows),
        "queries": rows[0]["queries"],
        "labels": rows[0]["labels"],
        "notes": "; ".join(dict.fromkeys(note for score in scores for note in score["notes"])),
        # As numbers of their own, which the UI plots over time.
        **{
            f"{key}/{row['strategy']}/{row['mode']}": row[key]
            for row in rows
            for key in PLOTTED
            if row.get(key) is not None
        },
    }
