"""Builds the events of one partition in a range. Dagster adds the tags that staleness needs only to whole ranges."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from knowledge_pipeline.defs.internals import CheckTarget, Type, run_events
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.ingest.stages.stage import Stage
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store.queue.tasks import Report

DATA_VERSION = "dagster/data_version"


class PartitionEvents:
    def __init__(self, instance: dg.DagsterInstance, run_id: str, names: Names, partition: str) -> None:
        self._instance = instance
        self._run_id = run_id
        self.names = names
        self._partition = partition
        self._unread: set[dg.AssetKey] = set()  # the assets that were reported since the log was last read
        self._stored: dict[dg.AssetKey | None, dg.EventLogRecord | None] = {}

    def materialization(self, stage: Stage, report: Report, metadata: Mapping[str, Any]) -> dg.AssetMaterialization:
        tags = {DATA_VERSION: report.data_version, "dagster/code_version": STAGES.code_version(stage)}
        for parent in stage.parents:
            record, name = self._latest(parent), self.names.key(parent).to_user_string()
            made = record.asset_materialization if record else None
            tags[f"dagster/input_data_version/{name}"] = (made.tags or {}).get(DATA_VERSION, "NULL") if made else "NULL"
            tags[f"dagster/input_event_pointer/{name}"] = str(record.storage_id) if record else "NULL"
        key = self.names.key(stage.name)
        self._unread.add(key)
        self._stored.pop(key, None)
        return dg.AssetMaterialization(key, metadata=metadata, partition=self._partition, tags=tags)

    def evaluation(self, asset: str, check: str, faults: list[str]) -> dg.AssetCheckEvaluation:
        """Return a result that passes if there are no faults, and otherwise warns."""
        record = self._latest(asset)
        target = record and CheckTarget(storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp)
        return dg.AssetCheckEvaluation(
            self.names.key(asset),
            check,
            passed=not faults,
            metadata={"document": self._partition},
            target_materialization_data=target,
            severity=dg.AssetCheckSeverity.WARN,
            description="; ".join(faults) or None,
            partition=self._partition,
        )

    def _latest(self, asset: str) -> dg.EventLogRecord | None:
        """Return the partition's latest materialization. One that was just reported is among the run's last events."""
        key = self.names.key(asset)
        if key in self._unread:
            for record in run_events(self._instance, self._run_id, Type.ASSET_MATERIALIZATION, last=len(self._unread)):
                if record.partition_key == self._partition:
                    self._stored.setdefault(record.asset_key, record)
            self._unread.clear()
        if key not in self._stored:
            wanted = dg.AssetRecordsFilter(key, asset_partitions=[self._partition])
            self._stored[key] = next(iter(self._instance.fetch_materializations(wanted, limit=1).records), None)
        return self._stored[key]
