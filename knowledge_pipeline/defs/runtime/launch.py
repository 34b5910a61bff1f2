"""Runs the assets in this process, for a command that waits for its documents."""

import time
import uuid
from collections.abc import Collection, Sequence
from typing import Any

import dagster as dg
from dagster_postgres.utils import DagsterPostgresException
from sqlalchemy.exc import DBAPIError

from knowledge_pipeline.defs import default_resources
from knowledge_pipeline.defs.assets import documents as assets
from knowledge_pipeline.defs.jobs import settings_job
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import cover, range_tags, register
from knowledge_pipeline.defs.runtime import followers, pruning
from knowledge_pipeline.defs.runtime.horizon import horizon_of
from knowledge_pipeline.defs.runtime.instance import open_instance
from knowledge_pipeline.defs.runtime.long_ticks import TIMEOUT_SECONDS
from knowledge_pipeline.defs.runtime.ranges import INTERRUPTED
from knowledge_pipeline.defs.runtime.runs import IN_PROCESS, end_orphans
from knowledge_pipeline.defs.runtime.session import session_resource
from knowledge_pipeline.ingest.queue.costs import estimated_seconds
from knowledge_pipeline.ingest.queue.progress import OnProgress
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.ingest.versions.staleness import changes
from knowledge_pipeline.store import documents, libraries
from knowledge_pipeline.store.database import Store, storage_fault
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.leases import lease
from knowledge_pipeline.store.tasks import TaskKind

QUIET: dict[str, Any] = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # the run's log is in the UI
ROOM_POLL_SECONDS = 2


def run_documents(
    store: Store, kind: TaskKind, wanted: Sequence[DocumentRow], on_progress: OnProgress, force: Collection[str] = ()
) -> None:
    """Run one kind of work over the documents, in as few ranges as possible. Outcomes are saved in the store."""
    names, run_kind = Names.under(store.settings.key_prefix), assets.RUN_KINDS[kind]
    resources = dg.Definitions(
        resources=default_resources(names) | {names.session: session_resource(names, store, on_progress)}
    )
    job = dg.Definitions.merge(assets.definitions(names, is_pooled=False), resources).resolve_job_def(
        names.of(run_kind.job)
    )
    costs = {document.partition_key: estimated_seconds(document, kind) for document in wanted}
    forced = [stage.name for stage in STAGES.of_kind(kind) if stage.name in force]
    config = QUIET | {"ops": {names.step(kind): {"config": {"force": forced}}}}

    def can_pass_over(keys: Sequence[str]) -> bool:
        return not forced and _are_settled(store, keys)

    try:
        with open_instance(store.settings) as instance:
            end_orphans(instance, store, names)
            if horizon_of(instance, store, names):
                _make_room(instance, store, names)
            order = register(instance, store, names, costs)
            for keys in cover(order, costs, run_kind.range_size, can_pass_over):
                _execute(job, instance, store, config, range_tags(keys))
    except (DBAPIError, DagsterPostgresException) as error:
        raise storage_fault(error) from error


def report_checks(store: Store) -> None:
    """Run the job `check_settings`, as the sensor of `kp up` would."""
    names = Names.under(store.settings.key_prefix)
    resources = default_resources(names) | {names.session: session_resource(names, store)}
    job = dg.Definitions(jobs=[settings_job(names)], resources=resources).resolve_job_def(settings_job(names).name)
    try:
        with open_instance(store.settings) as instance:
            _execute(job, instance, store, QUIET, {})
    except (DBAPIError, DagsterPostgresException) as error:
        raise storage_fault(error) from error


def _make_room(instance: dg.DagsterInstance, store: Store, names: Names) -> None:
    """Retire settled keys. Where a project's assets may follow ours, its daemon does that, so wait while it lives."""
    if not store.settings.dagster_home and not followers.has_sensors(instance, names):
        if pruning.is_due(instance, store, names):
            pruning.prune(instance, store, names)
        return
    while not pruning.has_room(instance, store, names) and _is_ticking(instance, names.of(pruning.SENSOR)):
        time.sleep(ROOM_POLL_SECONDS)


def _is_ticking(instance: dg.DagsterInstance, sensor: str) -> bool:
    states = [state for state in instance.all_instigator_state() if state.instigator_name == sensor]
    since = time.time() - TIMEOUT_SECONDS
    return any(instance.get_ticks(each.instigator_origin_id, each.selector_id, after=since, limit=1) for each in states)


def _execute(
    job: dg.JobDefinition, instance: dg.DagsterInstance, store: Store, config: dict[str, Any], tags: dict[str, str]
) -> None:
    run_id = str(uuid.uuid4())
    with lease(store, run_id):
        result = job.execute_in_process(
            config, instance, raise_on_error=False, run_id=run_id, tags=tags | {IN_PROCESS: "true"}
        )
    if _was_interrupted(result):
        raise KeyboardInterrupt


def _was_interrupted(result: dg.ExecuteInProcessResult) -> bool:
    """Dagster turns Ctrl-C into a failed run, and would let the command go on to its next range."""
    errors = (getattr(event.event_specific_data, "error", None) for event in result.all_events if event.is_failure)
    return any(
        error and (INTERRUPTED in error.to_string() or "Interrupt" in (error.cls_name or "")) for error in errors
    )


def _are_settled(store: Store, keys: Sequence[str]) -> bool:
    """Tell whether these keys need no work. A range must not refresh or retry a document that nobody asked for."""
    with store.transaction() as db:
        for document in documents.by_keys(db, keys):
            states = {document.text_state, document.visual_state, document.preview_state} - {None}
            library = libraries.find(db, document.library)
            if library and document.is_live and (states != {"done"} or changes(db, library, store.settings, document)):
                return False
    return True
