"""Applies a newer masker to a store when it opens."""

from knowledge_pipeline.quality import MASK_VERSION
from knowledge_pipeline.store.catalog import masks
from knowledge_pipeline.store.database import Store


def apply_new_mask(store: Store) -> None:
    """Mask each library again, with its export, if an older version of the masker was the last to cover it."""
    with store.transaction() as db:
        behind = masks.masked_by_older(db, int(MASK_VERSION))
    for library in behind:
        from knowledge_pipeline.ingest.versions.masking import mask_again  # a search need not import these
        from knowledge_pipeline.reports.refresh import refresh_export_and_report

        mask_again(store, library)
        refresh_export_and_report(store, library)
