"""Stores the history of a library's settings, its latest scores, and its alarms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, LiteralString

from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, first_of, jsonb

# A change is `pending` until its backfill ends. If it scores worse, it is `held` back, or else `worse`: live, because
# it could not be held back.
State = Literal["pending", "live", "held", "worse", "accepted", "replaced"]
AlarmKind = Literal["change", "fall", "drift"]
Scores = dict[str, dict[int, float]]  # by leg, such as `probes/dense`, and then by question
KEPT_FOR = timedelta(days=30)  # the caches that a rollback needs are kept this long


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """Mean scores on the same questions, before and after.

    `interval` is the confidence interval of their difference. `gained` and `lost` list question numbers.
    """

    verdict: Literal["better", "worse", "too close to call"]
    before: float
    after: float
    interval: tuple[float, float]
    questions: int
    gained: tuple[int, ...]
    lost: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class ChangeRow:
    id: int
    made_at: datetime
    before: LibrarySettings
    after: LibrarySettings
    is_gated: bool
    is_rollback: bool
    is_undone: bool
    state: State
    ended_at: datetime | None
    baseline: Scores | None
    comparisons: dict[str, Comparison]

    @property
    def keys(self) -> list[str]:
        return [key for key, value in self.after if getattr(self.before, key) != value]

    @property
    def can_be_undone(self) -> bool:
        """Whether a rollback can undo it. A rollback never turns masking off."""
        return not (self.is_rollback or self.is_undone) and bool(set(self.keys) - {"pii_mask"})


@dataclass(frozen=True, slots=True)
class Alarm:
    """An alarm. Its `message` has counts, scores and a remedy, but no text from a document or a question."""

    library: str
    library_id: int
    kind: AlarmKind
    message: str
    comparisons: dict[str, Comparison]
    raised_at: datetime


@dataclass(frozen=True, slots=True)
class LibraryScores:
    """A library's latest scores. The next ones are compared with `reference`. `reported` is from the last report."""

    scored_at: datetime | None = None
    scores: dict[str, float] = field(default_factory=dict)
    reference: Scores = field(default_factory=dict)
    reported_at: datetime | None = None
    reported: dict[str, Any] = field(default_factory=dict)


def add(
    db: Db,
    library_id: int,
    before: LibrarySettings,
    after: LibrarySettings,
    is_gated: bool,
    is_rollback: bool = False,
    baseline: Scores | None = None,
) -> ChangeRow:
    query = """
        INSERT INTO kp.changes (library_id, before, after, is_gated, is_rollback, baseline, state)
        VALUES (%s, %s, %s, %s, %s, %s, %s) RETURNING *
    """
    state = "pending" if is_gated else "live"
    values = [library_id, jsonb(before), jsonb(after), is_gated, is_rollback, jsonb(baseline), state]
    return all_of(ChangeRow, db.execute(query, values))[0]


def history(db: Db, library_id: int) -> list[ChangeRow]:
    """Return the changes, newest first."""
    return all_of(
        ChangeRow, db.execute("SELECT * FROM kp.changes WHERE library_id = %s ORDER BY id DESC", [library_id])
    )


def last_gated(db: Db, library_id: int) -> ChangeRow | None:
    query = "SELECT * FROM kp.changes WHERE library_id = %s AND is_gated ORDER BY id DESC LIMIT 1"
    return first_of(ChangeRow, db.execute(query, [library_id]))


def set_state(db: Db, change: ChangeRow, state: State, comparisons: Mapping[str, Comparison] | None = None) -> None:
    query = "UPDATE kp.changes SET state = %s, comparisons = coalesce(%s, comparisons), ended_at = now() WHERE id = %s"
    db.execute(query, [state, jsonb(comparisons), change.id])


def save_baseline(db: Db, change: ChangeRow, baseline: Scores) -> None:
    db.execute("UPDATE kp.changes SET baseline = %s WHERE id = %s", [jsonb(baseline), change.id])


def mark_undone(db: Db, change: ChangeRow) -> None:
    db.execute("UPDATE kp.changes SET is_undone = true WHERE id = %s", [change.id])


def raise_alarm(
    db: Db, library_id: int, kind: AlarmKind, message: str, comparisons: Mapping[str, Comparison] | None = None
) -> None:
    """Raise an alarm. If it is already raised, update its message without calling the webhook again."""
    query = """
        INSERT INTO kp.alarms VALUES (%s, %s, %s, %s)
        ON CONFLICT (library_id, kind) DO UPDATE SET message = excluded.message, comparisons = excluded.comparisons
    """
    db.execute(query, [library_id, kind, message, jsonb(comparisons or {})])


def end_alarms(db: Db, library_id: int, *kinds: AlarmKind) -> None:
    db.execute("DELETE FROM kp.alarms WHERE library_id = %s AND kind = ANY(%s)", [library_id, list(kinds)])


def alarms(db: Db, library_id: int | None = None) -> list[Alarm]:
    """Return the alarms of one library, or of all."""
    return _select_alarms(db, "WHERE library_id = coalesce(%s, library_id) ORDER BY library, kind", [library_id])


def lock_undelivered(db: Db) -> Alarm | None:
    """Lock and return an alarm that is due to be sent to the webhook."""
    return next(iter(_select_alarms(db, "WHERE tell_at <= now() LIMIT 1 FOR UPDATE OF a SKIP LOCKED", [])), None)


def schedule_delivery(db: Db, alarm: Alarm, delay: timedelta | None) -> None:
    """Set when an alarm is next sent to the webhook. A `delay` of None means never."""
    query = "UPDATE kp.alarms SET tell_at = clock_timestamp() + %s::interval WHERE library_id = %s AND kind = %s"
    db.execute(query, [delay, alarm.library_id, alarm.kind])


def _select_alarms(db: Db, clauses: LiteralString, parameters: Sequence[object]) -> list[Alarm]:
    query = "SELECT a.*, l.name AS library FROM kp.alarms a JOIN kp.libraries l ON l.id = library_id "
    return all_of(Alarm, db.execute(query + clauses, parameters))


def scores_of(db: Db, library_id: int) -> LibraryScores:
    found = first_of(LibraryScores, db.execute("SELECT * FROM kp.library_scores WHERE library_id = %s", [library_id]))
    return found or LibraryScores()


def save_scores(db: Db, library_id: int, scores: Mapping[str, float], reference: Scores) -> None:
    query = """
        INSERT INTO kp.library_scores VALUES (%s, now(), %s, %s) ON CONFLICT (library_id)
        DO UPDATE SET scored_at = now(), scores = excluded.scores, reference = excluded.reference
    """
    db.execute(query, [library_id, jsonb(scores), jsonb(reference)])


def save_reported(db: Db, library_id: int, made_at: datetime, figures: Mapping[str, Any]) -> None:
    query = """
        INSERT INTO kp.library_scores (library_id, reported_at, reported) VALUES (%s, %s, %s)
        ON CONFLICT (library_id) DO UPDATE SET reported_at = excluded.reported_at, reported = excluded.reported
    """
    db.execute(query, [library_id, made_at, jsonb(figures)])
