"""Makes masking hold from the moment that it is set.

Unmasked chunks leave the index in the transaction that sets `pii_mask`, so no reader of the index needs a check of its
own. Their vectors stay until the masked chunks are published, because most of those have the same text.
"""

from collections.abc import Collection
from dataclasses import replace

from knowledge_pipeline.document import Contents
from knowledge_pipeline.ingest.stages.inputs import INDEX
from knowledge_pipeline.ingest.versions.publish import withdraw_text
from knowledge_pipeline.quality import MASK_VERSION, mask_text
from knowledge_pipeline.store import documents, garbage, tasks
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import DocumentRow

WITHDRAWN = "withdrawn"  # stands in a recipe for the generation; the view `kp.document_states` reads it


def start_masking(db: Db, library_id: int) -> None:
    """Queue every document, and withdraw those that may hold personal data. The caller has the library alone."""
    versions = documents.listed(db, library_id, all_versions=True)
    unmasked = [document for document in versions if document.is_current and not is_masked(document)]
    exposed = {document.name_id: document for document in unmasked if _may_hold_personal_data(document)}
    for document in exposed.values():
        assert document.summary, "a current document has been through the pipeline"
        withdraw_text(db, document)
        documents.save_summary(db, document.id, document.summary, {**(document.recipe or {}), INDEX: WITHDRAWN})
    # A message's sender and subject come back masked with its chunks.
    documents.drop_stated_tags(db, [each.id for each in versions if each.name_id in exposed or not each.is_current])
    tasks.restart(db, [document.id for document in unmasked], "text")
    garbage.free_text_outputs(
        db, {each.blob_sha for each in versions if each.name_id in exposed or not each.is_current}
    )
    garbage.free_vectors(db, orphans_only=True)


def remove_unmasked(db: Db, history: Collection[DocumentRow], passages: Collection[bytes]) -> None:
    """Delete what was cached of a name's unmasked text, once its masked `passages` are published.

    `history` is its versions as they were before that.
    """
    if not any(document.is_current and is_masked(document) for document in history):
        garbage.free_artefacts(db, {document.blob_sha for document in history})
        garbage.free_vectors_of(db, next(iter(history)).name_id, but=passages)


def is_masked(document: DocumentRow) -> bool:
    recipe = document.recipe or {}
    return recipe.get("pii_mask") is True and recipe.get("masker") == MASK_VERSION and not document.awaits_masking


def masked_contents(contents: Contents) -> Contents:
    return replace(contents, sections=tuple(replace(each, title=mask_text(each.title)) for each in contents.sections))


def _may_hold_personal_data(document: DocumentRow) -> bool:
    """A document stays searchable if today's detector found nothing in it, since masking would not change it."""
    was_counted = (document.recipe or {}).get("masker") == MASK_VERSION
    in_titles = document.contents is not None and masked_contents(document.contents) != document.contents
    return not was_counted or in_titles or bool(document.summary and document.summary.quality.pii)
