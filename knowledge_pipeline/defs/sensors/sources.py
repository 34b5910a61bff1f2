"""The sensors that admit files: those that are dropped into the inbox, and those of the sources."""

from collections import Counter
from collections.abc import Iterable

import dagster as dg

from knowledge_pipeline.defs.checks import MISPLACED
from knowledge_pipeline.defs.host import Outcome
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.sensors import define
from knowledge_pipeline.errors import Fault
from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.intake.sources.changes import FileChange
from knowledge_pipeline.ingest.intake.sources.inbox import misplaced, sweep_inbox
from knowledge_pipeline.ingest.intake.sources.source import sweep_sources
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue import dagster_state

INTERVAL_SECONDS = 5
TICK_SECONDS = 25  # Dagster gives a tick 60, and a last request to a server may take 20 more
IDLE = "Nothing has changed."
MOST_SHOWN = 10  # `kp documents` lists every refused file


def definitions(names: Names) -> dg.Definitions:
    sensors = (define(each, names, INTERVAL_SECONDS, IDLE) for each in (inbox_sensor, sources_sensor))
    return dg.Definitions.merge(*sensors)


def inbox_sensor(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome:
    """Admit the files that are dropped into `inbox/<library>/`."""
    strays = misplaced(store)
    with store.transaction() as db:
        if strays != (dagster_state.load(db, MISPLACED) or []):
            dagster_state.save(db, MISPLACED, strays)
    return _summary(context, sweep_inbox(store, TICK_SECONDS))


def sources_sensor(context: dg.SensorEvaluationContext, store: Store, names: Names) -> Outcome:
    """Admit the new and changed files of each source, and mirror deletions where a source asks for that."""
    return _summary(context, sweep_sources(store, TICK_SECONDS))


def _summary(context: dg.SensorEvaluationContext, events: Iterable[FileChange | Fault]) -> Outcome:
    counts: Counter[str] = Counter()
    remarks = []
    for event in events:
        if isinstance(event, Fault):
            remarks.append(f"{event.message}.")
        elif isinstance(event.outcome, Fault):
            counts["refused"] += 1
            remarks.append(f"Refused in {event.library}: {event.outcome.message}.")
        elif isinstance(event.outcome, Admission):
            counts["admitted"] += 1
            # A tag's value may be a document's text, so only readers are named.
            told = (note for note in event.outcome.notes if note.startswith("readers_"))
            remarks += [f"{event.library}/{event.name}: {note}." for note in told]
        else:
            counts["deleted" if event.outcome else "left out, as a person had deleted them"] += 1
    for remark in remarks[:MOST_SHOWN]:
        context.log.warning("%s", remark)
    totals = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    summary = " ".join([f"Files: {totals}." if totals else IDLE, *remarks[:MOST_SHOWN]])
    return dg.SkipReason(summary) if totals or remarks else None
