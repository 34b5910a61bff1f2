"""The queue has a task for each document and kind of run.

A task's `attempt` is a fencing token: every write checks it, so an attempt that was replaced cannot write.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, LiteralString

from knowledge_pipeline import retries
from knowledge_pipeline.errors import Fault
from knowledge_pipeline.store.catalog.documents import State
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.queue.wakeups import TASKS, notify
from knowledge_pipeline.store.rows import all_of, column, first_of, jsonb, scalar

TaskKind = Literal["text", "visual", "preview"]


@dataclass(frozen=True, slots=True)
class Report:
    """A stage's report on its output: a version that changes when the output does, and facts to show."""

    data_version: str
    facts: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Task:
    """A task. `holder` is the token of the lease under which it is reserved or running.

    `failures` counts retryable errors, and `deaths` the attempts whose process died without saving anything.
    """

    document_id: int
    kind: TaskKind
    state: State
    holder: int | None
    is_held: bool
    attempt: int
    failures: int
    deaths: int
    error: Fault | None
    reports: dict[str, Report]


@dataclass(frozen=True, slots=True)
class Waiting:
    """A task that needs a run. `is_new` says that it was never attempted, as after an upload."""

    document_id: int
    partition_key: str
    library_id: int
    is_new: bool


class OvertakenError(BaseException):
    """A deletion, a newer version, a later attempt or a change of settings has made this attempt obsolete.

    Like a cancellation, it is not an `Exception`, so that no fallback in a stage can catch it.
    """


def request(db: Db, document_id: int, kind: TaskKind, lease_token: int | None = None) -> None:
    """Queue this kind of work for a document. A finished task starts anew, and an unfinished one keeps its counts."""
    db.execute(
        """
        INSERT INTO kp.tasks AS t (document_id, library_id, kind, holder)
        SELECT id, library_id, %s, %s FROM kp.documents WHERE id = %s
        ON CONFLICT (document_id, kind) DO UPDATE
        SET state = 'pending', holder = excluded.holder, error = NULL, encoded = 0, retry_at = NULL,
            failing_since = NULL, failures = CASE t.state WHEN 'pending' THEN t.failures ELSE 0 END,
            deaths = CASE t.state WHEN 'pending' THEN t.deaths ELSE 0 END
        WHERE t.state <> 'processing'
        """,
        [kind, lease_token, document_id],
    )
    if lease_token is None:
        notify(db, TASKS)


def restart(db: Db, document_ids: Sequence[int], kind: TaskKind) -> None:
    """Queue these tasks afresh, and fence off any attempt that is still running."""
    query = """
        UPDATE kp.tasks SET state = 'pending', holder = NULL, attempt = attempt + 1, step = NULL, error = NULL,
            encoded = 0, failures = 0, deaths = 0, retry_at = NULL, failing_since = NULL
        WHERE document_id = ANY(%s) AND kind = %s
    """
    db.execute(query, [list(document_ids), kind])
    notify(db, TASKS)


def withdraw(db: Db, document_id: int, kind: TaskKind) -> None:
    db.execute("DELETE FROM kp.tasks WHERE document_id = %s AND kind = %s", [document_id, kind])


def lock(db: Db, partition_key: str, kind: TaskKind) -> Task | None:
    query = """
        SELECT t.*, state = 'processing' AND holder IN (SELECT token FROM kp.live_leases) AS is_held
        FROM kp.tasks t JOIN kp.documents d ON d.id = t.document_id
        WHERE d.partition_key = %s AND t.kind = %s FOR UPDATE OF t
    """
    return first_of(Task, db.execute(query, [partition_key, kind]))


def waiting(db: Db, kind: TaskKind, limit: int) -> list[Waiting]:
    """Return the unfinished tasks that no lease holds, oldest first.

    Each library contributes up to `limit` tasks that were never attempted, and up to `limit` others.
    """
    query = """
        SELECT t.document_id, l.id AS library_id, is_new,
            (SELECT partition_key FROM kp.documents WHERE id = t.document_id)
        FROM kp.libraries l, unnest(ARRAY[true, false]) AS is_new, LATERAL (
            SELECT document_id FROM kp.tasks
            WHERE is_owed AND kind = %s AND library_id = l.id AND (attempt = 0) = is_new
              AND (holder IS NULL OR holder NOT IN (SELECT token FROM kp.live_leases))
            ORDER BY attempt = 0, document_id LIMIT %s
        ) t ORDER BY document_id
    """
    return all_of(Waiting, db.execute(query, [kind, limit]))


