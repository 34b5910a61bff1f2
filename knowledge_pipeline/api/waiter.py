"""Lets a command run its own documents and wait for them. Without a `Waiter`, `documents_sensor` runs them."""

import logging
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from knowledge_pipeline import retries
from knowledge_pipeline.api.records import IngestResult
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.queue.prefetch import head_start
from knowledge_pipeline.ingest.queue.progress import OnProgress, ignore_progress
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline.store.queue.leases import lease
from knowledge_pipeline.store.queue.tasks import TaskKind

Entry = TypeVar("Entry")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Waiter:
    """A command that runs its own documents. While it holds its lease, the sensor leaves their tasks alone."""

    store: Store
    lease_token: int
    on_progress: OnProgress = ignore_progress
    kinds: tuple[TaskKind, ...] = ()
    force: tuple[str, ...] = ()

    def forcing(self, stages: Collection[str]) -> Self:
        """Return a waiter whose runs compute these stages in spite of their caches."""
        kinds = (*self.kinds, *(stage.kind for stage in STAGES if stage.name in stages))
        return replace(self, kinds=tuple(dict.fromkeys(kinds)), force=tuple(stages))

    def run(self, ids: Sequence[int]) -> None:
        """Run these documents until they finish or fail. A run retries by itself; this repeats one that was killed."""
        for _ in range(retries.ATTEMPTS + 1):
            if not self._run_through_outage(ids):
                return

    def _run_through_outage(self, ids: Sequence[int]) -> bool:
        """Retry while the store is down. After the first sign of an outage, any error is taken as a part of it."""
        began = None
        while True:
            try:
                return self._run_unfinished(ids)
            except IngestError as error:
                if began is None:
                    if not (error.code is ErrorCode.STORAGE_UNAVAILABLE and error.retryable):
                        raise
                    log.warning("%s; trying again for %d s", error.message, retries.COMMAND_BACKOFF.patience)
                    began = time.monotonic()
                if (delay := retries.COMMAND_BACKOFF.delay(time.monotonic() - began)) is None:
                    raise
                time.sleep(delay)

    def _run_unfinished(self, ids: Sequence[int]) -> bool:
        ran = False
        for kind in self.kinds:
            with self.store.transaction() as db:
                unfinished = tasks.reserve(db, kind, ids, self.lease_token)
            for wave in _waves(self.store, unfinished):
                with self.store.transaction() as db:
                    rows = documents.by_ids(db, wave)
                with head_start(self.store, rows[0]) if rows and kind == "text" and not self.force else nullcontext():
                    from knowledge_pipeline.hosting.commands import run_documents  # Dagster is slow to import

                    run_documents(self.store, kind, rows, self.on_progress, self.force)
                ran = True
        return ran


@contextmanager
def waiting(store: Store, on_progress: OnProgress = ignore_progress, previews: bool = False) -> Iterator[Waiter]:
    """Previews are slow and only the inspector needs them, so by default they are left to `kp up`."""
    with lease(store, str(uuid.uuid4())) as lease_token:
        yield Waiter(store, lease_token, on_progress, ("text", "visual", "preview") if previews else ("text", "visual"))


def lease_token_of(waiter: Waiter | None) -> int | None:
    return waiter.lease_token if waiter else None


def results_of(store: Store, entries: Sequence[Admission | IngestResult], waiter: Waiter | None) -> list[IngestResult]:
    """Return one result for each entry, in order: after the `waiter` has run the admitted ones, or else at once."""
    if waiter:
        waiter.run([entry.document_id for entry in entries if isinstance(entry, Admission)])
    results = []
    for wave in _waves(store, entries):
        ids = [entry.document_id for entry in wave if isinstance(entry, Admission)]
        with store.transaction() as db:
            rows = {document.id: document for document in documents.by_ids(db, ids)}
        for entry in wave:
            if isinstance(entry, IngestResult):
                results.append(entry)
            elif document := rows.get(entry.document_id):  # unless it was purged meanwhile
                results.append(IngestResult.of_admission(entry, document, None if waiter else "pending"))
    return results


def _waves(store: Store, entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    size = store.settings.wave_size
    return (entries[start : start + size] for start in range(0, len(entries), size))
