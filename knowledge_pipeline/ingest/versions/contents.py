"""Gives a new version the table of contents that was confirmed for an earlier one."""

from knowledge_pipeline.contents import carry_over
from knowledge_pipeline.document import Contents, Note, ParsedDocument
from knowledge_pipeline.quality import mask_text
from knowledge_pipeline.store.caches import artefacts
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store

MAX_TITLES_IN_NOTE = 20


def contents_for(store: Store, document: DocumentRow, parsed: ParsedDocument) -> Contents | None:
    """Return the version's own contents, or else those of the nearest earlier version, fitted to its pages."""
    if document.contents is not None or document.version == 1:
        return document.contents
    with store.transaction() as db:
        for old in documents.versions(db, document.library_id, document.name):
            was_refused = old.summary is None and old.text_state == "failed"
            if old.contents is not None and old.version < document.version and not (old.is_deleted or was_refused):
                before = artefacts.load(db, old.summary.artefacts["pages"], ParsedDocument) if old.summary else None
                break
        else:
            return None
    return carry_over(old.contents, before, parsed)


def missing_sections(contents: Contents | None) -> tuple[Note, ...]:
    """Return a note that names the missing sections. It always masks titles, since it stays if masking is set later."""
    if not (contents and contents.missing):
        return ()
    titles = [f"“{mask_text(title)}”" for title in contents.missing[:MAX_TITLES_IN_NOTE]]
    more = (
        f" and {len(contents.missing) - MAX_TITLES_IN_NOTE} more" if len(contents.missing) > MAX_TITLES_IN_NOTE else ""
    )
    reason = f"this version lacks {', '.join(titles)}{more} of the confirmed contents"
    return (Note("missing_sections", f"{reason}; if they were renamed, confirm the contents again"),)
