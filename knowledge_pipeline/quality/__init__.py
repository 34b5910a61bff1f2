"""Checks the quality of a parsed and chunked document, and counts and masks personal data."""

from knowledge_pipeline.quality.checks import CHECK_OF, CHECKS, assess
from knowledge_pipeline.quality.chunks import mask_chunks
from knowledge_pipeline.quality.names import mask_path
from knowledge_pipeline.quality.pii import (
    MASK_VERSION,
    count_pii,
    is_private,
    mask_document,
    mask_name,
    mask_page_label,
    mask_text,
)

__all__ = [
    "CHECKS",
    "CHECK_OF",
    "MASK_VERSION",
    "assess",
    "count_pii",
    "is_private",
    "mask_chunks",
    "mask_document",
    "mask_name",
    "mask_page_label",
    "mask_path",
    "mask_text",
]
