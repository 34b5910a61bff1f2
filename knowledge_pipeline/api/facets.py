"""Counts a caller's documents by tag, folder and type, and explains a filter that matches none of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from knowledge_pipeline.api.tokens import OPERATOR, Grant
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.search import facets
from knowledge_pipeline.store.search.filters import DATE, UPDATED_AT, Filter, TagMatch

MOST_VALUES = 50
MOST_IN_MESSAGE = 15
NO_FILTER = Filter()


@dataclass(frozen=True, slots=True)
class Facet:
    """The values of one tag, or of the folder, format or chunk type, among a library's documents.

    `facet` is tag, folder, format or chunk_type, and a tag has its `key`. `counts` has the number of documents for the
    most common values, and `distinct` is the number of all values.
    """

    library: str
    facet: str
    key: str | None
    counts: dict[str, int]
    distinct: int


def list_facets(
    store: Store, library: str, keep: Filter = NO_FILTER, grant: Grant = OPERATOR, limit: int = MOST_VALUES
) -> list[Facet]:
    """Count the searchable documents that pass the filter."""
    keep = for_caller(keep, library, grant)
    with store.snapshot() as db:
        library_id = libraries.get(db, library).id
        keys, _ = facets.counts(db, library_id, keep, "tags", max(limit, MOST_VALUES))
        tags = facets.tag_values(db, library_id, keep, keys, limit)
        others = {
            name: facets.counts(db, library_id, keep, f"{name}s", limit) for name in ("folder", "format", "chunk_type")
        }
    found = [Facet(library, "tag", key, *tags[key]) for key in keys]
    return found + [Facet(library, name, None, *counted) for name, counted in others.items() if counted[1]]


def for_caller(keep: Filter, library: str, grant: Grant) -> Filter:
    return replace(keep, groups=grant.groups_in(library), by_shown_name=not grant.sees_unmasked_names)


def unknown_in(store: Store, scope: Sequence[str], keep: Filter, grant: Grant, is_empty: bool) -> str | None:
    """Name each tag, value or folder in the filter that no document has, and list those that exist.

    If there are results, only negated conditions are checked: a misspelt tag before `!=` lets every document through.
    """
    if not is_empty:
        keep = Filter(conditions=[each for each in keep.conditions if each[0].is_negated])
    if not (keep.conditions or keep.folders or keep.chunk_types):
        return None
    with store.snapshot() as db:
        known = _Vocabulary(db, [(libraries.get(db, name).id, for_caller(NO_FILTER, name, grant)) for name in scope])
        return "; ".join(dict.fromkeys(known.unknown(keep))) or None


@dataclass(frozen=True, slots=True)
class _Vocabulary:
    db: Db
    scope: Sequence[tuple[int, Filter]]

    def unknown(self, keep: Filter) -> Iterator[str]:
        for each in (alternatives[0] for alternatives in keep.conditions if len(alternatives) == 1):
            if each.key in (DATE, UPDATED_AT):
                continue
            if not self._has(Filter(conditions=[[TagMatch(each.key, ("",), "filled")]])):
                yield f"no document has the tag {each.key!r}; {_named('tags', self._counts('tags'))}"
            elif not each.is_negated and not self._has(Filter(conditions=[[each]])):
                values: Counter[str] = Counter()
                for library_id, own in self.scope:
                    for counted, _ in facets.tag_values(self.db, library_id, own, [each.key], MOST_VALUES).values():
                        values.update(counted)
                yield f"no document has such a value of {each.key!r}; {_named('values', values)}"
        if keep.folders and not self._has(Filter(folders=keep.folders)):
            yield f"no document is in such a folder; {_named('folders', self._counts('folders'))}"
        if keep.chunk_types and (types := self._counts("chunk_types")).keys().isdisjoint(keep.chunk_types):
            yield f"no chunk has such a type; {_named('types', types)}"

    def _has(self, keep: Filter) -> bool:
        asked = ((at, replace(own, conditions=keep.conditions, folders=keep.folders)) for at, own in self.scope)
        return any(facets.count(self.db, *each, at_most=1) for each in asked)

    def _counts(self, facet: str) -> Counter[str]:
        return sum((Counter(facets.counts(self.db, *each, facet, MOST_VALUES)[0]) for each in self.scope), Counter())


def _named(what: str, counts: Mapping[str, int]) -> str:
    named = ", ".join(f"{value[:80]} ({count})" for value, count in Counter(counts).most_common(MOST_IN_MESSAGE))
    return (
        f"the {what} are {named}{' and more' * (len(counts) > MOST_IN_MESSAGE)}" if counts else f"there are no {what}"
    )
