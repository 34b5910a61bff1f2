"""Creates a library and changes its settings. Only masking has an effect on stored documents before a backfill."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping

from knowledge_pipeline.chunking.strategies import check_strategy
from knowledge_pipeline.embedding.visual import visual_by_default
from knowledge_pipeline.errors import UsageError, near_name
from knowledge_pipeline.ingest.versions.generations import switch_if_ready
from knowledge_pipeline.ingest.versions.masked_names import record_shown_names
from knowledge_pipeline.ingest.versions.masking import start_masking
from knowledge_pipeline.settings import LibrarySettings, Settings
from knowledge_pipeline.store import libraries, masks
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.libraries import LibraryRow

# A library's name is also a folder in the inbox and a segment of URLs.
LIBRARY_NAME = re.compile(r"(?![.\s~])[^/\\\x00-\x1f\x7f\ud800-\udfff]{1,100}(?<!\s)")

log = logging.getLogger(__name__)


def check_library_name(name: str) -> None:
    if not LIBRARY_NAME.fullmatch(name):
        rule = "up to 100 characters with no slash, that do not start with a dot, a tilde or a space"
        raise UsageError(f"{name[:120]!r} cannot be a name: use {rule}")


def creation_note(kind: str, name: str, others: Iterable[str]) -> str:
    """Say that a library or a workspace was created, and name an older one that it may be a misspelling of."""
    near = near_name(name, others)
    return f"Created the {kind} {name}." + (f" Did you mean {near}?" if near else "")


def new_library_settings(settings: Settings) -> LibrarySettings:
    return LibrarySettings(visual=visual_by_default(settings))


def ensure_library(store: Store, name: str) -> LibraryRow:
    """A library that comes back unasked masks if the deleted one did, since the same files may come back with it."""
    check_library_name(name)
    store.create()
    with store.transaction() as db:
        return libraries.find(db, name) or configure_library(
            store, name, {"pii_mask": True} if libraries.was_masking(db, name) else {}
        )


def configure_library(
    store: Store, name: str, changes: Mapping[str, object], say: Callable[[str], None] = log.warning
) -> LibraryRow:
    """Change a library's settings, creating it if it is new. No library is created if a setting is wrong."""
    check_library_name(name)
    check_strategy(changes)
    store.create()
    with store.transaction() as db:
        existing = libraries.names(db)
        if name not in existing:
            libraries.create(db, name, new_library_settings(store.settings))
        library = libraries.get(db, name, lock="alone")
        settings = library.settings.changed(changes)
        libraries.save_settings(db, library.id, settings)
        if settings.pii_mask and not library.settings.pii_mask:
            start_masking(db, library.id)
        if settings.pii_mask != library.settings.pii_mask:
            record_shown_names(db, library, masks.names(db, library.id))
    if name not in existing:
        say(creation_note("library", name, existing))
    switch_if_ready(store, name)
    with store.transaction() as db:
        return libraries.get(db, name)
