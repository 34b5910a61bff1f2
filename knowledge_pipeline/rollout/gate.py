"""Scores a change when its backfill ends, and lets it go live unless its score has clearly fallen.

A new generation or query prompt can be held back. A change within a generation is already live, so it can only raise an
alarm.
"""

import shlex
from dataclasses import dataclass, replace

from knowledge_pipeline.ingest.stages.inputs import FELL_BACK
from knowledge_pipeline.ingest.versions.generations import (
    has_all_documents,
    is_wanted,
    settings_of,
    switch,
    wanted_generation_id,
)
from knowledge_pipeline.ingest.versions.staleness import wanted_recipe
from knowledge_pipeline.rollout.alarms import post_alarms
from knowledge_pipeline.rollout.legs import (
    STOOD_IN,
    Scored,
    compare_legs,
    describe_falls,
    largest_difference,
    questions_to_ask,
    score_stored,
    with_stand_in,
)
from knowledge_pipeline.rollout.watch import record_scores
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.catalog import libraries, recipes
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.queue import paces
from knowledge_pipeline.store.queue.leases import advisory_lock
from knowledge_pipeline.store.upkeep import changes
from knowledge_pipeline.store.upkeep.changes import ChangeRow, Scores


@dataclass(frozen=True, slots=True)
class _Review:
    """A change that is ready to be judged. `change` is None if an upgrade, and no setting, opened the generation."""

    library: LibraryRow
    change: ChangeRow | None
    active: Generation | None
    wanted: Generation | None
    is_trusted: bool

    @property
    def can_hold(self) -> bool:
        return bool(self.active and self.wanted and not is_wanted(self.active, self.library.settings))


def take_baseline(store: Store, name: str) -> None:
    """Score the index before a change starts to overwrite it, document by document."""
    with store.transaction() as db:
        advisory_lock(db, f"gate.{name}")  # other workers wait here, and publish nothing meanwhile
        library = libraries.get(db, name)
        change = changes.last_gated(db, library.id)
        if change and change.baseline is None:
            scores = {} if _is_trusted(db, library, change) else _live_scores(store, library)
            changes.save_baseline(db, change, scores)


def review(store: Store, name: str, again: bool = False) -> None:
    """Judge the library's pending change if its backfill has ended.

    With `again`, also judge one that failed the gate.
    """
    with store.transaction() as db:
        advisory_lock(db, f"gate.{name}")
        if due := _due_review(db, libraries.find(db, name), store.settings, again):
            _decide(store, due, again)
    if due:
        post_alarms(store)


def remedy(library: str) -> str:
    name = shlex.quote(library)
    return f"`kp backfill -l {name} --accept` accepts the change, and `kp rollback -l {name}` drops it."


def _due_review(db: Db, library: LibraryRow | None, settings: Settings, again: bool) -> _Review | None:
    if library is None:
        return None
    change = changes.last_gated(db, library.id)
    active, wanted = (
        generations.get(db, each) for each in (library.active_generation_id, wanted_generation_id(db, library))
    )
    is_move = active is not None and (wanted is None or wanted.id != active.id)
    if change and change.state == "held" and not again:
        return None
    if not (change and change.state in (("pending", "held", "worse") if again else ("pending",))):
        change = None
    has_ended = has_all_documents(db, library) if is_move else change and _is_refreshed(db, library, settings)
    return _Review(library, change, active, wanted, _is_trusted(db, library, change)) if has_ended else None


def _is_refreshed(db: Db, library: LibraryRow, settings: Settings) -> bool:
    """Tell whether the backfill has ended.

    Some documents may stay stale after a failure or a fallback, but not most.
    """
    wanted, uses = wanted_recipe(db, library, settings), recipes.in_use(db, library.id)
    stale = sum(
        use.documents
        for use in uses
        if any(value not in (wanted.get(name), FELL_BACK) for name, value in use.recipe.items())
    )
    is_few = 2 * stale <= sum(use.documents for use in uses)
    return not stale or (is_few and stale <= len(recipes.failed_refreshes(db, library.id, None, stale)))


