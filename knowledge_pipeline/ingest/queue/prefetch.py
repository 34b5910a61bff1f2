"""A document's pages: their key, parsing them, and doing that for a run's next documents while it encodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass

from knowledge_pipeline.background import in_background, usable_cores
from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.dispatch import parse_isolated
from knowledge_pipeline.parsing.formats import format_of
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store import artefacts, documents, libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow

# Given a partition key, a `pages_key`, and what to do if the wait is long: waits for that parse, raises its error,
# and says whether there was one.
ParsedAhead = Callable[[str, str, Callable[[], None]], bool]
LONG_PARSE_SECONDS = 1  # a file that is locked or corrupt has failed by then
BUSY_SHARE = 4  # on a processor, encoding a page takes about three times as long as parsing it


@dataclass(frozen=True, slots=True)
class Reading:
    """A parse that was done ahead."""

    pages_key: str
    error: IngestError | None = None


def pages_key(document: DocumentRow, settings: LibrarySettings) -> str:
    """OCR is part of it only where there may be something to read, so that turning it on parses nothing else."""
    declared, summary = format_of(document.name), document.summary
    engine = settings.pdf_engine if declared.container == "pdf" else None
    key = artefacts.key_of("pages", document.blob_sha, declared.name, declared.version, engine)
    is_known_as_text = summary and not summary.scan_pages and summary.artefacts["pages"] == key
    may_have_scans = declared.container in ("pdf", "image") and not is_known_as_text
    return artefacts.key_of("pages", key, "ocr") if settings.ocr and may_have_scans else key


def parse_original(store: Store, document: DocumentRow, settings: LibrarySettings, cores: int) -> ParsedDocument:
    with store.blobs.local_path(document.blob_sha) as path:
        request = ParseRequest(
            path, store.settings.limits, settings.pdf_engine, settings.ocr, _layouts(store, document), cores
        )
        return parse_isolated(document.name, request)


@contextmanager
def reading_ahead(store: Store, keys: Sequence[str]) -> Iterator[ParsedAhead]:
    """Parse these partitions' waiting documents in order, in the background, and store their pages.

    The first has every core, since nothing can be encoded yet. The others leave most cores to the encoder.
    """
    with store.transaction() as db:
        # One that is still `processing` may be what killed a run, and must not do that in a neighbour's turn.
        waiting = {row.partition_key for row in documents.by_keys(db, keys) if row.text_state == "pending"}
    readings = {key: Future[Reading | None]() for key in keys if key in waiting}

    def read_all() -> None:
        for position, (key, reading) in enumerate(readings.items()):
            if reading.set_running_or_notify_cancel():
                try:
                    reading.set_result(_read(store, key, usable_cores() // (BUSY_SHARE if position else 1)))
                except Exception:  # noqa: BLE001 - the document's own attempt meets it again, and records it
                    reading.set_result(None)

    def parsed_ahead(key: str, wanted_pages: str, meanwhile: Callable[[], None]) -> bool:
        future = readings.get(key)
        if future is None or future.cancel():
            return False
        if wait([future], LONG_PARSE_SECONDS).not_done:
            meanwhile()
        reading = future.result()
        if reading is None or reading.pages_key != wanted_pages:
            return False
        if reading.error:
            raise reading.error
        return True

    in_background(read_all)
    try:
        yield parsed_ahead
    finally:
        for future in readings.values():
            future.cancel()


def _read(store: Store, partition_key: str, cores: int) -> Reading | None:
    with store.transaction() as db:
        [document] = documents.by_keys(db, [partition_key])
        settings = libraries.get(db, document.library).settings
        key = pages_key(document, settings)
        if not document.is_live or artefacts.exists(db, key):
            return None
    try:
        parsed = parse_original(store, document, settings, cores)
    except IngestError as error:
        return Reading(key, error)
    with store.transaction() as db:
        artefacts.save(db, key, "pages", document.blob_sha, parsed)
    return Reading(key)


def _layouts(store: Store, document: DocumentRow) -> Mapping[str, str]:
    """The page layouts of the version that answers now, most of which an edit leaves as they were."""
    declared = format_of(document.name)
    if declared.container not in ("pdf", "image"):
        return {}
    with store.transaction() as db:
        for old in documents.versions(db, document.library_id, document.name):
            if old.is_current and old.summary and (old.recipe or {}).get(f"{declared.name} parser") == declared.version:
                parsed = artefacts.load(db, old.summary.artefacts["pages"], ParsedDocument)
                return parsed.layouts if parsed else {}
    return {}
