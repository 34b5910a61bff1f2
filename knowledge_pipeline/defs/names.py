"""The names of everything that is defined, under an optional prefix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import dagster as dg

OUR_RUN = "knowledge_pipeline/job"  # a tag on every job's runs
WITHOUT_DEBUG: dict[str, Any] = {"loggers": {"console": {"config": {"log_level": "INFO"}}}}  # every event is in the UI
KeyPrefix = str | Sequence[str]


@dataclass(frozen=True, slots=True)
class Names:
    prefix: tuple[str, ...] = ()

    @classmethod
    def under(cls, key_prefix: KeyPrefix) -> Self:
        """Accept a prefix as a list of parts, or as one string with slashes between them."""
        parts = key_prefix.split("/") if isinstance(key_prefix, str) else key_prefix
        return cls(tuple(filter(None, parts)))

    def of(self, name: str) -> str:
        """Prefix the name of a job, op, sensor, schedule, resource, pool or group."""
        return "_".join((*self.prefix, name)).replace("-", "_")

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def step(self, kind: str) -> str:
        """Name the op that runs one kind of work."""
        return self.of(f"{kind}_stages")

    def job(self, name: str) -> dict[str, Any]:
        """Return a job's options. It runs in one process, which loads each model once and holds the run's lease."""
        return {"name": self.of(name), "executor_def": dg.in_process_executor, "run_tags": {OUR_RUN: name}}

    def job_of_op(self, name: str, op: dg.OpDefinition) -> dg.JobDefinition:
        """Return a job that runs one op, and has its description."""
        return dg.GraphDefinition(self.of(name), node_defs=[op]).to_job(description=op.description, **self.job(name))

    def schedule(self, name: str, job: Any, cron: str) -> dg.ScheduleDefinition:
        """Return a schedule that is on from the start."""
        on = dg.DefaultScheduleStatus.RUNNING
        return dg.ScheduleDefinition(
            self.of(name), job=job, cron_schedule=cron, run_config=WITHOUT_DEBUG, default_status=on
        )

    @property
    def knowledge_base(self) -> str:
        return self.of("knowledge_base")

    @property
    def io_manager(self) -> str:
        return self.of("document_io_manager")

    @property
    def session(self) -> str:
        """The key of the resource that our own ops and sensors use."""
        return self.of("knowledge_session")

    @property
    def partitions_name(self) -> str:
        return self.of("documents")

    @property
    def partitions(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.partitions_name)
