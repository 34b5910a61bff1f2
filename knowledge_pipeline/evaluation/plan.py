"""An evaluation as a user asks for it: checked as a whole, then run strategy by strategy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from knowledge_pipeline.chunking.strategies import check_strategy
from knowledge_pipeline.errors import UsageError, spelling_hint
from knowledge_pipeline.evaluation.beir import read_beir
from knowledge_pipeline.evaluation.collection import Collection
from knowledge_pipeline.evaluation.llm_questions import model_labelled
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.question_file import question_file
from knowledge_pipeline.evaluation.question_runs import QuestionRun
from knowledge_pipeline.evaluation.question_scores import QuestionScore
from knowledge_pipeline.evaluation.scoring import Score, score_strategy
from knowledge_pipeline.ingest.queue.progress import OnProgress, unwatched
from knowledge_pipeline.llm import Llm
from knowledge_pipeline.settings import ChunkSettings, LibrarySettings, SearchSettings
from knowledge_pipeline.store import libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.libraries import LibraryRow

MODES = ("hybrid", "dense", "sparse")
QUESTIONS = 100  # tells apart strategies that differ by about a tenth
SEARCH_KEYS = ("rerank",)
LIBRARY_KEYS = (*ChunkSettings.model_fields, "embedding_profile")


class NoLabelsError(UsageError):
    """There are no labelled questions, and no LLM to write some."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """`path` is a BEIR folder, or a file of questions about the library. Without it, an LLM writes the questions.

    The settings are the library's, with `changes`. The library is `default` unless one is named or none is needed.
    """

    path: Path | None = None
    queries_folder: Path | None = None
    library: str | None = None
    strategies: Sequence[str] = ()
    modes: Sequence[str] = ()
    fusions: Sequence[str] = ()
    changes: Mapping[str, object] = field(default_factory=dict)
    questions: int = QUESTIONS


def evaluate(store: Store, plan: Plan, on_progress: OnProgress = unwatched) -> Iterator[Score | QuestionScore]:
    """Yield a score for each strategy in each mode, as soon as it is known."""
    _check(plan)
    for changes in (plan.changes, *({"chunk_strategy": strategy} for strategy in plan.strategies)):
        check_strategy(changes)
    asked = plan.path and question_file(plan.path)
    folder = None if asked else plan.path
    if plan.queries_folder and not folder:
        raise UsageError("a folder of queries needs a folder with the corpus that its labels name")
    library = _library(store, plan.library or (None if folder else "default"))
    base = (library.settings if library else LibrarySettings()).changed(_among(plan.changes, LIBRARY_KEYS))
    rivals = [base.changed({"chunk_strategy": strategy}) for strategy in dict.fromkeys(plan.strategies)] or [base]
    if asked and library:
        run, searches = QuestionRun.of(store, library, asked), _searches(plan, ("hybrid",))
        for settings in rivals:
            report = Reporter(settings.chunk_strategy, on_progress)
            is_live = settings == library.settings
            yield from run.live(searches, report) if is_live else run.rechunked(settings, searches, report)
        yield run.baseline()
        return
    searches = _searches(plan, MODES)
    collection = _collection(store, plan, library, on_progress)
    for settings in rivals:
        yield from score_strategy(store, collection, settings, searches, Reporter(settings.chunk_strategy, on_progress))


def _check(plan: Plan) -> None:
    for mode in set(plan.modes) - set(MODES):
        raise UsageError(f"the mode {mode!r} cannot be evaluated; choose from {', '.join(MODES)}")
    for key in plan.changes.keys() - {*LIBRARY_KEYS, *SEARCH_KEYS}:
        raise UsageError(f"{key!r} is no setting of an evaluation; {spelling_hint(key, LIBRARY_KEYS + SEARCH_KEYS)}")
    if plan.questions < 1:
        raise UsageError("ask for at least one question")


def _searches(plan: Plan, default_modes: Sequence[str]) -> list[SearchSettings]:
    search = SearchSettings().changed(_among(plan.changes, SEARCH_KEYS))
    fused = [search.changed({"fusion": fusion}) for fusion in dict.fromkeys(plan.fusions)] or [search]
    modes = dict.fromkeys(plan.modes or default_modes)
    return [each.changed({"mode": mode}) for mode in modes for each in (fused if mode == "hybrid" else [search])]


def _library(store: Store, name: str | None) -> LibraryRow | None:
    if name is None:
        store.create()  # it holds the caches and the scratch index
        return None
    with store.transaction() as db:
        return libraries.get(db, name)


def _collection(store: Store, plan: Plan, library: LibraryRow | None, on_progress: OnProgress) -> Collection:
    if plan.path:
        return read_beir(plan.path, plan.queries_folder, store.settings)
    llm = Llm.from_settings(store.settings)
    if not (library and llm):
        remedy = "give a file of questions or a BEIR folder, or set KP_LLM_BASE_URL and KP_LLM_MODEL for an LLM"
        raise NoLabelsError(f"there are no labelled queries; {remedy}")
    return model_labelled(store, library, llm, plan.questions, Reporter(library.name, on_progress))


def _among(changes: Mapping[str, object], keys: Sequence[str]) -> dict[str, object]:
    return {key: value for key, value in changes.items() if key in keys}
