"""Runs documents in this process and waits for them, even through a short outage of the store."""

import logging
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from knowledge_pipeline.api.records import IngestResult
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.queue.progress import OnProgress, unwatched
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store import documents, tasks
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.leases import lease
from knowledge_pipeline.store.tasks import MAX_ATTEMPTS, TaskKind

Entry = TypeVar("Entry")
Result = TypeVar("Result")
OUTAGE_SECONDS = 60
OUTAGE_POLL_SECONDS = 2
ROUNDS = MAX_ATTEMPTS + 1  # a run retries by itself; another is needed only if it was cut short

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Waiter:
    """A command that runs its own documents. While it lives, the sensor leaves the tasks of its `holder` alone.

    `Waiter(store)` runs nothing and returns at once, which leaves the work to the sensor of `kp up`.
    """

    store: Store
    holder: int | None = None
    on_progress: OnProgress = unwatched
    kinds: tuple[TaskKind, ...] = ()
    force: tuple[str, ...] = ()

    def forcing(self, stages: Collection[str]) -> Self:
        """Return a waiter whose runs compute these stages in spite of their caches."""
        kinds = (*self.kinds, *(stage.kind for stage in STAGES if stage.name in stages))
        return replace(self, kinds=tuple(dict.fromkeys(kinds)), force=tuple(stages))

    def results(self, entered: Sequence[Admission | IngestResult]) -> list[IngestResult]:
        """Run the admitted documents, and return one result for each entry, in order."""
        ids = [entry.document_id for entry in entered if isinstance(entry, Admission)]
        status = None if self.kinds else "pending"
        for _ in range(ROUNDS):
            if not self._patiently(lambda: self._run_unfinished(ids)):
                break
        return [result for wave in self._waves(entered) for result in self._read_results(wave, status)]

    def _read_results(self, entered: Sequence[Admission | IngestResult], status: str | None) -> list[IngestResult]:
        ids = [entry.document_id for entry in entered if isinstance(entry, Admission)]
        with self.store.transaction() as db:
            rows = {document.id: document for document in documents.by_ids(db, ids)}
        return [
            entry
            if isinstance(entry, IngestResult)
            else IngestResult.of_admission(entry, rows[entry.document_id], status)
            for entry in entered
            if isinstance(entry, IngestResult) or entry.document_id in rows  # unless it was purged meanwhile
        ]

    def _run_unfinished(self, ids: Sequence[int]) -> bool:
        ran = False
        for kind in self.kinds:
            with self.store.transaction() as db:
                unfinished = tasks.reserve(db, kind, ids, self.holder)
            for wave in self._waves(unfinished):
                from knowledge_pipeline.defs.runtime.launch import run_documents

                with self.store.transaction() as db:
                    rows = documents.by_ids(db, wave)
                run_documents(self.store, kind, rows, self.on_progress, self.force)
                ran = True
        return ran

    def _waves(self, entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
        size = self.store.settings.wave_size
        return (entries[start : start + size] for start in range(0, len(entries), size))

    def _patiently(self, work: Callable[[], Result]) -> Result:
        """Wait out an outage of the store. Once one has begun, it may also show as another error."""
        try:
            return work()
        except IngestError as error:
            if not (error.code is ErrorCode.STORAGE_UNAVAILABLE and error.retryable):
                raise
            log.warning("%s; trying again for %d s", error.message, OUTAGE_SECONDS)
        stop, wait = stop_after_delay(OUTAGE_SECONDS), wait_fixed(OUTAGE_POLL_SECONDS)
        return Retrying(retry=retry_if_exception_type(IngestError), stop=stop, wait=wait, reraise=True)(work)


@contextmanager
def waiting(store: Store, on_progress: OnProgress = unwatched, previews: bool = False) -> Iterator[Waiter]:
    """Previews are slow and only the inspector needs them, so by default they are left to `kp up`."""
    with lease(store, str(uuid.uuid4())) as holder:
        yield Waiter(store, holder, on_progress, ("text", "visual", "preview") if previews else ("text", "visual"))
