"""The maintenance jobs: refresh a library, report stale documents, and remove old partitions and events."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache

import dagster as dg

from knowledge_pipeline.defs import checks, pruning
from knowledge_pipeline.defs.assets.reports import WhichLibraries, for_each_library
from knowledge_pipeline.defs.events import PartitionEvents
from knowledge_pipeline.defs.host import host_of
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import register, watermark_of
from knowledge_pipeline.defs.session import session_of
from knowledge_pipeline.ingest.versions.staleness import request_refresh

DOCUMENTS_PER_RUN = 500  # `check_settings` evaluates all checks of this many


def definitions(names: Names) -> dg.Definitions:
    @dg.op(name=names.of("queue_stale_documents"), required_resource_keys={names.session})
    def queue_stale_documents(context: dg.OpExecutionContext, config: WhichLibraries) -> None:
        """Queue the stale documents. A sensor then runs them in ranges, within the pool's limit."""
        queued = for_each_library(session_of(context, names).store, config.library, request_refresh)
        context.add_output_metadata({"library": ", ".join(queued), "documents": sum(map(len, queued.values()))})

    @dg.op(name=names.of("remove_old_keys"), required_resource_keys={names.session})
    def remove_old_keys(context: dg.OpExecutionContext) -> None:
        """Remove the partitions of superseded and deleted documents and, under `kp up`, old events and runs."""
        instance, store = context.instance, session_of(context, names).store
        keys, _ = pruning.prune(instance, store, names)
        runs = host_of(instance).trim_history(names, datetime.now(UTC) - timedelta(days=store.settings.keep_runs_days))
        context.add_output_metadata({"removed_keys": keys, "removed_runs": runs})

    refresh = names.job_of_op("refresh_library", queue_stale_documents)
    prune = names.job_of_op("prune_partitions", remove_old_keys)
    nightly = names.schedule("prune_partitions_schedule", prune, "30 3 * * *")
    return dg.Definitions(jobs=[refresh, settings_job(names), prune], schedules=[nightly])


@cache  # a sensor must name the same object that is defined
def settings_job(names: Names) -> dg.JobDefinition:
    @dg.op(name=names.of("report_staleness"), required_resource_keys={names.session}, out={})
    def report_staleness(context: dg.OpExecutionContext) -> Iterator[dg.AssetCheckEvaluation]:
        """Evaluate the checks whose results are out of date, such as `settings_current` after a change of settings."""
        store = session_of(context, names).store
        yield from checks.outdated_unpartitioned(context.instance, store, names)
        keys = checks.misreported(context.instance, store, names, DOCUMENTS_PER_RUN)
        if watermark_of(context.instance, store, names):
            register(context.instance, store, names, keys)
        selected = {spec.name for spec in checks.specs(names)}
        for key in keys:
            events = PartitionEvents(context.instance, context.run_id, names, key)
            yield from checks.evaluations(store, events, key, selected, {})

    return names.job_of_op("check_settings", report_staleness)
