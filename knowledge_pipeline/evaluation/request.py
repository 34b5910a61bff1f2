"""Validates a user's request for an evaluation, and runs it strategy by strategy."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from knowledge_pipeline.chunking.strategies import check_strategy
from knowledge_pipeline.errors import UsageError, spelling_hint
from knowledge_pipeline.evaluation.aside import corpus_aside, library_aside
from knowledge_pipeline.evaluation.beir import read_beir
from knowledge_pipeline.evaluation.comparison import compare
from knowledge_pipeline.evaluation.library import each_document, kept_questions, questions_for_library
from knowledge_pipeline.evaluation.llm_questions import model_labelled
from knowledge_pipeline.evaluation.page_bm25 import page_bm25
from knowledge_pipeline.evaluation.probes import probes_of
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.question_file import question_file, read_questions
from knowledge_pipeline.evaluation.questions import QuestionSet
from knowledge_pipeline.evaluation.runner import Target, stored_index
from knowledge_pipeline.evaluation.scores import QuestionResult, by_kind, means, score_results
from knowledge_pipeline.ingest.queue.progress import OnProgress, ignore_progress
from knowledge_pipeline.ingest.versions.staleness import is_up_to_date
from knowledge_pipeline.llm import Llm
from knowledge_pipeline.settings import ChunkSettings, LibrarySettings, SearchSettings
from knowledge_pipeline.store.catalog import libraries, recipes
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Store

MODES = ("hybrid", "dense", "sparse")
QUESTIONS = 100  # this many tell apart strategies that differ by about a tenth
SEARCH_KEYS = ("rerank",)
LIBRARY_KEYS = (*ChunkSettings.model_fields, "embedding_profile")
BASELINE = "page_bm25"  # the baseline's row has this in place of a strategy's name

Row = dict[str, Any]  # a strategy's scores in one mode, as JSON


class NoLabelsError(UsageError):
    """There are no questions, and no text to make probes of."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Evaluation:
    """A request. `path` is a BEIR folder or a file of questions; the default is the library's, an LLM's, or probes.

    The settings are the library's, with `changes`. The library is `default` unless one is named or none is needed.
    `usual_strategies` are the default for `strategies`, except with probes, which cannot rank them.
    """

    path: Path | None = None
    queries_folder: Path | None = None
    library: str | None = None
    strategies: Sequence[str] = ()
    usual_strategies: Sequence[str] = ()
    modes: Sequence[str] = ()
    fusions: Sequence[str] = ()
    changes: Mapping[str, object] = field(default_factory=dict)
    questions: int | None = None


def evaluate(store: Store, asked: Evaluation, on_progress: OnProgress = ignore_progress) -> Iterator[Row]:
    """Yield each row as soon as it is known. Each is compared with the live index, or with a BEIR set's first row."""
    _check(asked)
    file = asked.path and question_file(asked.path)
    if asked.queries_folder and (file or not asked.path):
        raise UsageError("a folder of queries needs a folder with the corpus that its labels name")
    library = _library(store, asked.library or (None if asked.path and not file else "default"))
    changes = _only_keys(asked.changes, LIBRARY_KEYS)
    base = (library.settings if library else LibrarySettings()).changed(changes)
    found = _questions(store, asked, file, library, on_progress)
    strategies = asked.strategies or (() if found.labels == "probes" else asked.usual_strategies)
    candidates = [base.changed({"chunk_strategy": strategy}) for strategy in dict.fromkeys(strategies)] or [base]
    searches = _searches(asked, MODES[:1] if file else MODES[1:] if found.labels == "probes" else MODES)
    with_vectors = any(search.mode != "sparse" for search in searches)
    before: dict[SearchSettings, list[QuestionResult]] = {}
    for settings in candidates:
        report = Reporter(settings.chunk_strategy, on_progress)
        index: AbstractContextManager[Target]
        is_live = False
        if found.corpus or library is None:
            index = corpus_aside(store, found.corpus, settings, with_vectors, report)
        elif is_live := not (strategies or changes) or (settings == library.settings and is_up_to_date(store, library)):
            index = stored_index(store, library.name)
        else:
            with stored_index(store, library.name) as live:
                before = before or {search: live.ask(found.questions, search, report) for search in searches}
            index = library_aside(store, replace(library, settings=settings), with_vectors, report)
        with index as target:
            for search in searches:
                results = target.ask(found.questions, search, report)
                row = _row(found, results, settings.chunk_strategy, search, target)
                yield row | (_compared(before[search], results) if search in before and not is_live else {})
                before.setdefault(search, results)
    if library and found.labels == "given" and not found.corpus:
        results = score_results(found.questions, page_bm25(each_document(store, library), found.questions))
        yield _row(found, results, BASELINE, SearchSettings(mode="sparse"), None)


