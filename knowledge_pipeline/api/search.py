"""Searching a library or a workspace. There is no search of everything."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from knowledge_pipeline.api.filters import Where, explain_no_match, required_tags
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, normal_name
from knowledge_pipeline.ingest.versions.gaps import search_gaps
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.search import Answer, libraries_in_scope, search
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store import workspaces
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.filters import Filter
from knowledge_pipeline.store.workspaces import Binding, Workspace


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """A setting that is None is the workspace's, or else the default."""

    query: str
    mode: str | None = None
    top_k: int | None = None
    fusion: str | None = None
    rerank: bool | None = None
    min_priority: int | None = None
    min_relevance: float | None = None
    chunk_types: Sequence[str] = ()
    documents: Sequence[str] = ()
    where: Where = ()


def search_library(store: Store, library: str, question: Question) -> Answer:
    return _ask(store, Workspace(library, SearchSettings(), (Binding(library),)), question)


def search_workspace(
    store: Store, workspace: str, question: Question, may_read: Callable[[str], bool] = lambda library: True
) -> Answer:
    with store.transaction() as db:
        found = workspaces.get(db, workspace)
    bindings = tuple(binding for binding in found.bindings if may_read(binding.library))
    return _ask(store, replace(found, bindings=bindings), question)


def _ask(store: Store, scope: Workspace, question: Question) -> Answer:
    chosen = {name: value for name in SearchSettings.model_fields if (value := getattr(question, name)) is not None}
    where = required_tags(question.where)
    keep = Filter(_several(question.chunk_types), tuple(map(normal_name, _several(question.documents))), where)
    if UNSTORABLE.search("".join([*keep.chunk_types, *keep.documents, *where, *map("".join, where.values())])):
        raise UsageError("a filter holds a character that is not text")
    settings = scope.settings.changed(chosen)
    answer = search(store, scope.bindings, Query(question.query, store), settings, keep)
    if answer.hits:
        return answer
    with store.transaction() as db:
        gaps = [gap for library in libraries_in_scope(scope.bindings, settings) for gap in search_gaps(db, library)]
    return replace(answer, note="; ".join([explain_no_match(where) or answer.note or "", *gaps]))


def _several(names: Sequence[str]) -> tuple[str, ...]:
    """A string is a sequence of strings too, but whoever gives one means one name."""
    return (names,) if isinstance(names, str) else tuple(names)
