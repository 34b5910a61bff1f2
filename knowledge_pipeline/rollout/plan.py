"""Says what a change of settings would cost and, if asked, what it would do to the library's scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from knowledge_pipeline.chunking.strategies import check_strategy
from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError
from knowledge_pipeline.evaluation.aside import library_aside
from knowledge_pipeline.evaluation.probes import PROBES_CAVEAT
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.ingest.libraries import shown_changes
from knowledge_pipeline.ingest.queue.progress import OnProgress, ignore_progress
from knowledge_pipeline.rollout.costs import Costs, costs_of
from knowledge_pipeline.rollout.legs import (
    compare_legs,
    describe_falls,
    largest_difference,
    questions_to_ask,
    score,
    score_stored,
    with_stand_in,
)
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.catalog.readers import Groups
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.upkeep.changes import Comparison


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan(Costs):
    """A change's costs and scores.

    `passes_gate` is None unless it was scored. `changed` has the questions that moved.
    """

    library: str
    changes: dict[str, dict[str, Any]]
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    changed: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    passes_gate: bool | None = None


def plan_of(
    store: Store,
    name: str,
    changes: Mapping[str, object],
    groups: Groups = None,
    is_scored: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Plan:
    """Plan a change. Scoring builds a whole trial index, whose cached work the backfill then no longer has to do."""
    check_strategy(changes)
    with store.transaction() as db:
        library = libraries.get(db, name)
    settings = library.settings.changed(changes)
    proposed = replace(library, settings=settings)
    if is_scored and settings.pii_mask != library.settings.pii_mask:
        raise UsageError("a change of pii_mask cannot be scored aside; plan it without a score")
    costs = costs_of(store, proposed, groups)
    counts = {each.name: getattr(costs, each.name) for each in fields(costs)}
    plan = Plan(library=library.name, changes=shown_changes(library.settings, settings), **counts)
    if not is_scored or not (costs.documents or settings.embedding_profile != library.settings.embedding_profile):
        return plan
    asked = questions_to_ask(store, library)
    if not any(asked.values()):
        return replace(plan, notes=(*plan.notes, "There is no question to score, and no sentence to make a probe of."))
    with store.transaction() as db:
        live = generations.get(db, library.active_generation_id)
    before = score_stored(store, library, asked)
    with library_aside(store, proposed, True, Reporter(library.name, on_progress)) as target:
        after = score(target, asked)
    if after.error:
        raise IngestError(ErrorCode.EMBEDDING_FAILED, f"the change could not be scored, because {after.error}")
    comparisons = compare_legs(
        with_stand_in(before.scores, after.scores) if before.error else before.scores, after.scores
    )
    texts = {each.id: each.query for each in asked["questions"]}
    changed = {
        leg: [
            {"number": n, "query": texts[n], "before": before.scores[leg][n], "after": after.scores[leg][n]}
            for n in (*each.lost, *each.gained)
        ]
        for leg, each in comparisons.items()
        if leg.startswith("questions")
    }
    passes = not describe_falls(comparisons, largest_difference(live, settings))
    notes = [*plan.notes, "The parsing, encoding and LLM calls are now done and cached, until `kp gc`."]
    if before.error:
        notes.append(f"Today's model could not be asked, because {before.error}. The search by words stands in.")
    if not asked["questions"]:
        notes.append(f"The library has no stored questions, and {PROBES_CAVEAT}.")
    return replace(plan, comparisons=comparisons, changed=changed, passes_gate=passes, notes=tuple(notes))
