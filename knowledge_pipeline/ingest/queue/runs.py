"""A run over a range of documents, and one attempt within it, as the stages see them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from knowledge_pipeline.ingest.queue.breaker import Breaker
from knowledge_pipeline.ingest.queue.progress import OnProgress, Progress, ignore_progress
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline.store.queue.tasks import Task

# This function takes a partition key, the cache key of its pages, and a function to call if the wait is long. It waits
# for that document's background parse, raises its error, and returns whether there was such a parse.
Prefetched = Callable[[str, str, Callable[[], None]], bool]


@dataclass(frozen=True, slots=True)
class Run:
    """A run over a range of documents. It reports `stages`, and recomputes those in `force` even if they are cached."""

    store: Store
    lease_token: int
    stages: Collection[str]
    is_retry: bool = False
    on_progress: OnProgress = ignore_progress
    prefetched: Prefetched = lambda partition_key, pages_key, meanwhile: False
    force: Collection[str] = ()
    breaker: Breaker = field(default_factory=Breaker)


@dataclass(frozen=True, slots=True)
class Attempt:
    """A claimed task, with the document and its library as they were at that moment."""

    run: Run
    task: Task
    document: DocumentRow
    library: LibraryRow

    @property
    def store(self) -> Store:
        return self.run.store

    def record_saved(self, db: Db, encoded: int) -> None:
        tasks.record_saved(db, self.task, encoded)

    def advance(self, db: Db, step: str, done: int = 0, total: int = 0) -> None:
        """Record progress. If the attempt is obsolete, this raises and so rolls back the caller's transaction."""
        tasks.advance(db, self.task, step, done, total)
        self.run.on_progress(Progress(self.document.name, step, done, total))
