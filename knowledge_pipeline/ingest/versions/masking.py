"""Applies masking to stored documents, from the moment that it is set.

Unmasked chunks leave the index in the transaction that sets `pii_mask`, so no reader of the index needs a check of its
own. Their vectors stay cached until the masked chunks are published, because most chunks do not change.

When a release brings a better masker, the stored chunks are masked in place, so the library keeps answering.
"""

import logging
from collections.abc import Collection
from dataclasses import replace

from knowledge_pipeline.document import Contents
from knowledge_pipeline.ingest.stages.inputs import INDEX, WITHDRAWN
from knowledge_pipeline.ingest.versions.masked_names import record_shown_names
from knowledge_pipeline.ingest.versions.publish import withdraw_text
from knowledge_pipeline.ingest.versions.republish import republish
from knowledge_pipeline.quality import MASK_VERSION, mask_chunks, mask_page_label, mask_text
from knowledge_pipeline.store.catalog import documents, libraries, masks
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations, stored_chunks
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline.store.upkeep import garbage

log = logging.getLogger(__name__)


def start_masking(db: Db, library_id: int) -> None:
    """Queue every document, and withdraw those that may hold personal data. The caller holds the exclusive lock."""
    versions = documents.listed(db, library_id, all_versions=True)
    unmasked = [document for document in versions if document.is_current and not is_masked(document)]
    exposed = {document.name_id: document for document in unmasked if _may_hold_personal_data(document)}
    for document in exposed.values():
        assert document.summary, "a current document has been through the pipeline"
        withdraw_text(db, document)
        documents.save_summary(db, document.id, document.summary, {**(document.recipe or {}), INDEX: WITHDRAWN})
    # A message's sender and subject come back masked with its chunks.
    unsafe = [each for each in versions if each.name_id in exposed or not each.is_current]
    documents.drop_stated_tags(db, [each.id for each in unsafe])
    tasks.restart(db, [document.id for document in unmasked], "text")
    garbage.free_text_outputs(db, {each.blob_sha for each in unsafe})
    garbage.free_vectors(db, orphans_only=True)
    masks.record_masker(db, library_id, int(MASK_VERSION))


def mask_again(store: Store, name: str) -> None:
    """Apply the current masker to a library's chunks, tags and names, and queue the documents whose chunks change."""
    with store.transaction() as db:
        library = libraries.get(db, name, lock="exclusive")
        if name not in masks.masked_by_older(db, int(MASK_VERSION)):  # another process was first
            return
        log.warning("Masking the personal data that this release finds in %s. This is done once.", name)
        for document in documents.listed(db, library.id, all_versions=True):
            _mask_stated_tags(db, document)
        record_shown_names(db, library, masks.names(db, library.id))
        changed = [
            document_id
            for generation in generations.of_library(db, library.id)
            for document_id in stored_chunks.document_ids(db, generation)
            if _mask_stored_chunks(db, generation, document_id)
        ]
        tasks.restart(db, [document.id for document in documents.by_ids(db, changed) if document.is_current], "text")
        masks.record_masker(db, library.id, int(MASK_VERSION))


def _mask_stated_tags(db: Db, document: DocumentRow) -> None:
    if (summary := document.summary) and document.recipe:
        tags = {key: mask_text(text) for key, text in summary.metadata.items()}
        if tags != summary.metadata:
            documents.save_summary(db, document.id, replace(summary, metadata=tags), document.recipe)


def _mask_stored_chunks(db: Db, generation: Generation, document_id: int) -> bool:
    """Mask a document's stored chunks and return whether any changed. They keep their vectors until a refresh."""
    stored = stored_chunks.load(db, generation.id, document_id)
    masked = [
        replace(each, chunk=chunk, page_labels=tuple(map(mask_page_label, each.page_labels)))
        for each, chunk in zip(stored, mask_chunks([each.chunk for each in stored]), strict=True)
    ]
    if masked != stored:
        document = documents.get(db, document_id)
        vectors = stored_chunks.vectors(db, generation, document.name_id)
        whole = [each for each in masked if each.id in vectors]  # a damaged index must not keep the store from opening
        republish(db, generation, document, whole, [vectors[each.id] for each in whole], is_masked=True)
    return masked != stored


def remove_unmasked(db: Db, history: Collection[DocumentRow], passages: Collection[bytes]) -> None:
    """Delete a name's cached unmasked text, now that its masked `passages` are published.

    `history` has its versions as they were before publication.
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
    """Tell whether masking may change a document. It cannot if the current masker found nothing in it."""
    was_counted = (document.recipe or {}).get("masker") == MASK_VERSION
    in_titles = document.contents is not None and masked_contents(document.contents) != document.contents
    return not was_counted or in_titles or bool(document.summary and document.summary.quality.pii)
