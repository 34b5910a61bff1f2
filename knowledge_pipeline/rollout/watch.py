"""Scores a library as it is, and raises an alarm if it has clearly got worse or its model's output has changed."""

import shlex
from statistics import fmean

import numpy as np

from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding.dense import passage_key
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.stages.encoding import encoder_of
from knowledge_pipeline.retrieval.candidates import index_of
from knowledge_pipeline.rollout.alarms import post_alarms
from knowledge_pipeline.rollout.legs import compare_legs, describe_falls, questions_to_ask, score_stored
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations, stored_chunks
from knowledge_pipeline.store.search.filters import Filter
from knowledge_pipeline.store.upkeep import changes
from knowledge_pipeline.store.upkeep.changes import Scores

DRIFT_SAMPLE = 8  # this many chunks are encoded again to detect a changed model
# One text's two vectors must have at least this cosine. A local model varies more, with the machine's precision.
MIN_COSINE_AT_ENDPOINT, MIN_COSINE_LOCALLY = 0.99, 0.9


def watch(store: Store, name: str) -> dict[str, float]:
    """Raise or end the library's alarms, and return its mean score in each leg."""
    with store.transaction() as db:
        library = libraries.get(db, name)
    drift, scored = _drift_message(store, library), score_stored(store, library, questions_to_ask(store, library))
    with store.transaction() as db:
        if libraries.find(db, name, lock="share") != library:  # the library changed while it was scored
            return _means(scored.scores)
        reference = changes.scores_of(db, library.id).reference
        comparisons, quoted = compare_legs(reference, scored.scores), shlex.quote(name)
        fall = ""
        if scored.error:
            fall = f"{name} could not be scored, and its searches go by words alone, because {scored.error}."
        elif fallen := describe_falls(comparisons):
            remedy = (
                f"`kp eval -l {quoted}` lists the misses, and `kp backfill -l {quoted} --accept` accepts the scores"
            )
            fall = f"Search in {name} has got worse: {fallen}. {remedy}."
        if fall:
            changes.raise_alarm(db, library.id, "fall", fall, comparisons)
        else:
            changes.end_alarms(db, library.id, "fall")
        if drift:
            changes.raise_alarm(db, library.id, "drift", drift)
        elif not scored.error:
            changes.end_alarms(db, library.id, "drift")
        record_scores(
            db, library.id, scored.scores, reference if fall else _updated_reference(reference, scored.scores)
        )
    post_alarms(store)
    return _means(scored.scores)


def record_scores(db: Db, library_id: int, scores: Scores, reference: Scores) -> None:
    changes.save_scores(db, library_id, _means(scores), reference)


def _updated_reference(reference: Scores, scores: Scores) -> Scores:
    """Add the scores of new questions only.

    Others keep theirs until a change goes live, so small daily falls add up.
    """
    return {leg: {n: reference.get(leg, {}).get(n, new) for n, new in each.items()} for leg, each in scores.items()}


def _means(scores: Scores) -> dict[str, float]:
    return {leg: fmean(each.values()) for leg, each in scores.items()}


def _drift_message(store: Store, library: LibraryRow) -> str:
    """Encode a few stored chunks again. Return an alarm's message if their vectors have changed, and else ""."""
    with store.snapshot() as db:
        index = index_of(db, library.name, Filter())
        if not (index.generation and generations.hold(db, index.generation)):
            return ""
        sample = stored_chunks.sample(db, index.generation, 4 * DRIFT_SAMPLE)
    # A chunk that was pooled in a window, or that keeps the vector of another text, cannot be encoded again by itself.
    sample = [each for each in sample if passage_key(Passage(each[0])) == each[1]][:DRIFT_SAMPLE]
    profile, _ = index.space(index.generation)
    if not sample:
        return ""
    try:
        vectors = encoder_of(store, profile).encode([Passage(text) for text, _, _ in sample])
    except IngestError as error:
        if error.code is ErrorCode.STORAGE_UNAVAILABLE:
            raise
        return ""  # scoring meets the same fault, and reports it
    stored = np.array([vector for _, _, vector in sample])
    cosine = float((vectors * stored).sum(axis=1).min()) if vectors.shape == stored.shape else 0.0
    if cosine >= (MIN_COSINE_AT_ENDPOINT if profile.base_url else MIN_COSINE_LOCALLY):
        return ""
    again = f"`kp backfill -l {shlex.quote(library.name)} --force dense_embeddings` encodes the library again"
    remedy = again if vectors.shape == stored.shape else "set a new `embedding_profile` and backfill"
    return (
        f"The model {profile.model} of {library.name} has changed under its name: a stored chunk's vector and its new "
        f"one have a cosine of {cosine:.2f}. Bring the earlier model back. If the new one is meant, {remedy}."
    )
