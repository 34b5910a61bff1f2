"""Creates a library and changes its settings. Only masking affects stored documents before a backfill."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from knowledge_pipeline.chunking.strategies import check_strategy
from knowledge_pipeline.embedding.visual import visual_by_default
from knowledge_pipeline.errors import UsageError, near_name
from knowledge_pipeline.ingest.versions.generations import switch_if_ready
from knowledge_pipeline.ingest.versions.masked_names import record_shown_names
from knowledge_pipeline.ingest.versions.masking import start_masking
from knowledge_pipeline.settings import LibrarySettings, Settings
from knowledge_pipeline.store.catalog import libraries, masks
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.files.remote import SECRET_IN_URL
from knowledge_pipeline.store.queue import paces
from knowledge_pipeline.store.upkeep import changes as history
from knowledge_pipeline.store.upkeep.changes import ChangeRow

# A library's name is also a folder in the inbox and a segment of URLs.
LIBRARY_NAME = re.compile(r"(?![.\s~])[^/\\\x00-\x1f\x7f\ud800-\udfff]{1,100}(?<!\s)")
# Changes to these settings skip the quality gate. They do not affect search or, like masking, must apply regardless.
UNGATED: dict[str, Any] = {
    "purpose": True,
    "rule_set": True,
    "auto_export": True,
    "pii_mask": True,
    "embedding_profile": {"api_key_env"},
}
HIDDEN = "***"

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
    """Return a library, creating it if needed.

    If a deleted library of this name masked, so does the new one, since the same files may come back.
    """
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
        library = libraries.get(db, name, lock="exclusive")
        settings = library.settings.changed(changes)
        if name in existing:
            save_change(db, library, settings)
        else:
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


def save_change(db: Db, library: LibraryRow, settings: LibrarySettings, undoes: ChangeRow | None = None) -> None:
    """Save the settings and add them to the history. The caller holds the library's exclusive lock.

    If the previous change never passed the gate, this one is compared with the same baseline.
    """
    if settings == library.settings:
        return
    libraries.save_settings(db, library.id, settings)
    alters_search = settings.model_dump(exclude=UNGATED) != library.settings.model_dump(exclude=UNGATED)
    is_gated, baseline = alters_search and library.active_generation_id is not None, undoes.baseline if undoes else None
    if is_gated and (last := history.last_gated(db, library.id)):
        if last.state == "pending":
            history.set_state(db, last, "replaced")
        if last.state in ("pending", "held", "worse") and not undoes:
            baseline = last.baseline
        history.end_alarms(db, library.id, "change")
    if is_gated:
        paces.remember(db)
    history.add(db, library.id, library.settings, settings, is_gated, undoes is not None, baseline or None)


def shown_settings(settings: LibrarySettings) -> dict[str, Any]:
    """Return the settings as they may be printed: an endpoint's URL loses its password and its query."""
    profile = settings.embedding_profile.model_dump(exclude_none=True)
    if "base_url" in profile:
        profile["base_url"] = SECRET_IN_URL.sub(HIDDEN, profile["base_url"])
    return settings.model_dump() | {"embedding_profile": profile}


def shown_changes(before: LibrarySettings, after: LibrarySettings) -> dict[str, dict[str, Any]]:
    old, new = shown_settings(before), shown_settings(after)
    return {key: {"from": old[key], "to": new[key]} for key, value in after if getattr(before, key) != value}
