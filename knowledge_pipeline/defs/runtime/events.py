"""Builds the events of one partition in a range. Dagster adds the tags that staleness needs only to whole ranges."""

from collections.abc import Mapping
from typing import Any, Final, NamedTuple

import dagster as dg

from knowledge_pipeline.defs.internals import AssetCheckEvaluationTargetMaterializationData
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.ingest.stages.stage import Stage
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store.tasks import Report

DATA_VERSION = "dagster/data_version"


class Stored(NamedTuple):
    """A materialization in the event log."""

    storage_id: int
    run_id: str
    timestamp: float
    data_version: str


class PartitionEvents:
    def __init__(self, instance: dg.DagsterInstance, run_id: str, names: Names, partition: str) -> None:
        self._instance = instance
        self._run_id = run_id
        self._names = names
        self._partition = partition
        self._made: dict[dg.AssetKey, str] = {}  # the data versions that this run has reported
        self._stored: dict[dg.AssetKey, Stored | None] = {}

    def materialization(self, stage: Stage, report: Report, metadata: Mapping[str, Any]) -> dg.AssetMaterialization:
        tags = {DATA_VERSION: report.data_version, "dagster/code_version": STAGES.code_version(stage)}
        for parent in stage.parents:
            record, name = self._latest(parent), self._names.key(parent).to_user_string()
            tags[f"dagster/input_data_version/{name}"] = record.data_version if record else "NULL"
            tags[f"dagster/input_event_pointer/{name}"] = str(record.storage_id) if record else "NULL"
        key = self._names.key(stage.name)
        self._made[key] = report.data_version
        self._stored.pop(key, None)
        return dg.AssetMaterialization(key, metadata=metadata, partition=self._partition, tags=tags)

    def observation(self, asset: str, description: str, metadata: Mapping[str, Any]) -> dg.AssetObservation:
        return dg.AssetObservation(self._names.key(asset), description, metadata, self._partition)

    def evaluation(self, asset: str, check: str, faults: list[str]) -> dg.AssetCheckEvaluation:
        """Return a result that passes if there are no faults, and otherwise warns."""
        record = self._latest(asset)
        target = record and AssetCheckEvaluationTargetMaterializationData(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
        return dg.AssetCheckEvaluation(
            self._names.key(asset),
            check,
            passed=not faults,
            metadata={"document": self._partition},
            target_materialization_data=target,
            severity=dg.AssetCheckSeverity.WARN,
            description="; ".join(faults) or None,
            partition=self._partition,
        )

    def _latest(self, asset: str) -> Stored | None:
        key = self._names.key(asset)
        if key in self._made and key not in self._stored:
            self._read_own_events()
        if key not in self._stored:
            self._stored[key] = self._fetch(key)
        return self._stored[key]

    def _read_own_events(self) -> None:
        """Find what was just reported among the run's last events, which is cheaper than loading each of them."""
        made: Final = dg.DagsterEventType.ASSET_MATERIALIZATION
        for row in self._instance.get_asset_event_summary_records(made, run_id=self._run_id, limit=len(self._made)):
            if row.partition == self._partition and (version := self._made.get(row.asset_key)):
                self._stored.setdefault(row.asset_key, Stored(row.storage_id, self._run_id, row.timestamp, version))

    def _fetch(self, key: dg.AssetKey) -> Stored | None:
        wanted = dg.AssetRecordsFilter(key, asset_partitions=[self._partition])
        for record in self._instance.fetch_materializations(wanted, limit=1).records:
            tags = (record.asset_materialization and record.asset_materialization.tags) or {}
            return Stored(record.storage_id, record.run_id, record.timestamp, tags.get(DATA_VERSION, "NULL"))
        return None
