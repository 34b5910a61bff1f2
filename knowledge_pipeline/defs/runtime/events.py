"""Builds the events of one partition in a range. Dagster adds the tags that staleness needs only to whole ranges."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from knowledge_pipeline.defs.internals import AssetCheckEvaluationTargetMaterializationData
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.ingest.stages.stage import Stage
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.store.tasks import Report

DATA_VERSION = "dagster/data_version"


class PartitionEvents:
    def __init__(self, instance: dg.DagsterInstance, names: Names, partition: str) -> None:
        self._instance = instance
        self._names = names
        self._partition = partition
        self._latest: dict[str, dg.EventLogRecord | None] = {}

    def materialization(self, stage: Stage, report: Report, metadata: Mapping[str, Any]) -> dg.AssetMaterialization:
        tags = {DATA_VERSION: report.data_version, "dagster/code_version": STAGES.code_version(stage)}
        for parent in stage.parents:
            record, name = self._latest_record(parent), self._names.key(parent).to_user_string()
            made = record and record.asset_materialization
            tags[f"dagster/input_data_version/{name}"] = ((made and made.tags) or {}).get(DATA_VERSION, "NULL")
            tags[f"dagster/input_event_pointer/{name}"] = str(record.storage_id) if record else "NULL"
        self._latest.pop(stage.name, None)
        return dg.AssetMaterialization(
            self._names.key(stage.name), metadata=metadata, partition=self._partition, tags=tags
        )

    def observation(self, asset: str, description: str, metadata: Mapping[str, Any]) -> dg.AssetObservation:
        return dg.AssetObservation(self._names.key(asset), description, metadata, self._partition)

    def evaluation(self, asset: str, check: str, faults: list[str]) -> dg.AssetCheckEvaluation:
        """Return a result that passes if there are no faults, and otherwise warns."""
        record = self._latest_record(asset)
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

    def _latest_record(self, asset: str) -> dg.EventLogRecord | None:
        if asset not in self._latest:
            wanted = dg.AssetRecordsFilter(self._names.key(asset), asset_partitions=[self._partition])
            self._latest[asset] = next(iter(self._instance.fetch_materializations(wanted, limit=1).records), None)
        return self._latest[asset]
