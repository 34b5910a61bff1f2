"""The sensor that keeps the export of each library with `auto_export` in step with its index."""

import time

import dagster as dg

from knowledge_pipeline.defs.assets.reports import export_job
from knowledge_pipeline.defs.host import Outcome
from knowledge_pipeline.defs.names import WITHOUT_DEBUG, Names
from knowledge_pipeline.defs.sensors import define
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.upkeep import consistency

INTERVAL_SECONDS = 30
BUSY_INTERVAL_SECONDS = 900  # the interval while a library is still being ingested, or after its export has failed
LIBRARY, STATE = "knowledge_pipeline/library_id", "knowledge_pipeline/index_state"


def definitions(names: Names) -> dg.Definitions:
    return define(export_sensor, names, INTERVAL_SECONDS, "No export is due.", job=export_job(names))


def export_sensor(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome:
    """Export each library that has `auto_export` set, when its index has changed."""
    job, op = export_job(names).name, names.key("library_export").to_python_identifier()
    with store.transaction() as db:
        following = [library for library in libraries.every(db) if library.settings.auto_export]
        states = [consistency.index_state(db, library.id) for library in following]
    requests = []
    for library, (state, is_busy) in zip(following, states, strict=True):
        its_own = {LIBRARY: str(library.id)}
        last = context.instance.get_run_records(dg.RunsFilter(job_name=job, tags=its_own), limit=1)
        if not last or _is_due(last[0], state, is_busy):
            config = {"ops": {op: {"config": {"library": library.name}}}} | WITHOUT_DEBUG
            requests.append(dg.RunRequest(job_name=job, run_config=config, tags=its_own | {STATE: state}))
    return dg.SensorResult(requests) if requests else None


def _is_due(last: dg.RunRecord, state: str, is_busy: bool) -> bool:
    run = last.dagster_run
    if not run.is_finished or (run.is_success and run.tags.get(STATE) == state):
        return False
    return (run.is_success and not is_busy) or time.time() - (last.end_time or 0) > BUSY_INTERVAL_SECONDS
