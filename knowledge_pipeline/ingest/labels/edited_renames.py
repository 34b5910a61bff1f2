"""Recognizes a restricted file that was both renamed and edited between two listings, so that it stays restricted.

Its hash no longer matches, so its text is compared. That costs an extra parse, but only during a listing in which a
file that a person restricted has disappeared.
"""

import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from weakref import WeakKeyDictionary

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.editions.likeness import TOKEN
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.intake.upload import SweptPlace, Upload
from knowledge_pipeline.parsing.dispatch import parse_isolated
from knowledge_pipeline.parsing.formats import suffix_of
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.store.caches import artefacts
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.intake import seen

MAX_CANDIDATES = 200  # those nearest in size are checked
MIN_SHARED_TEXT = 0.5  # an edit keeps this share of the shorter text's word pairs
PARSE_SECONDS = 15  # a sweep has to end within its sensor's tick

# Asking a remote place for a file costs a request, so each sweep asks for a name only once.
_is_present: WeakKeyDictionary[SweptPlace, dict[str, bool]] = WeakKeyDictionary()


def find_restricted_predecessor(
    store: Store, db: Db, library: LibraryRow, upload: Upload, data: bytes
) -> DocumentRow | None:
    """Return the restricted document that a sweep's new file seems to be an edit of.

    If either text cannot be read, as with a scan, the same suffix is enough. A needless restriction is easy to undo.
    """
    vanished = list(_vanished(db, library, upload.sweep, len(data))) if upload.sweep else []
    if not vanished:
        return None
    new = _word_pairs(_parse(store, library, upload.name, data))

    def likeness(document: DocumentRow) -> float:
        key = document.summary and document.summary.artefacts.get("pages")
        old = _word_pairs(artefacts.load(db, key, ParsedDocument) if key else None)
        if old and new:
            return len(old & new) / min(len(old), len(new))
        return MIN_SHARED_TEXT if suffix_of(document.name) == suffix_of(upload.name) else 0

    share, nearest = max(((likeness(each), each) for each in vanished), key=lambda pair: pair[0])
    return nearest if share >= MIN_SHARED_TEXT else None


def _vanished(db: Db, library: LibraryRow, sweep: SweptPlace, size: int) -> Iterator[DocumentRow]:
    """Yield the documents that a person restricted, and whose files have just left the place without a trace."""
    candidates = documents.restricted_by_hand(db, library.id, sweep.origin, size, MAX_CANDIDATES)
    files = seen.named(db, library.name, sweep.origin, [each.name for each in candidates]) if candidates else {}
    is_present = _is_present.setdefault(sweep, {})
    for document in (each for each in candidates if each.name in files):
        if document.name not in is_present:
            is_present[document.name] = sweep.has(files[document.name])
        if not is_present[document.name]:
            yield document


def _parse(store: Store, library: LibraryRow, name: str, data: bytes) -> ParsedDocument | None:
    limits, settings = store.settings.limits.within(PARSE_SECONDS), library.settings.changed({"ocr": False})
    with tempfile.NamedTemporaryFile(prefix="kp-blob-") as copy:
        copy.write(data)
        copy.flush()
        try:
            return parse_isolated(name, ParseRequest.for_library(Path(copy.name), limits, settings))
        except IngestError:
            return None


def _word_pairs(parsed: ParsedDocument | None) -> set[tuple[str, str]]:
    text = "\n".join(block.content for block in parsed.blocks()) if parsed else ""
    return set(pairwise(TOKEN.findall(text.lower())))
