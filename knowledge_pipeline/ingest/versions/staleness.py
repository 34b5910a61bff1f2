"""The debt that a change of settings or code leaves: who is owed what, and asking for it to be paid."""

from collections.abc import Collection

from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.versions import recipe
from knowledge_pipeline.store import documents, libraries, tasks
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow

FROM_CHUNKS = ("chunks", "quality_report", "dense_embeddings", "sparse_embeddings", "index")


def owed(store: Store, library: str) -> list[tuple[DocumentRow, list[str]]]:
    """Stale documents with what has changed for each, and those whose work was left unfinished."""
    with store.snapshot() as db:
        found = libraries.get(db, library)
        wanted = recipe.wanted(db, found, store.settings)
        compared = [(document, recipe.changes(document, wanted)) for document in documents.live(db, found.id)]
    return [
        (document, changed)
        for document, changed in compared
        if changed or {document.text_state, document.visual_state} & {"pending", "processing"}
    ]


def request_refresh(store: Store, library: str, holder: int | None = None) -> list[Admission]:
    due = owed(store, library)
    for document, changed in due:
        if changed:
            with store.transaction() as db:
                documents.lock_name(db, document.library_id, document.name)
                if any(still.is_live for still in documents.by_ids(db, [document.id])):
                    tasks.request(db, document.id, "text", holder)
    return [Admission(document.id, skipped=False) for document, _ in due]


def assets_to_recompute(document: DocumentRow, changed: Collection[str]) -> tuple[str, ...]:
    """At most these. Within them, only text that has no cached vector is encoded."""
    assets: tuple[str, ...] = ()
    if document.summary is None or set(changed) & set(recipe.PARSING):
        assets = ("pages", "scan_pages", *FROM_CHUNKS)
    elif set(changed) - set(recipe.VISUAL):
        assets = FROM_CHUNKS
    if set(changed) & set(recipe.VISUAL) or document.visual_state in ("pending", "processing"):
        assets += ("visual_embeddings", "visual_index")
    return assets
