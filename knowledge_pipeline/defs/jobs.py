"""The maintenance jobs: refresh a library, report stale documents, and remove old partitions and events."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache

import dagster as dg
from pydantic import Field

from knowledge_pipeline.defs import checks, pruning
from knowledge_pipeline.defs.events import PartitionEvents
from knowledge_pipeline.defs.host import host_of
from knowledge_pipeline.defs.names import WITHOUT_DEBUG, Names
from knowledge_pipeline.defs.partitions import register, watermark_of
from knowledge_pipeline.defs.session import session_of
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline.store.catalog import libraries

REPORTED_PER_RUN = 500  # documents, each with all its checks


class RefreshConfig(dg.Config):
    library: str | None = Field(None, description="One library, in place of them all.")


def definitions(names: Names) -> dg.Definitions:
    prune = _prune_job(names)
    nightly = dg.ScheduleDefinition(
        job=prune, run_config=WITHOUT_DEBUG, cron_schedule="30 3 * * *", default_status=dg.DefaultScheduleStatus.RUNNING
    )
    return dg.Definitions(jobs=[_refresh_job(names), settings_job(names), prune], schedules=[nightly])


def _refresh_job(names: Names) -> dg.JobDefinition:
    @dg.op(name=names.of("queue_stale_documents"), required_resource_keys={names.session})
    def queue_stale_documents(context: dg.OpExecutionContext, config: RefreshConfig) -> None:
        store = session_of(context, names).store
        with store.transaction() as db:
            chosen = [config.library] if config.library else [library.name for library in libraries.every(db)]
        try:
            queued = sum(len(request_refresh(store, library)) for library in chosen)
        except IngestError as error:
            raise dg.Failure(error.message) from None
        context.add_output_metadata({"library": ", ".join(chosen), "documents": queued})

    @dg.job(**names.job("refresh_library"))
    def refresh_library() -> None:
        """Queue the stale documents. `documents_sensor` then runs them in ranges, within the pool's limit."""
        queue_stale_documents()

    return refresh_library


@cache  # a sensor must name the same object that is defined
def settings_job(names: Names) -> dg.JobDefinition:
    @dg.op(name=names.of("report_staleness"), required_resource_keys={names.session}, out={})
    def report_staleness(context: dg.OpExecutionContext) -> Iterator[dg.AssetCheckEvaluation]:
        store = session_of(context, names).store
        yield from checks.outdated_standing(context.instance, store, names)
        keys = checks.misreported(context.instance, store, names, REPORTED_PER_RUN)
        if watermark_of(context.instance, store, names):
            register(context.instance, store, names, keys)
        selected = {spec.name for spec in checks.specs(names)}
        for key in keys:
            events = PartitionEvents(context.instance, context.run_id, names, key)
            yield from checks.evaluations(store, events, key, selected, {})

    @dg.job(**names.job("check_settings"))
    def check_settings() -> None:
        """Evaluate the checks whose results are out of date, such as `settings_current` after a change of settings."""
        report_staleness()

    return check_settings


def _prune_job(names: Names) -> dg.JobDefinition:
    @dg.op(name=names.of("remove_old_keys"), required_resource_keys={names.session})
    def remove_old_keys(context: dg.OpExecutionContext) -> None:
        instance, store = context.instance, session_of(context, names).store
        keys, _ = pruning.prune(instance, store, names)
        runs = host_of(instance).trim_history(names, datetime.now(UTC) - timedelta(days=store.settings.keep_runs_days))
        context.add_output_metadata({"removed_keys": keys, "removed_runs": runs})

    @dg.job(**names.job("prune_partitions"))
    def prune_partitions() -> None:
        """Remove the partitions of superseded and deleted documents and, under `kp up`, old events and runs."""
        remove_old_keys()

    return prune_partitions
