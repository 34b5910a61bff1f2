"""Explains which parts of a library cannot be found, with remedies that can be pasted into a shell."""

import shlex

from knowledge_pipeline.errors import FILE_FAULTS, Fault
from knowledge_pipeline.store.catalog import documents, listings
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.readers import Groups
from knowledge_pipeline.store.database import Db

MAX_PAGES_IN_MESSAGE = 10


def unread_message(document: DocumentRow) -> str | None:
    """Return a message that names the document's unread pages and the remedy, or None if there are none."""
    if not (pages := document.unread_pages):
        return None
    named = ", ".join(map(str, pages[:MAX_PAGES_IN_MESSAGE]))
    if len(pages) > MAX_PAGES_IN_MESSAGE:
        named += f" and {len(pages) - MAX_PAGES_IN_MESSAGE} more"
    subject = f"page {named} cannot be found" if len(pages) == 1 else f"pages {named} cannot be found"
    return f"{subject}, because {unread_reason(document.library, bool((document.recipe or {}).get('ocr')))}"


def failure_remedy(db: Db, partition_key: str, fault: Fault) -> str:
    """Return the remedy for a failure that no retry will fix."""
    if (document := documents.by_key(db, partition_key)) is None:
        return ""
    name = shlex.join(["-l", document.library, *["--"] * document.name.startswith("-"), document.name])
    if document.is_current or fault.code not in FILE_FAULTS:
        return f"Once that is mended, run `kp retry {name}`"
    if any(each.is_current for each in documents.versions(db, document.library_id, document.name)):
        return f"An earlier version still answers. Replace the file, or run `kp discard {name}`"
    return f"Replace the file, or run `kp delete {name}`"


def unread_reason(library: str, ocr_ran: bool) -> str:
    if ocr_ran:
        return f"OCR found no legible text; to find pages by their looks, run `{_turn_on(library, 'visual')}`"
    return f"OCR was off; run `{_turn_on(library, 'ocr')}`"


def search_gaps(db: Db, library: str, groups: Groups = None) -> list[str]:
    """Return the reasons for which a search of this library may have found nothing."""
    counts, reasons = listings.gaps(db, library, groups), []
    if counts.awaiting_masking:
        remedy = f"`kp up` or `{backfill_command(library)}` masks them"
        reasons.append(f"{counts.awaiting_masking} documents of {library} await masking and are not searched; {remedy}")
    if counts.unread_pages:
        reason = unread_reason(library, counts.ocr_ran)
        reasons.append(f"{counts.unread_pages} unread pages of {library} cannot be found, because {reason}")
    return reasons


def backfill_command(library: str) -> str:
    return f"kp backfill -l {shlex.quote(library)}"


def _turn_on(library: str, setting: str) -> str:
    name = f"-- {shlex.quote(library)}" if library.startswith("-") else shlex.quote(library)
    return f"kp library set {name} {setting}=true && {backfill_command(library)}"
