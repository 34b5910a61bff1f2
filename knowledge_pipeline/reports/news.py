"""Writes the opening of a report: what changed since the last one, and what needs attention. It quotes no text."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from knowledge_pipeline.ingest.libraries import shown_changes
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.intake import sources
from knowledge_pipeline.store.upkeep import changes, questions
from knowledge_pipeline.store.upkeep.changes import Alarm, ChangeRow, LibraryScores

STATES = {
    "pending": "awaits its backfill",
    "live": "is live",
    "held": "was held",
    "worse": "is live, and scored worse",
    "accepted": "was accepted in spite of its score",
    "replaced": "was replaced before it went live",
}
# The totals that a person must act on, each with what it counts and the remedy.
REMEDIES = {
    "failed": "Failed documents: {count}. Mend the causes below, and run `kp retry -l {library}`.",
    "rejected": "Refused files: {count}. Replace or remove each where it came from; the causes are below.",
    "stale": "Stale documents: {count}. `kp backfill -l {library}` brings them up to date.",
    "flagged": "Questions whose documents changed or left: {count}. `kp questions list -l {library}` shows them; "
    "add each again, or remove it.",
}


@dataclass(frozen=True, slots=True)
class LibraryState:
    """The state of a library. `changes` are those since the last report, and `flagged` counts questions."""

    library_id: int
    alarms: Sequence[Alarm]
    changes: Sequence[ChangeRow]
    scores: LibraryScores
    flagged: int
    stopped_sources: int


def state_of(db: Db, library: LibraryRow) -> LibraryState:
    scores, history = changes.scores_of(db, library.id), reversed(changes.history(db, library.id))
    since = scores.reported_at
    return LibraryState(
        library.id,
        changes.alarms(db, library.id),
        [each for each in history if since and (each.ended_at or each.made_at) > since],
        scores,
        sum(bool(each.flag) for each in questions.listed(db, library.id)),
        sum(bool(each.error) for each in sources.of_library(db, library.id)),
    )


def what_changed(state: LibraryState, totals: Mapping[str, int]) -> list[str]:
    lines, before = list(map(_describe_change, state.changes)), state.scores.reported
    for leg, score in state.scores.scores.items():
        if leg in before and round(before[leg], 3) != round(score, 3):
            lines.append(f"Score on {leg}: {before[leg]:.3f} → {score:.3f}")
    counts = ((name.replace("_", " "), before.get(name, now), now) for name, now in totals.items())
    return lines + [f"{name.capitalize()}: {then:,} → {now:,}" for name, then, now in counts if then != now]


def what_needs_attention(
    library: str, state: LibraryState, totals: Mapping[str, int], gaps: Sequence[str]
) -> list[str]:
    counts, quoted = {**totals, "flagged": state.flagged}, shlex.quote(library)
    needs = [alarm.message for alarm in state.alarms]
    needs += [text.format(count=f"{counts[key]:,}", library=quoted) for key, text in REMEDIES.items() if counts[key]]
    if state.stopped_sources:
        needs.append(f"Stopped sources: {state.stopped_sources}. `kp source list -l {quoted}` gives the remedy.")
    return needs + [f"{gap}." for gap in gaps]


def _describe_change(change: ChangeRow) -> str:
    """Describe a change in a line. A profile is shown only by its model, since its URL is for the operator alone."""
    parts = []
    for key, ends in shown_changes(change.before, change.after).items():
        old, new = (value["model"] if key == "embedding_profile" else value for value in ends.values())
        parts.append(f"{key} {old} → {new}" if old != new else key)
    kind = "The rollback" if change.is_rollback else "The change"
    return f"{kind} of {', '.join(parts) or 'the code'} {STATES[change.state]}" + ", and was undone" * change.is_undone