def _row(
    found: QuestionSet, results: Sequence[QuestionResult], strategy: str, search: SearchSettings, target: Target | None
) -> Row:
    row: Row = {"strategy": strategy, "mode": search.mode}
    row |= {"fusion": search.fusion} if search.mode == "hybrid" else {}
    row |= means(results) | dict.fromkeys(("questions", "queries"), len(results)) | {"flagged": found.flagged}
    notes = list(found.notes)
    if target:
        count = len(found.corpus) or sum(use.documents for use in recipes.in_use(target.db, target.index.library.id))
        notes += [f"in {n} of {count} documents, {reason}" for reason, n in target.fallbacks.items()]
        chunks = target.index.generation.row_count if target.index.generation else 0
        row |= {"documents": count, "chunks": chunks, "fell_back": sum(target.fallbacks.values())}
    misses = [_miss(each) for each in results if each.is_miss]
    return row | {"labels": found.labels, "by_kind": by_kind(results), "misses": misses, "notes": notes}


def _miss(result: QuestionResult) -> Row:
    question, found = result.question, [{"document": name, "page": page} for name, page in result.found]
    wanted = {"pages": list(question.pages), "answer": None if question.is_probe else question.answer, "found": found}
    return {"number": result.number, "query": question.query, "document": "; ".join(question.documents), **wanted}


def _compared(before: Sequence[QuestionResult], after: Sequence[QuestionResult]) -> Row:
    comparison = compare(*({each.number: each.score for each in side} for side in (before, after)))
    pairs = ((old, new) for old, new in zip(before, after, strict=True) if old.score != new.score)
    changed = [{"number": a.number, "query": a.question.query, "before": a.score, "after": b.score} for a, b in pairs]
    return {"comparison": to_jsonable_python(comparison), "changed": changed}


def _check(asked: Evaluation) -> None:
    for mode in set(asked.modes) - set(MODES):
        raise UsageError(f"the mode {mode!r} cannot be evaluated; choose from {', '.join(MODES)}")
    for key in asked.changes.keys() - {*LIBRARY_KEYS, *SEARCH_KEYS}:
        raise UsageError(f"{key!r} is no setting of an evaluation; {spelling_hint(key, LIBRARY_KEYS + SEARCH_KEYS)}")
    if asked.questions is not None and asked.questions < 1:
        raise UsageError("ask for at least one question")
    for changes in (asked.changes, *({"chunk_strategy": strategy} for strategy in asked.strategies)):
        check_strategy(changes)


def _searches(asked: Evaluation, default_modes: Sequence[str]) -> list[SearchSettings]:
    search = SearchSettings().changed(_only_keys(asked.changes, SEARCH_KEYS))
    fused = [search.changed({"fusion": fusion}) for fusion in dict.fromkeys(asked.fusions)] or [search]
    modes = dict.fromkeys(asked.modes or default_modes)
    return [each.changed({"mode": mode}) for mode in modes for each in (fused if mode == "hybrid" else [search])]


def _library(store: Store, name: str | None) -> LibraryRow | None:
    if name is None:
        store.create()  # it holds the caches and the index
        return None
    with store.transaction() as db:
        return libraries.get(db, name)


def _questions(
    store: Store, asked: Evaluation, file: Path | None, library: LibraryRow | None, on_progress: OnProgress
) -> QuestionSet:
    if library is None or (asked.path and not file):
        return read_beir(asked.path or Path(), asked.queries_folder, store.settings)
    if file:
        return questions_for_library(store, library, read_questions(file, store.settings))
    kept, llm = kept_questions(store, library), Llm.from_settings(store.settings)
    if llm and (asked.questions or not kept.questions):
        return model_labelled(store, library, llm, asked.questions or QUESTIONS, Reporter(library.name, on_progress))
    found = kept if kept.questions else probes_of(store, library)
    if not found.questions:
        remedy = "give a file of questions or a BEIR folder, or set KP_LLM_BASE_URL and KP_LLM_MODEL for an LLM"
        raise NoLabelsError(f"there are no labelled queries, and no sentence to make a probe of; {remedy}")
    return replace(found, notes=list(dict.fromkeys([*kept.notes, *found.notes])), flagged=kept.flagged)


def _only_keys(changes: Mapping[str, object], keys: Sequence[str]) -> dict[str, object]:
    return {key: value for key, value in changes.items() if key in keys}
