"""Runs the assets and checks in this process, for a command that waits, and compares Dagster with the store."""

import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import dagster as dg
from dagster_postgres.utils import DagsterPostgresException
from sqlalchemy.exc import DBAPIError

from knowledge_pipeline.defs import pruning
from knowledge_pipeline.defs.assets import documents as assets
from knowledge_pipeline.defs.assets.documents import INTERRUPTED
from knowledge_pipeline.defs.internals import latest_ticks, running_sensors
from knowledge_pipeline.defs.jobs import settings_job
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import cover, range_tags, register, watermark_of
from knowledge_pipeline.defs.runs import IN_PROCESS, end_orphans, orphans
from knowledge_pipeline.defs.session import session_resource
from knowledge_pipeline.hosting.instance import TICK_TIMEOUT_SECONDS, open_instance
from knowledge_pipeline.ingest.queue.costs import estimated_seconds
from knowledge_pipeline.ingest.queue.progress import OnProgress, ignore_progress
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.ingest.versions.staleness import changed_inputs_of
from knowledge_pipeline.ingest.versions.verify import Flaw, derive_again
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store, storage_fault
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline.store.queue.leases import SERVICE, count_holders, lease, token_of
from knowledge_pipeline.store.queue.tasks import TaskKind

QUIET: dict[str, Any] = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # the run's log is in the UI
ROOM_POLL_SECONDS = 2
INTERRUPTIONS = (KeyboardInterrupt.__name__, dg.DagsterExecutionInterruptedError.__name__)


def run_documents(
    store: Store, kind: TaskKind, wanted: Sequence[DocumentRow], on_progress: OnProgress, force: Collection[str] = ()
) -> None:
    """Run one kind of work over the documents, in as few ranges as possible. Outcomes are saved in the store."""
    names, run_kind = Names.under(store.settings.key_prefix), assets.RUN_KINDS[kind]
    job = _job(assets.definitions(names, is_pooled=False), run_kind.job, names, store, on_progress)
    costs = {document.partition_key: estimated_seconds(document, kind) for document in wanted}
    forced = [stage.name for stage in STAGES.of_kind(kind) if stage.name in force]
    config = QUIET | {"ops": {names.step(kind): {"config": {"force": forced}}}}
    with _opened(store) as instance:
        end_orphans(instance, store, names)
        if watermark_of(instance, store, names):
            _make_room(instance, store, names)
        order = register(instance, store, names, costs)
        for keys in cover(order, costs, run_kind.range_size, lambda gap: not forced and _are_up_to_date(store, gap)):
            _execute(job, instance, store, config, range_tags(keys))


def report_checks(store: Store) -> None:
    """Run the job `check_settings`, as the sensor of `kp up` would."""
    names = Names.under(store.settings.key_prefix)
    job = _job(dg.Definitions(jobs=[settings_job(names)]), "check_settings", names, store)
    with _opened(store) as instance:
        _execute(job, instance, store, QUIET, {})


def _job(
    defs: dg.Definitions, name: str, names: Names, store: Store, on_progress: OnProgress = ignore_progress
) -> dg.JobDefinition:
    """No step of our own jobs loads an input, so any IO manager will do."""
    resources = {names.session: session_resource(names, store, on_progress), names.io_manager: dg.mem_io_manager}
    return dg.Definitions.merge(defs, dg.Definitions(resources=resources)).resolve_job_def(names.of(name))


@contextmanager
def _opened(store: Store) -> Iterator[dg.DagsterInstance]:
    try:
        with open_instance(store.settings) as instance:
            yield instance
    except (DBAPIError, DagsterPostgresException) as error:
        raise storage_fault(error) from error


def _make_room(instance: dg.DagsterInstance, store: Store, names: Names) -> None:
    """Retire old keys. If a project's assets may follow ours, leave that to its daemon, and wait while it runs."""
    if not store.settings.dagster_home and not any(pruning.followers(instance, names)):
        if pruning.is_due(instance, store, names):
            pruning.prune(instance, store, names)
        return
    while not pruning.has_room(instance, store, names) and _is_ticking(instance, names.of(pruning.SENSOR)):
        time.sleep(ROOM_POLL_SECONDS)


def _is_ticking(instance: dg.DagsterInstance, sensor: str) -> bool:
    states = (state for state in running_sensors(instance) if state.instigator_name == sensor)
    ticks = (tick for state in states for tick in latest_ticks(instance, state, 1))
    return any(tick.timestamp > time.time() - TICK_TIMEOUT_SECONDS for tick in ticks)


def _execute(
    job: dg.JobDefinition, instance: dg.DagsterInstance, store: Store, config: dict[str, Any], tags: dict[str, str]
) -> None:
    run_id = str(uuid.uuid4())
    with lease(store, run_id):
        result = job.execute_in_process(
            config, instance, raise_on_error=False, run_id=run_id, tags=tags | {IN_PROCESS: "true"}
        )
    if any(_is_interruption(event.event_specific_data) for event in result.all_events if event.is_failure):
        raise KeyboardInterrupt  # Dagster turns Ctrl-C into a failed run, and the command would go on to its next range


def _is_interruption(failure: Any) -> bool:
    ours = getattr(failure, "user_failure_data", None)
    return bool(ours and INTERRUPTED in ours.metadata) or getattr(failure.error, "cls_name", None) in INTERRUPTIONS


def _are_up_to_date(store: Store, keys: Sequence[str]) -> bool:
    """Tell whether these keys need no work. A range must not refresh or retry a document that nobody asked for."""
    with store.transaction() as db:
        for document in documents.by_keys(db, keys):
            states = {document.text_state, document.visual_state, document.preview_state} - {None}
            library = libraries.find(db, document.library) if document.is_live else None
            if library and (states != {"done"} or changed_inputs_of(db, library, store.settings, document)):
                return False
    return True


def find_dagster_flaws(instance: dg.DagsterInstance, store: Store) -> Iterator[Flaw]:
    """Find where Dagster's partitions and runs disagree with the store."""
    names = Names.under(store.settings.key_prefix)
    with store.snapshot() as db:
        live = [document for library in libraries.every(db) for document in documents.live(db, library.id)]
    keys = set(instance.get_dynamic_partitions(names.partitions_name))  # read second, so that none is missed
    for document in live if watermark_of(instance, store, names) is None else ():
        if document.text_state != "pending" and document.partition_key not in keys:
            mend = partial(derive_again, document, "text")
            yield Flaw("partition", f"{document.name} has no partition in Dagster", document, mend)
    for run in orphans(instance, store, names):
        reason = f"the run {run.run_id} has died but still holds its slot"
        yield Flaw("dead_run", reason, mend=lambda db: end_orphans(instance, store, names))

    # Find queued work that nothing will run, as in a restored backup. Previews always wait for `kp up`.
    with store.transaction() as db:
        is_served = count_holders(db, token_of(SERVICE))
        waiting = {task.document_id for kind in ("text", "visual") for task in tasks.waiting(db, kind, len(live))}
    # A heartbeat is the only sign of a project's own daemon. It is no proof, since a backup holds the last one.
    if is_served or (store.settings.dagster_home and instance.get_daemon_statuses(["SENSOR"])["SENSOR"].healthy):
        return
    for document in live:
        if document.id in waiting and "pending" in (document.text_state, document.visual_state):
            reason = f"{document.name} is queued, and `kp up` is not running"
            yield Flaw("unfinished", reason, document, lambda db: None)
