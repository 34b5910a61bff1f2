"""An instance that offers only what the one of Dagster+ does, on top of a real one.

The lists name the methods that the storages of `dagster-cloud` 1.13.27 implement, and those that they refuse. Any other
method has its base class's behaviour, as it does there.
"""

import dagster as dg
from dagster._core.instance.types import InstanceType
from dagster._core.storage.event_log.base import EventLogStorage
from dagster._core.storage.noop_compute_log_manager import NoOpComputeLogManager
from dagster._core.storage.root import LocalArtifactStorage
from dagster._core.storage.runs.base import RunStorage
from dagster._core.storage.schedules.base import ScheduleStorage

EVENTS = """
    add_dynamic_partitions all_asset_keys asset_records_have_last_observation
    asset_records_have_last_planned_and_failed_materializations can_read_asset_status_cache
    can_store_asset_failure_events can_write_asset_status_cache check_concurrency_claim claim_concurrency_slot
    default_run_scoped_event_tailer_offset delete_concurrency_limit delete_dynamic_partition delete_events
    fetch_failed_materializations fetch_materializations fetch_observations fetch_run_status_changes
    free_concurrency_slot_for_step free_concurrency_slots_for_run get_asset_check_summary_records
    get_asset_keys_for_run get_asset_partitions_for_run get_asset_records get_asset_status_cache_values
    get_concurrency_info get_concurrency_keys get_dynamic_partitions get_event_records get_event_tags_for_asset
    get_latest_asset_check_execution_by_key
    get_latest_asset_partition_materialization_attempts_without_materializations get_latest_materialization_events
    get_latest_planned_materialization_info get_latest_storage_id_by_partition get_latest_tags_by_partition
    get_materialized_partitions get_maximum_record_id get_paginated_dynamic_partitions get_pool_config
    get_pool_limits get_records_for_run get_stats_for_run get_step_stats_for_run get_updated_data_version_partitions
    handles_run_events_in_store_event has_asset_key has_dynamic_partition initialize_concurrency_limit_to_default
    is_persistent reindex_assets reindex_events set_concurrency_slots store_event store_event_batch
    supports_global_concurrency_limits supports_partition_subset_in_asset_materialization_planned_events
    supports_run_status_change_job_name_filter upgrade wipe wipe_asset wipe_asset_cached_status
    wipe_asset_partitions
"""
EVENTS_REFUSED = """
    end_watch get_asset_check_execution_history get_asset_check_partition_info get_concurrency_run_ids
    get_freshness_state_records update_asset_cached_status_data watch
"""
RUNS = """
    add_backfill add_daemon_heartbeat add_execution_plan_snapshot add_historical_run add_job_snapshot add_run
    add_run_tags add_run_telemetry get_backfill get_backfills get_daemon_heartbeats get_execution_plan_snapshot
    get_job_snapshot get_run_group get_run_ids get_run_partition_data get_run_records get_run_tag_keys get_run_tags
    get_runs get_runs_count has_execution_plan_snapshot has_job_snapshot has_run replace_job_origin
    supports_bucket_queries supports_run_telemetry update_backfill
"""
RUNS_REFUSED = """
    delete_run get_backfills_count get_cursor_values handle_run_event set_cursor_values wipe wipe_daemon_heartbeats
"""
SCHEDULES = """
    add_instigator_state all_instigator_state create_tick get_instigator_state get_ticks update_instigator_state
    update_tick
"""
SCHEDULES_REFUSED = """
    add_auto_materialize_asset_evaluations delete_instigator_state get_auto_materialize_asset_evaluations
    get_auto_materialize_evaluations_for_evaluation_id get_tick get_tick_summaries get_ticks_by_ids
    purge_asset_evaluations purge_ticks upgrade wipe
"""


def _storage(base, real, offered, refused, **own):
    def refuse(name):
        def method(*arguments, **options):
            raise NotImplementedError(f"Dagster+ does not offer {name}")

        return method

    members = {name: property(lambda _, name=name: getattr(real, name)) for name in offered.split()}
    members |= {name: refuse(name) for name in {*refused.split(), *base.__abstractmethods__} - members.keys()}
    return type(f"Hosted{base.__name__}", (base,), members | own)()


def hosted(real):
    events = _storage(
        EventLogStorage,
        real.event_log_storage,
        EVENTS,
        EVENTS_REFUSED,
        handles_run_events_in_store_event=True,
        can_write_asset_status_cache=lambda _: False,
        store_event=lambda _, event: real.handle_new_event(event),
        store_event_batch=lambda _, events: list(map(real.handle_new_event, events)),
    )
    return dg.DagsterInstance(
        InstanceType.PERSISTENT,
        LocalArtifactStorage(real.root_directory),
        _storage(RunStorage, real.run_storage, RUNS, RUNS_REFUSED),
        events,
        run_coordinator=None,
        compute_log_manager=NoOpComputeLogManager(),
        run_launcher=None,
        schedule_storage=_storage(ScheduleStorage, real.schedule_storage, SCHEDULES, SCHEDULES_REFUSED),
        ref=real.get_ref(),
    )
