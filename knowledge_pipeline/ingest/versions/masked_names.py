"""Stores the masked form of each name for queries to filter and sort by, and finds the real name behind one."""

from collections.abc import Iterable

from knowledge_pipeline.analysis.terms import label_terms
from knowledge_pipeline.quality.names import TAGGED, mask_path
from knowledge_pipeline.store.catalog import documents, masks
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing import context


def record_shown_names(db: Db, library: LibraryRow, names: Iterable[str]) -> None:
    """Store the names as the library shows them, and index them so that search matches only the words shown."""
    key = masks.name_keys(db).get(library.name)
    shown = {name: mask_path(name, key) if key else name for name in names}
    for document in documents.by_ids(db, masks.save_shown_names(db, library.id, shown)):
        if document.is_current:
            context.relabel(db, document.id, label_terms(document.shown_name, document.metadata))


def unmasked_path(db: Db, library: LibraryRow, path: str) -> str:
    """Replace each masked part of a path with the real one.

    A path that matches no stored name is returned unchanged.
    """
    parts = path.split("/")
    masked = max((place for place, part in enumerate(parts, 1) if TAGGED.search(part)), default=0)
    if masked and (name := masks.name_shown_as(db, library.id, "/".join(parts[:masked]))):
        return "/".join([*name.split("/")[:masked], *parts[masked:]])
    return path
