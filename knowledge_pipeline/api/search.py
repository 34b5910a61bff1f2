"""Searching a library or a workspace. There is no search of everything."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, Unpack

from knowledge_pipeline.api.filters import conditions_of, explain_no_match, folder_prefix
from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.api.masked_names import masked_for
from knowledge_pipeline.api.tokens import OPERATOR, Grant
from knowledge_pipeline.errors import UsageError, spelling_hint
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, normal_name
from knowledge_pipeline.ingest.versions.gaps import search_gaps
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.rewriting import search_rewritten
from knowledge_pipeline.retrieval.search import Answer, Hit, libraries_in_scope, search
from knowledge_pipeline.search_options import OPTIONS, SearchOptions
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.filters import Condition, Filter
from knowledge_pipeline.store.workspaces import Binding, Workspace


class Question:
    """A query with its options. Of each entry of `any_of`, one condition must hold."""

    def __init__(
        self, *, query: str, any_of: Sequence[Sequence[Condition]] = (), **options: Unpack[SearchOptions]
    ) -> None:
        for name in options.keys() - OPTIONS.keys():
            raise TypeError(f"a search has no option {name!r}; {spelling_hint(name, list(OPTIONS))}")
        self.query, self.any_of, self.options = query, any_of, options


def search_library(store: Store, library: str, question: Question, grant: Grant = OPERATOR) -> Answer:
    return _ask(store, Workspace(library, SearchSettings(), (Binding(library),)), question, grant)


def search_workspace(store: Store, workspace: str, question: Question, grant: Grant = OPERATOR) -> Answer:
    from knowledge_pipeline.api.workspaces import visible_workspace  # which imports the parsers

    return _ask(store, visible_workspace(store, workspace, grant), question, grant)


def search_scope(store: Store, name: str, is_workspace: bool, question: Question, grant: Grant) -> Answer:
    return (search_workspace if is_workspace else search_library)(store, name, question, grant)


def hits_as_json(hits: Sequence[Hit], chosen: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Return the hits with all of their keys, or with only the chosen ones."""
    known = [field.name for field in fields(Hit)]
    for key in set(chosen) - set(known):
        raise UsageError(f"a hit has no field {key!r}; {spelling_hint(key, known)}")
    return [{key: hit.get(key) for key in chosen} or hit for hit in map(as_json, hits)]


def _ask(store: Store, scope: Workspace, question: Question, grant: Grant) -> Answer:
    options = question.options
    chosen = {name: value for name in SearchSettings.model_fields if (value := options.get(name)) is not None}
    chosen.pop("where", None)
    conditions = conditions_of(scope.settings.where) + conditions_of(options.get("where") or ())
    keep = Filter(
        chunk_types=_several(options.get("chunk_types")),
        documents=tuple(map(normal_name, _several(options.get("documents")))),
        conditions=(*([each] for each in conditions), *question.any_of),
        folders=tuple(map(folder_prefix, _several(options.get("folders")))),
        by_shown_name=not grant.sees_unmasked_names,
    )
    if UNSTORABLE.search("".join([*keep.chunk_types, *keep.documents])):
        raise UsageError("a filter holds a character that is not text")
    settings, query = scope.settings.changed(chosen), Query(question.query, store)
    find = partial(search, store, scope.bindings, settings=settings, keep=keep, groups_in=grant.groups_in)
    answer = search_rewritten(store, query, find, settings.top_k) if settings.rewrite else find(query)
    libraries = libraries_in_scope(scope.bindings, settings)
    if not answer.hits:
        with store.transaction() as db:
            gaps = [gap for library in libraries for gap in search_gaps(db, library, grant.groups_in(library))]
        answer = replace(answer, note="; ".join([explain_no_match(conditions) or answer.note or "", *gaps]))
    return masked_for(store, grant, answer, libraries)


def _several(names: Sequence[str] | None) -> tuple[str, ...]:
    """A string is a sequence of strings too, but whoever gives one means one name."""
    return (names,) if isinstance(names, str) else tuple(names or ())
