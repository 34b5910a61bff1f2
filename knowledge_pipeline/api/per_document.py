"""Finds each document's best passages, so that a long document cannot crowd out the others."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from knowledge_pipeline.retrieval.search import COPIES_NAMED, Answer, Hit
from knowledge_pipeline.store.search.filters import Filter

DEFAULT_TOP_K = 50
Find = Callable[[Filter, int, str | None], Answer]  # takes a filter, a `top_k`, and one library or None for all
Key = tuple[str, str]  # a library and a name


def search_per_document(find: Find, keep: Filter, each: int, top_k: int, at_once: int) -> Answer:
    """Search again without the documents found so far, until there are enough or no more.

    Hits come by document, the best document first. A search shows a passage once, however many documents have it, so
    the others are then searched one by one.
    """
    shown: dict[Key, Sequence[Hit]] = {}
    first = answer = find(keep, at_once, None)
    while answer.hits:
        is_complete, before = len(answer.hits) < at_once, len(shown)
        own: dict[Key, list[Hit]] = {}
        with_copies: set[Key] = set()
        for hit in answer.hits:
            own.setdefault((hit.library, hit.document_name), []).append(hit)
            for key in ((copy.library, copy.document_name) for copy in hit.copies):
                with_copies |= set() if len(own.setdefault(key, [])) >= each else {key}
        for (library, name), hits in own.items():
            if _count(shown) > top_k:
                break
            if (library, name) in with_copies or (len(hits) < each and not is_complete):
                hits = find(replace(keep, only_name=name), each, library).hits or hits
            shown[library, name] = hits[:each]
        is_complete &= all(len(hit.copies) < COPIES_NAMED for hit in answer.hits)
        if is_complete or _count(shown) > top_k or len(shown) == before:
            break
        answer = find(replace(keep, other_than=[hits[0].document_id for hits in shown.values() if hits]), at_once, None)
    hits = [replace(hit, copies=()) for hits in shown.values() for hit in hits]
    if len(hits) <= top_k:
        return Answer(hits, first.note)
    more = (
        f"more matched than these {top_k}, the next with relevance {hits[top_k].relevance:.2f}; raise top_k or filter"
    )
    return Answer(hits[:top_k], "; ".join(filter(None, (first.note, more))))


def _count(shown: dict[Key, Sequence[Hit]]) -> int:
    return sum(map(len, shown.values()))
