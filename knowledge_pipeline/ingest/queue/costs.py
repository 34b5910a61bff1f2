"""Estimates a document's work in seconds on one core, so that ranges can be cut evenly.

Only the proportions matter. A wrong guess makes runs uneven, and never changes a result.
"""

from knowledge_pipeline.parsing.formats import find_format
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.queue.tasks import TaskKind

DOCUMENT_SECONDS = 0.3  # events and transactions, whatever its size
TEXT_BYTE_SECONDS = 2.5e-4  # encoding is most of the work, and a token is about four bytes in Chinese and English alike
CHUNK_SECONDS = 0.1
SCAN_PAGE_SECONDS = 5.0
CONVERSION_SECONDS = 3.0  # LibreOffice's start
# A byte of each format usually gives this many bytes of text. A deck is mostly pictures; a workbook is compressed.
TEXT_SHARES = {"PDF": 0.1, "Word": 0.4, "Excel": 2.0, "PowerPoint": 0.01, "HTML": 0.15, "CHM": 0.3, "Image": 0.0}


def estimated_seconds(document: DocumentRow, kind: TaskKind) -> float:
    """Estimate from the document's summary or, if it was never parsed, from its format and size."""
    summary = document.summary
    if summary is None:
        declared = find_format(document.name)
        share = TEXT_SHARES.get(declared.name, 1.0) if declared else 0.0
        return DOCUMENT_SECONDS + document.size * share * TEXT_BYTE_SECONDS
    work = {
        "text": summary.chunks * CHUNK_SECONDS,
        "visual": len(summary.scan_pages) * SCAN_PAGE_SECONDS,
        "preview": CONVERSION_SECONDS + summary.chunks * CHUNK_SECONDS,
    }
    return DOCUMENT_SECONDS + work[kind]
