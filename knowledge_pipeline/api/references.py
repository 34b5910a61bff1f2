"""Adds to citations their links, their rows in a table, and their document's public URL."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar
from urllib.parse import quote

from knowledge_pipeline.document import Hyperlink
from knowledge_pipeline.parsing.archives import archive_above
from knowledge_pipeline.parsing.links import safe_url
from knowledge_pipeline.quality import is_private
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.search import references
from knowledge_pipeline.store.search.citations import Citation
from knowledge_pipeline.store.search.references import Origin

Cited = TypeVar("Cited", bound=Citation)
URL_TAG = "url"


def with_references(db: Db, cited: Sequence[Cited]) -> list[Cited]:
    """A hit's links include those of its parent and its neighbours, since it shows their text."""
    if not cited:
        return []
    origins = references.origins(db, {each.document_id for each in cited})
    cited = [each for each in cited if each.document_id in origins]  # one may have been purged meanwhile
    shown = [_chunks_shown(db, each, origins[each.document_id]) for each in cited]
    generations = (origins[each.document_id].generation_id for each in cited)
    parts = references.parts_of(db, [(g, chunk) for g, ids in zip(generations, shown, strict=True) for chunk in ids])
    completed = []
    for each, ids in zip(cited, shown, strict=True):
        origin, own = origins[each.document_id], parts.get(each.chunk_id, ())
        links = (link for chunk in ids for part in parts.get(chunk, ()) for link in part.links)
        unique = dict.fromkeys(Hyperlink(link.text, link.url) for link in links)
        table = next((part.table for part in own if part.table), None)
        completed.append(replace(each, links=tuple(unique), table_part=table, url=_address(origin, each)))
    return completed


def _chunks_shown(db: Db, cited: Citation, origin: Origin) -> list[str]:
    around = [each.chunk_id for each in getattr(cited, "neighbours", None) or ()]
    family = references.children(db, origin.generation_id, origin.id, cited.parent_text) if cited.parent_text else ()
    return [cited.chunk_id, *around, *family]


def _address(origin: Origin, cited: Citation) -> str | None:
    """Prefer the tag `url`, then the URL that the document states, then the source's base URL."""
    path = origin.name.removeprefix(f"{origin.prefix}/")
    path = archive_above(path) or path  # people can open only the archive
    below_base = f"{origin.base_url.rstrip('/')}/{quote(path)}" if origin.base_url else ""
    urls = filter(None, (safe_url(each or "") for each in (cited.metadata.get(URL_TAG), origin.stated, below_base)))
    return next((url for url in urls if not (origin.is_masked and is_private(url))), None)
