"""The encoders and the reranker against sentence-transformers, on real chunks.

Both sides run on one core and take turns, so that a drift in the machine's speed hits both.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.chunks import excerpts, sample_chunks
from benchmarks.harness import Result, one_core
from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding.hardware import Hardware
from knowledge_pipeline.embedding.local import LocalEncoder
from knowledge_pipeline.embedding.models import model_folder, silence_transformers
from knowledge_pipeline.embedding.rerank import rerank
from knowledge_pipeline.inference import fastest_float
from knowledge_pipeline.settings import DEFAULT_MODEL, EmbeddingProfile, Settings

MODELS = (DEFAULT_MODEL, "sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2")
TURN_CHUNKS = 160  # five of sentence-transformers' batches, so that its sorting by length saves padding
RERANKED, RERANKINGS = 30, 4
SPEED_GOAL, COSINE_GOAL = 2, 0.995

Side = Callable[[Sequence[str]], np.ndarray]


def speed(corpus: Path, chunks: int = 320) -> Iterator[Result]:
    texts = sample_chunks(corpus, chunks)
    turns = [texts[start : start + TURN_CHUNKS] for start in range(0, len(texts), TURN_CHUNKS)]
    for model in MODELS:
        yield _encoding(model, turns)


def _encoding(model: str, turns: Sequence[Sequence[str]]) -> Result:
    """Sentence-transformers keeps the precision of the stored weights, unless the processor lacks bfloat16."""
    texts = [text for turn in turns for text in turn]
    dtype = "auto" if fastest_float() == "bfloat16" else "float32"
    with one_core():
        ours, theirs = LocalEncoder(EmbeddingProfile(model=model), Hardware("cpu")), _theirs(model, dtype=dtype)
        vectors, our_seconds, their_seconds = _in_turns(
            lambda turn: ours.encode([*map(Passage, turn)]), theirs.encode, turns
        )
    tokens = sum(min(count, ours.max_tokens) + 2 for count in ours.count_tokens(texts))
    exact = _theirs(model, dtype="float32").encode(texts, batch_size=4, normalize_embeddings=True)
    gain, cosine = their_seconds / our_seconds, (vectors * exact).sum(axis=1).min()
    rates = f"{tokens / our_seconds:,.0f} tokens a CPU-second against {tokens / their_seconds:,.0f} in {theirs.dtype}"
    figures, is_met = f"{gain:.2f}× as fast ({rates}); least cosine {cosine:.4f}", gain >= SPEED_GOAL
    return Result(f"`{model}`", figures, f"{SPEED_GOAL}×, {COSINE_GOAL}", is_met and cosine >= COSINE_GOAL)


def reranker(corpus: Path) -> Iterator[Result]:
    from sentence_transformers import CrossEncoder

    silence_transformers()
    texts, settings = sample_chunks(corpus, RERANKED * RERANKINGS), Settings(device="cpu")
    turns = [texts[turn::RERANKINGS] for turn in range(RERANKINGS)]
    with one_core():
        theirs = CrossEncoder(str(model_folder(settings.rerank_model)), device="cpu")
        _, our_seconds, their_seconds = _in_turns(
            lambda turn: np.array(rerank(turn[0][:60], turn, settings)),
            lambda turn: theirs.predict([(turn[0][:60], text) for text in turn]),
            turns,
        )
    gain = their_seconds / our_seconds
    figures = f"{gain:.2f}× as fast ({our_seconds / RERANKINGS:.2f} CPU-s against {their_seconds / RERANKINGS:.2f})"
    yield Result(f"Reranking {RERANKED} passages", figures, f"{SPEED_GOAL}×", gain >= SPEED_GOAL)


def quality(corpus: Path, chunks: int = 1_500) -> Iterator[Result]:
    ours, theirs = LocalEncoder(EmbeddingProfile(), Hardware("cpu")), _theirs(DEFAULT_MODEL, dtype="float32")
    for excerpt in excerpts(corpus, chunks):
        queries = [query.query for query in excerpt.queries]
        our_score = excerpt.ndcg(ours.encode([*map(Passage, excerpt.texts)]), ours.encode_queries(queries))
        their_score = excerpt.ndcg(
            theirs.encode_document(excerpt.texts, normalize_embeddings=True),
            theirs.encode_query(queries, normalize_embeddings=True),
        )
        work = f"nDCG@10 on {excerpt.name}, {len(set(excerpt.owners))} documents, {len(queries)} queries"
        yield Result(
            work, f"{our_score:.5f} against {their_score:.5f}", "At most 0.005 lower", our_score >= their_score - 0.005
        )


def _theirs(model: str, **options: str):
    from sentence_transformers import SentenceTransformer

    silence_transformers()
    return SentenceTransformer(str(model_folder(model)), device="cpu", model_kwargs=options)


def _in_turns(ours: Side, theirs: Side, turns: Sequence[Sequence[str]]) -> tuple[np.ndarray, float, float]:
    """Return our results, and the CPU-seconds of each side. Loading is not counted."""
    results, seconds = [], {ours: 0.0, theirs: 0.0}
    for side in seconds:
        side(turns[0][:2])
    for turn in turns:
        for side in seconds:
            started = time.process_time()
            found = side(turn)
            seconds[side] += time.process_time() - started
            if side is ours:
                results.append(found)
    return np.concatenate(results), seconds[ours], seconds[theirs]
