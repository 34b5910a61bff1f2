"""Counts the tasks that are waiting, have failed or have just finished, without scanning older ones."""

from dataclasses import dataclass
from datetime import timedelta
from typing import get_args

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.queue.tasks import TaskKind

RECENT = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class Workload:
    """The queue's counts for one kind of task. `failed` leaves out versions that were replaced or deleted."""

    kind: str
    backlog: int
    oldest_seconds: float
    failed: int
    finished_per_second: float


def workloads(db: Db) -> list[Workload]:
    query = """
        SELECT k.kind, backlog, oldest_seconds,
            (
                SELECT count(*) FROM kp.tasks t JOIN kp.documents d ON d.id = t.document_id
                WHERE t.kind = k.kind AND state = 'failed' AND retired_at IS NULL AND NOT is_deleted
            ) AS failed,
            (
                SELECT count(*) / extract(epoch FROM %(recent)s)::float FROM kp.tasks
                WHERE kind = k.kind AND NOT is_owed AND state = 'done' AND since > now() - %(recent)s
            ) AS finished_per_second
        FROM unnest(%(kinds)s::text[]) AS k (kind), LATERAL (
            SELECT count(*) AS backlog, coalesce(extract(epoch FROM now() - min(since))::float, 0) AS oldest_seconds
            FROM kp.tasks WHERE kind = k.kind AND is_owed AND state IN ('pending', 'processing')
        ) owed
    """
    return [Workload(**row) for row in db.execute(query, {"kinds": list(get_args(TaskKind)), "recent": RECENT})]
