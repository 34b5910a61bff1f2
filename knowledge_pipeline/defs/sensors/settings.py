"""The sensor that keeps our checks up to date, since Dagster cannot see a library's settings or refused files."""

import json

import dagster as dg

from knowledge_pipeline.defs import checks
from knowledge_pipeline.defs.host import Outcome
from knowledge_pipeline.defs.internals import Type, add_to_log
from knowledge_pipeline.defs.jobs import settings_job
from knowledge_pipeline.defs.names import WITHOUT_DEBUG, Names
from knowledge_pipeline.defs.runs import active_runs, start_backoff
from knowledge_pipeline.defs.sensors import define
from knowledge_pipeline.ingest.versions.gaps import backfill_command
from knowledge_pipeline.ingest.versions.staleness import wanted_recipes
from knowledge_pipeline.store.catalog import libraries, recipes
from knowledge_pipeline.store.database import Db, Store

INTERVAL_SECONDS = 10
RUNS_PER_POLL = 50


def definitions(names: Names) -> dg.Definitions:
    return define(settings_sensor, names, INTERVAL_SECONDS, "Every check is up to date.", job=settings_job(names))


def settings_sensor(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome:
    """Launch a run of the checks when a result is out of date, as after a change of settings."""
    instance, job = context.instance, settings_job(names).name
    if any(run.job_name == job for run in active_runs(instance)):
        return dg.SkipReason("A run is already reporting.")
    backoff = start_backoff(instance, job)
    if backoff.reason:
        return dg.SkipReason(backoff.reason)
    _note_early_ends(context, store, names)
    if checks.misreported(instance, store, names, 1) or checks.outdated_unpartitioned(instance, store, names):
        return dg.RunRequest(job_name=job, tags=backoff.tags, run_config=WITHOUT_DEBUG)
    return None


def _note_early_ends(context: dg.SensorEvaluationContext, store: Store, names: Names) -> None:
    """Mark the checks that failed and cancelled runs have left unevaluated. A cancelled run's log says what remains."""
    instance, cursor = context.instance, json.loads(context.cursor or "{}")
    seen: dict[str, int] = cursor if isinstance(cursor, dict) else {}  # an earlier release kept a count
    for end in (Type.RUN_FAILURE, Type.RUN_CANCELED):
        new = dg.RunStatusChangeRecordsFilter(end, after_storage_id=seen.get(end.value))
        for record in instance.fetch_run_status_changes(new, RUNS_PER_POLL, ascending=True).records:
            run = instance.get_run_by_id(record.run_id)
            if run and (keys := checks.unevaluated(instance, names, run)):
                with store.transaction() as db:
                    for library_id, wanted in wanted_recipes(db, store.settings).items():
                        recipes.mark_misreported(db, library_id, wanted, keys)
                    if end == Type.RUN_CANCELED:
                        add_to_log(instance, run, _what_remains(db, store, names, len(keys)))
            seen[end.value] = record.storage_id
    context.update_cursor(json.dumps(seen))


def _what_remains(db: Db, store: Store, names: Names, unfinished: int) -> str:
    wanted = wanted_recipes(db, store.settings)
    stale = {each.name: recipes.count_stale(db, each.id, wanted.get(each.id, {})) for each in libraries.every(db)}
    return (
        f"This run left {unfinished:,} of its documents unfinished. Queued ones, such as uploads, run again by "
        f"themselves. A backfill does not: to go on, launch the job `{names.of('refresh_library')}`."
    ) + "".join(f" Still stale in {name}: {n:,} (`{backfill_command(name)}`)." for name, n in stale.items() if n)
