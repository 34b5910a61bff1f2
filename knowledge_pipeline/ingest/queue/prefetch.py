"""Parses a run's next documents in the background while it encodes the current one."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from knowledge_pipeline.background import in_background
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.queue.runs import Prefetched
from knowledge_pipeline.ingest.stages.cache import Cache
from knowledge_pipeline.ingest.stages.pages import parse_original
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store.caches import artefacts
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store

LONG_PARSE_SECONDS = 1  # a file that is locked or corrupt has failed by then, and by the end of a head start


@dataclass(frozen=True, slots=True)
class _Parse:
    pages_key: str
    error: IngestError | None = None


_head_starts: dict[str, Future[_Parse | None]] = {}  # by partition key


@contextmanager
def head_start(store: Store, document: DocumentRow) -> Iterator[None]:
    """Parse a command's first document while Dagster is imported and its run starts. The run takes the parse over."""
    key = document.partition_key
    if document.text_state == "pending":
        _head_starts[key] = in_background(partial(_parse, store, key))
    try:
        yield
    finally:
        _head_starts.pop(key, None)


@contextmanager
def prefetching(store: Store, keys: Sequence[str]) -> Iterator[Prefetched]:
    """Parse these partitions' waiting documents in order, and cache their pages."""
    with store.transaction() as db:
        # A document that is still `processing` may have killed a run. Parsed ahead, it would take another one down too.
        waiting = {row.partition_key for row in documents.by_keys(db, keys) if row.text_state == "pending"}
    parses = {key: Future[_Parse | None]() for key in keys if key in waiting}
    started = {key: future for key in parses if (future := _head_starts.pop(key, None))}

    def parse_all() -> None:
        for key, future in parses.items():
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(started[key].result() if key in started else _parse(store, key))
                except Exception:  # noqa: BLE001 - the document's own attempt meets it again, and records it
                    future.set_result(None)

    def prefetched(key: str, pages_key: str, meanwhile: Callable[[], None]) -> bool:
        future = parses.get(key)
        if future is None or future.cancel():
            return False
        is_long = not started[key].done() if key in started else wait([future], LONG_PARSE_SECONDS).not_done
        if is_long:
            meanwhile()
        parse = future.result()
        if parse is None or parse.pages_key != pages_key:
            return False
        if parse.error:
            raise parse.error
        return True

    in_background(parse_all)
    try:
        yield prefetched
    finally:
        for future in parses.values():
            future.cancel()


def _parse(store: Store, partition_key: str) -> _Parse | None:
    with store.transaction() as db:
        [document] = documents.by_keys(db, [partition_key])
        settings = libraries.get(db, document.library).settings
        key = STAGES.key("pages", document, STAGES.inputs(settings, store.settings), [document.blob_sha])
        if not document.is_live or artefacts.exists(db, key):
            return None
    try:
        Cache(store, document.blob_sha).save(key, "pages", parse_original(store, document, settings))
    except IngestError as error:
        return _Parse(key, error)
    return _Parse(key)
