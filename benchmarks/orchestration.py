"""What Dagster adds to a document: CPU-seconds over calling the stages directly, and bytes in its event log.

Every document has the same words, so the stages find their work cached either way and only orchestration differs.
CPU time is this process's and the private cluster's together.
"""

import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil
import psycopg

from benchmarks.harness import Result, scratch_store
from benchmarks.ui import load_times
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.hosting.commands import run_documents
from knowledge_pipeline.hosting.instance import open_instance
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline.ingest.queue.attempts import work_on
from knowledge_pipeline.ingest.queue.progress import ignore_progress
from knowledge_pipeline.ingest.queue.runs import Run
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue.leases import lease
from knowledge_pipeline.store.rows import scalar

LIBRARY = "benchmark"
WORDS = b"# Leave\n\nAnnual leave is ten days after a year of service.\n"
Way = Callable[[Store, list[DocumentRow]], None]


def results(corpus: Path, count: int = 1_000, keys: int = 50_000) -> Iterator[Result]:
    with scratch_store() as store:
        yield from _measure(store, count, keys)


def _measure(store: Store, count: int, keys: int) -> Iterator[Result]:
    configure_library(store, LIBRARY, {"visual": False})
    cost(store, through_dagster, 1)  # loads the model, and fills the caches
    direct = cost(store, directly, count)
    before = _event_log(store)
    orchestrated = cost(store, through_dagster, count)
    events, logged, on_disk = ((new - old) / count for old, new in zip(before, _event_log(store), strict=True))
    yield _overhead(f"Orchestration, {count:,} documents", orchestrated, direct)
    yield Result("Event log, a document", f"{events:.0f} events, {logged:,.0f} bytes; {on_disk:,.0f} bytes on disk")
    with open_instance(store.settings) as instance:
        for start in range(0, keys, 5_000):
            older = [f"archive/{number:06}.pdf@v1" for number in range(start, min(start + 5_000, keys))]
            instance.add_dynamic_partitions(Names().partitions_name, older)
    yield _overhead(f"The same with {keys:,} more keys", cost(store, through_dagster, count), direct)
    loads = ", ".join(f"{page} {seconds:.1f} s" for page, seconds in load_times(store))
    yield Result("The UI in Chromium, with those keys", loads)


def _overhead(work: str, orchestrated: float, direct: float) -> Result:
    added = orchestrated - direct
    return Result(work, f"{added:.3f} CPU-s a document over the stages' {direct:.3f}", "0.2", added <= 0.2)


def cost(store: Store, way: Way, count: int, texts: Sequence[bytes] = ()) -> float:
    admitted = admit(store, LIBRARY, [Upload.of_bytes(f"{uuid.uuid4()}.md", text) for text in texts or [WORDS] * count])
    ids = [admission.document_id for admission in admitted]
    with store.transaction() as db:
        rows = documents.by_ids(db, ids)
        server = psutil.Process(scalar(db.execute("SELECT pg_backend_pid()"))).parent()
    started = cpu_seconds(server)
    way(store, rows)
    spent = cpu_seconds(server) - started
    with store.transaction() as db:
        if any(document.status != "ready" for document in documents.by_ids(db, ids)):
            raise RuntimeError("a document failed, so the time would mean nothing")
    return spent / count


def directly(store: Store, rows: list[DocumentRow]) -> None:
    with lease(store, str(uuid.uuid4())) as lease_token:
        run = Run(store, lease_token, [stage.name for stage in STAGES.of_kind("text")])
        for document in rows:
            list(work_on(run, "text", document.partition_key))


def through_dagster(store: Store, rows: list[DocumentRow]) -> None:
    run_documents(store, "text", rows, ignore_progress)


def cpu_seconds(server: psutil.Process) -> float:
    """The server's own count holds the back ends that have ended. One that ends meanwhile spoils a reading."""
    while True:
        try:
            return sum(sum(each.cpu_times()[:4]) for each in (psutil.Process(), server, *server.children()))
        except psutil.NoSuchProcess:
            continue


def _event_log(store: Store) -> tuple[int, int, int]:
    query = "SELECT count(*), sum(octet_length(event)), pg_database_size(current_database()) FROM event_logs"
    with psycopg.connect(store.dagster_url) as db:
        return db.execute(query).fetchall()[0]
