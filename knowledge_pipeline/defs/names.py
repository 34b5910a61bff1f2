"""The names of everything that is defined, under an optional prefix."""

from dataclasses import dataclass

import dagster as dg

OUR_RUN = "knowledge_pipeline/job"  # a tag on every job's runs


@dataclass(frozen=True, slots=True)
class Names:
    prefix: tuple[str, ...] = ()

    def of(self, name: str) -> str:
        """Of a job, an op, a sensor, a schedule, a pool or a group."""
        return "_".join((*self.prefix, name)).replace("-", "_")

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def run_tags(self, job: str) -> dict[str, str]:
        return {OUR_RUN: job}

    @property
    def partitions_name(self) -> str:
        return self.of("documents")

    @property
    def partitions(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.partitions_name)
