"""Estimates how long a backfill takes, from the pace of this installation's recent runs."""

from typing import NamedTuple

from knowledge_pipeline.evaluation.probes import PROBES
from knowledge_pipeline.rollout.legs import MAX_QUESTIONS
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue import paces
from knowledge_pipeline.store.upkeep import questions

# No stage's report covers these, so they were measured once, on two cores.
START_SECONDS = 4.0  # starting a process and its Dagster run takes this long
EVENT_SECONDS = 0.15  # claiming a document and reporting it to Dagster takes this long
SEARCH_SECONDS = 0.03  # this is assumed until the gate has timed its own searches
SEARCHES = 4  # the gate asks each question and probe in two modes, before and after


class WorkUnits(NamedTuple):
    """`encoded` is the text to encode, counted in chunks of today's length."""

    documents: int
    chunks: float
    pages: int
    encoded: float
    llm_calls: int


def seconds_of(store: Store, library: LibraryRow, work: WorkUnits, notes: set[str]) -> float | None:
    """Estimate a backfill's seconds, or return None if nothing was ever indexed. Note the work of unknown pace."""
    model = library.settings.embedding_profile.model
    with store.transaction() as db:
        pace = paces.known(db)
        kept = sum(not each.flag for each in questions.listed(db, library.id))
    parts = {
        "indexed a document": (work.chunks + paces.DOCUMENT_CHUNKS * work.documents, pace.get("indexed chunk")),
        "parsed a page": (work.pages, pace.get("page")),
        f"encoded with {model}": (work.encoded, pace.get(f"chunk of {model}")),
        "asked the LLM": (work.llm_calls, pace.get("llm_call")),
    }
    for activity in (activity for activity, (count, each) in parts.items() if count and each is None):
        notes.add(f"No recent run has {activity}, so the time leaves that out.")
    if "indexed chunk" not in pace:
        return None
    asked = min(kept, MAX_QUESTIONS) + min(work.chunks, PROBES)
    gate = SEARCHES * asked * pace.get("search", SEARCH_SECONDS)
    stages = sum(count * (each or 0) for count, each in parts.values())
    return round(START_SECONDS + EVENT_SECONDS * work.documents + stages + gate, 1)