def reserve(db: Db, kind: TaskKind, document_ids: Sequence[int], lease_token: int | None) -> list[int]:
    """Reserve pending tasks so that the sensor skips them. Return the documents whose task is unfinished."""
    query = """
        UPDATE kp.tasks SET holder = CASE state WHEN 'processing' THEN holder ELSE %s END
        WHERE kind = %s AND document_id = ANY(%s) AND is_owed RETURNING document_id
    """
    return sorted(column(db.execute(query, [lease_token, kind, list(document_ids)])))


def begin(db: Db, task: Task, lease_token: int, deaths: int) -> None:
    """Start the next attempt of a task that `lock` returned."""
    assignments = "state = 'processing', attempt = attempt + 1, holder = %s, deaths = %s, reports = '{}'"
    _update(db, task, assignments, lease_token, deaths)


def advance(db: Db, task: Task, step: str, done: int = 0, total: int = 0) -> None:
    _update(db, task, "step = %s, done = %s, total = %s", step, done, total)


def record_saved(db: Db, task: Task, encoded: int) -> None:
    """Count newly encoded chunks. Progress also resets `deaths`, since the document is not killing every attempt."""
    _update(db, task, "encoded = encoded + %s, deaths = 0", encoded)


def end(
    db: Db, task: Task, state: State, error: Fault | None = None, failures: int = 0, is_provisional: bool = False
) -> None:
    """End an attempt. The task is retried later if its error is retryable or its result is provisional."""
    assignments = "state = %s, unreported = %s, step = NULL, error = %s, failures = %s"
    _update(db, task, assignments, state, state == "done", jsonb(error), failures)
    if state != "pending":
        retry_later(db, task, is_provisional or bool(error and error.retryable))


def retry_later(db: Db, task: Task, is_wanted: bool = True) -> None:
    """Set or clear the time at which a task that has ended is queued again."""
    of_task, key = " WHERE document_id = %s AND kind = %s", [task.document_id, task.kind]
    delay = None
    if is_wanted:
        query = "SELECT extract(epoch FROM now() - coalesce(min(failing_since), now()))::float FROM kp.tasks" + of_task
        delay = retries.DOCUMENT_BACKOFF.delay(scalar(db.execute(query, key)))
    if delay is None:
        query = "UPDATE kp.tasks SET failing_since = NULL, retry_at = NULL" + of_task + " AND failing_since IS NOT NULL"
        db.execute(query, key)
    else:
        query = "UPDATE kp.tasks SET failing_since = coalesce(failing_since, now()), retry_at = now() + %s" + of_task
        db.execute(query, [timedelta(seconds=delay), *key])


def revive_due(db: Db, kind: TaskKind) -> None:
    """Queue the tasks whose delay has passed, each for one attempt."""
    query = """
        UPDATE kp.tasks t SET state = 'pending', holder = NULL, retry_at = NULL, failures = %s FROM kp.documents d
        WHERE kind = %s AND retry_at <= now() AND state IN ('done', 'failed')
          AND d.id = t.document_id AND d.retired_at IS NULL
    """
    db.execute(query, [retries.ATTEMPTS - 1, kind])


def release(db: Db, task: Task, state: State) -> None:
    """Set a task's state, unless this attempt has already ended it or was replaced."""
    query = """
        UPDATE kp.tasks SET state = %s, step = NULL
        WHERE document_id = %s AND kind = %s AND attempt = %s AND state = 'processing'
    """
    db.execute(query, [state, task.document_id, task.kind, task.attempt])


def save_reports(db: Db, task: Task, reports: Mapping[str, Report]) -> None:
    _update(db, task, "reports = %s, unreported = false", jsonb(reports))


def _update(db: Db, task: Task, assignments: LiteralString, *parameters: object) -> None:
    query = "UPDATE kp.tasks SET " + assignments + " WHERE document_id = %s AND kind = %s AND attempt = %s"
    if not db.execute(query, [*parameters, task.document_id, task.kind, task.attempt]).rowcount:
        raise OvertakenError