def _is_trusted(db: Db, library: LibraryRow, change: ChangeRow | None) -> bool:
    """Tell whether a change needs no score.

    A rollback needs none, unless it returns to settings that were never live.
    """
    if not (change and change.is_rollback):
        return False
    undoable = (each for each in changes.history(db, library.id) if each.is_gated and each.can_be_undone)
    return next((each.state not in ("held", "replaced") for each in undoable), True)


def _live_scores(store: Store, library: LibraryRow) -> Scores:
    return score_stored(store, library, questions_to_ask(store, library)).scores


def _scores(store: Store, due: _Review) -> tuple[Scores, Scored, str]:
    """Return the scores before the change, those after it, and a note if keyword search stood in for the old model."""
    library, before = due.library, (due.change and due.change.baseline) or {}
    if not due.wanted or due.is_trusted or not (due.can_hold or before):
        return before, Scored({}), ""
    asked = questions_to_ask(store, library)
    after = score_stored(store, library, asked, replace(due.wanted, profile=library.settings.embedding_profile))
    if after.scores and not after.error:
        with store.transaction() as db:
            paces.save(db, "search", after.seconds_per_search)
    if after.error or not (due.can_hold and due.active):
        return before, after, ""
    with store.transaction() as db:
        reference = changes.scores_of(db, library.id).reference  # this stands in if the old model is gone
    live = score_stored(store, library, asked)
    was_overwritten = due.active.id == due.wanted.id
    before = reference | (live.scores | before if was_overwritten else before | live.scores)
    if live.error and after.scores.get("probes/dense", {}).keys() - before.get("probes/dense", {}).keys():
        return with_stand_in(before, after.scores), after, f" {STOOD_IN}"
    return before, after, ""


def _decide(store: Store, due: _Review, again: bool) -> None:
    before, scored, stood_in = _scores(store, due)
    library, after, error = due.library, scored.scores, scored.error
    comparisons = compare_legs(before, after)
    with store.transaction() as db:
        now = _due_review(db, libraries.find(db, library.name, lock="exclusive"), store.settings, again)
        if now is None or (now.library, now.change) != (library, due.change):
            return
        change = due.change or _record_upgrade(db, due)
        outcome = "is held, and the old index answers" if due.can_hold else "is live"
        subject = f"The change to {library.name} {outcome}"
        if error and due.can_hold:  # it stays pending, so it is scored again after the next publication
            retry = f"`kp backfill -l {shlex.quote(library.name)}` tries again"
            changes.raise_alarm(
                db, library.id, "change", f"{subject}: it could not be scored, because {error}. {retry}."
            )
        elif error and change.state == "worse":  # its alarm stands until it can be scored
            return
        elif fallen := describe_falls(
            comparisons, largest_difference(due.active, library.settings) if due.can_hold else "chunks"
        ):
            changes.save_baseline(db, change, before)
            changes.set_state(db, change, "held" if due.can_hold else "worse", comparisons)
            message = f"{subject}: {fallen}.{stood_in} {remedy(library.name)}"
            changes.raise_alarm(db, library.id, "change", message, comparisons)
        else:
            changes.save_baseline(db, change, before)
            changes.set_state(db, change, "live", comparisons)
            switch(db, library)
            changes.end_alarms(db, library.id, "change")
            if due.active and due.wanted and due.active.id != due.wanted.id:  # these were about the old index
                changes.end_alarms(db, library.id, "fall", "drift")
            if after or due.is_trusted:
                record_scores(db, library.id, after or before, after or before)


def _record_upgrade(db: Db, due: _Review) -> ChangeRow:
    settings = due.library.settings
    return changes.add(
        db, due.library.id, settings_of(due.active, settings) if due.active else settings, settings, True
    )
