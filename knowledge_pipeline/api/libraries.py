"""Libraries: their settings and counts, and changing or deleting one."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.api.questions import mask_questions
from knowledge_pipeline.api.tokens import OPERATOR, Grant
from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError
from knowledge_pipeline.ingest.intake.names import UNSTORABLE
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline.ingest.versions import deletion
from knowledge_pipeline.ingest.versions.gaps import backfill_command
from knowledge_pipeline.ingest.versions.staleness import wanted_recipe
from knowledge_pipeline.llm import Llm
from knowledge_pipeline.reports.refresh import refresh_export_and_report
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store.catalog import libraries, listings, recipes
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.upkeep import changes as history

log = logging.getLogger(__name__)

MOST_FAILURES_NAMED = 100
NO_LLM = "No LLM is set, so contextual falls back to recursive. Set KP_LLM_BASE_URL and KP_LLM_MODEL."
UNTIL_MASKED = "Until then, those that hold personal data are out of search."
MASK_COST = (
    "Masked phone numbers, e-mail addresses, ID numbers and bank cards can no longer be searched for. "
    "Originals, previews and downloads still show them."
)


@dataclass(frozen=True, slots=True, kw_only=True)
class LibraryInfo:
    """`index_model` built the index that answers now; until a backfill ends it may differ from the profile's.

    `last_change` is the state of the last change that could alter a search, as in `kp library history`.
    `failed_refreshes` names documents that could not be brought up to date, and keep the chunks that they have.
    """

    name: str
    settings: LibrarySettings
    documents: int
    chunks: int
    stale_strategy_docs: int
    queued: int
    index_model: str | None
    last_change: str | None
    failed_refreshes: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        values = as_json(self)
        return {"name": values.pop("name"), **values.pop("settings"), **values}


def library_info(store: Store, name: str, grant: Grant = OPERATOR) -> LibraryInfo:
    with store.snapshot() as db:
        return _info(store, db, libraries.get(db, name), grant)


def library_infos(store: Store, grant: Grant = OPERATOR) -> list[LibraryInfo]:
    with store.snapshot() as db:
        return [_info(store, db, library, grant) for library in libraries.every(db) if grant.may_read(library.name)]


def change_settings(
    store: Store, name: str, changes: Mapping[str, object], say: Callable[[str], None] = log.warning
) -> None:
    """Apply the changes. Masking also covers the questions, and the export that the data folder holds."""
    library = configure_library(store, name, changes, say)
    if library.settings.pii_mask and "pii_mask" in changes:
        with store.transaction() as db:
            mask_questions(db, library.id)
        refresh_export_and_report(store, name)


def check_storable(changes: Mapping[str, object]) -> None:
    spelt_out = json.dumps(changes, ensure_ascii=False)
    if UNSTORABLE.search(spelt_out) or "\\u0000" in spelt_out:
        raise UsageError("a setting holds a character that is not text")


def set_library(
    store: Store, name: str, changes: Mapping[str, object], grant: Grant = OPERATOR
) -> tuple[LibraryInfo, list[str]]:
    """Change a library's settings, creating it if it is new. Return it, and the notes to show the user."""
    check_storable(changes)
    notes: list[str] = []
    change_settings(store, name, changes, notes.append)
    info = library_info(store, name, grant)
    if changes.get("chunk_strategy") == "contextual" and Llm.from_settings(store.settings) is None:
        notes.append(NO_LLM)
    if grant.groups_in(name) is None:  # an alarm's scores cover every document
        with store.transaction() as db:
            notes += [each.message for each in history.alarms(db, libraries.get(db, name).id) if each.kind == "change"]
    count, command = info.stale_strategy_docs, backfill_command(name)
    if "pii_mask" in changes and info.settings.pii_mask:
        notes.append(MASK_COST)
        if count:
            notes.append(f"{count} documents are queued for `kp up` or `{command}`. {UNTIL_MASKED}")
    elif count:
        notes.append(f"{count} stored documents keep their old chunks until `{command}` has ended.")
    return info, notes


def delete_library(store: Store, name: str, confirmed: bool = False) -> list[str]:
    """Delete a library for good, and return notes. One with documents, even deleted ones, must be `confirmed`."""
    with store.transaction() as db:
        count = libraries.count_documents(db, libraries.get(db, name).id)
    if count and not confirmed:
        held = "1 document" if count == 1 else f"{count:,} documents"
        raise IngestError(ErrorCode.NOT_EMPTY, f"{name} holds {held}, which could not be restored")
    aside = deletion.delete_library(store, name)
    refresh_export_and_report(store, name)
    return [f"The files of its inbox folder are now in {aside}; remove them when nobody needs them."] if aside else []


def _info(store: Store, db: Db, library: LibraryRow, grant: Grant) -> LibraryInfo:
    groups = grant.groups_in(library.name)
    counts = listings.counts(db, library.id, groups, wanted_recipe(db, library, store.settings))
    active = generations.get(db, library.active_generation_id)
    return LibraryInfo(
        name=library.name,
        settings=library.settings,
        documents=counts.documents,
        chunks=active.row_count if active and counts.chunks is None else counts.chunks or 0,
        stale_strategy_docs=counts.stale,
        queued=counts.queued,
        index_model=active.profile.model if active else None,
        last_change=change.state if (change := history.last_gated(db, library.id)) else None,
        failed_refreshes=tuple(recipes.failed_refreshes(db, library.id, groups, MOST_FAILURES_NAMED)),
    )
