"""Estimates how long a backfill takes, from the pace of this installation's recent runs."""

from typing import NamedTuple

from knowledge_pipeline.evaluation.probes import PROBES
from knowledge_pipeline.rollout.legs import MOST_QUESTIONS
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queue import paces
from knowledge_pipeline.store.upkeep import questions

# No stage's report covers these, so they were measured once, on two cores.
START_SECONDS = 4.0  # of a process, and of its Dagster run
EVENT_SECONDS = 0.15  # in which a document is claimed and reported to Dagster
SEARCH_SECONDS = 0.03  # until the gate has timed its own
SEARCHES = 4  # of each question and probe by the gate: in two modes, before and after


class WorkUnits(NamedTuple):
    """`encoded` is the text to encode, counted in chunks of today's length."""

    documents: int
    chunks: float
    pages: int
    encoded: float
    llm_calls: int


def seconds_of(store: Store, library: LibraryRow, work: WorkUnits, notes: set[str]) -> float | None:
    """Return None if no document was indexed here. Other work that has no pace is left out, with a note."""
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
    for deed in (deed for deed, (count, each) in parts.items() if count and each is None):
        notes.add(f"No recent run has {deed}, so the time leaves that out.")
    if "indexed chunk" not in pace:
        return None
    asked = min(kept, MOST_QUESTIONS) + min(work.chunks, PROBES)
    gate = SEARCHES * asked * pace.get("search", SEARCH_SECONDS)
    stages = sum(count * (each or 0) for count, each in parts.values())
    return round(START_SECONDS + EVENT_SECONDS * work.documents + stages + gate, 1)
