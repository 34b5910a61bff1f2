"""Searching a library or a workspace. There is no search of everything."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, Unpack

from knowledge_pipeline.api.facets import unknown_in
from knowledge_pipeline.api.filters import conditions_of, explain_no_match, filter_of
from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.api.masked_names import masked_for
from knowledge_pipeline.api.per_document import DEFAULT_TOP_K, search_per_document
from knowledge_pipeline.api.references import with_references
from knowledge_pipeline.api.rewriting import search_rewritten
from knowledge_pipeline.api.tokens import OPERATOR, Grant
from knowledge_pipeline.errors import UsageError, spelling_hint
from knowledge_pipeline.ingest.versions.gaps import search_gaps
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.search import Answer, Hit, libraries_in_scope, search
from knowledge_pipeline.search_options import OPTIONS, SearchOptions
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store.catalog.workspaces import Binding, Workspace
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.search.filters import Condition, Filter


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
    each, budget = (_positive(name, options.get(name)) for name in ("per_document", "max_characters"))
    keep = filter_of(options.get("where"), options.get("folders"), options.get("documents"), options.get("chunk_types"))
    conditions = [*conditions_of(scope.settings.where), *(condition for (condition,) in keep.conditions)]
    alternatives = (*([condition] for condition in conditions), *question.any_of)
    keep = replace(keep, conditions=alternatives, by_shown_name=not grant.sees_unmasked_names)
    usual = {"top_k": min(max(DEFAULT_TOP_K, scope.settings.top_k), store.settings.max_top_k)} if each else {}
    settings, query = scope.settings.changed(usual | chosen), Query(question.query, store)
    settings.check_against(store.settings)

    def answer_to(query: Query) -> Answer:
        def find(keep: Filter, top_k: int, library: str | None = None) -> Answer:
            bindings = [binding for binding in scope.bindings if library in (None, binding.library)]
            return search(store, bindings, query, settings.model_copy(update={"top_k": top_k}), keep, grant.groups_in)

        if not each:
            return find(keep, settings.top_k)
        at_once = min(2 * settings.top_k, store.settings.max_top_k)
        return search_per_document(find, keep, min(each, settings.top_k), settings.top_k, at_once)

    answer = search_rewritten(store, query, answer_to, settings.top_k) if settings.rewrite else answer_to(query)
    libraries = libraries_in_scope(scope.bindings, settings)
    unknown = unknown_in(store, libraries, keep, grant, is_empty=not answer.hits)
    with store.transaction() as db:
        if answer.hits:
            answer = Answer(with_references(db, answer.hits), joined_notes(answer.note, unknown))
        else:
            gaps = [gap for library in libraries for gap in search_gaps(db, library, grant.groups_in(library))]
            answer = Answer([], joined_notes(explain_no_match(conditions) or answer.note, unknown, *gaps))
    return masked_for(store, grant, within(answer, budget, _length) if budget else answer, libraries)


def within(answer: Answer, budget: int, length: Callable[[Answer], int]) -> Answer:
    """Drop hits from the end until the answer's `length` is within the budget. The best hit always stays."""

    def cut(count: int) -> Answer:
        note = f"{len(answer.hits) - count} more did not fit max_characters" * (count < len(answer.hits))
        return Answer(answer.hits[:count], joined_notes(answer.note, note))

    if length(answer) <= budget:
        return answer
    return cut(max(bisect_right(range(1, len(answer.hits)), budget, key=lambda count: length(cut(count))), 1))


def joined_notes(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None


def _length(answer: Answer) -> int:
    around = (each.content for hit in answer.hits for each in hit.neighbours or ())
    return sum(len(hit.parent_text or hit.content) for hit in answer.hits) + sum(map(len, around))


def _positive(name: str, value: object) -> int | None:
    if value is None or (type(value) is int and value > 0):
        return value
    raise UsageError(f"{name} must be a whole number of 1 or more")
