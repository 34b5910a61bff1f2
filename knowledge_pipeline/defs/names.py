"""The names of everything that is defined, under an optional prefix."""

from dataclasses import dataclass
from typing import TypedDict

import dagster as dg

OUR_RUN = "knowledge_pipeline/job"  # a tag on every job's runs


class JobOptions(TypedDict):
    name: str
    executor_def: dg.ExecutorDefinition
    run_tags: dict[str, str]


@dataclass(frozen=True, slots=True)
class Names:
    prefix: tuple[str, ...] = ()

    def of(self, name: str) -> str:
        """Prefix the name of a job, op, sensor, schedule, pool or group."""
        return "_".join((*self.prefix, name)).replace("-", "_")

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def job(self, name: str) -> JobOptions:
        """Return a job's options. It runs in one process, which loads each model once and holds the run's lease."""
        return JobOptions(name=self.of(name), executor_def=dg.in_process_executor, run_tags={OUR_RUN: name})

    @property
    def partitions_name(self) -> str:
        return self.of("documents")

    @property
    def partitions(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.partitions_name)
