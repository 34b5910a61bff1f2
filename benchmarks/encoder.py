"""The dense encoder against sentence-transformers, its other back ends, and the processor's matrix-multiply rate.

All are timed on one thread: threads that wait for each other burn CPU time, the more so on a busy machine.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.chunks import excerpts, sample_chunks
from benchmarks.harness import HERE, Result, timed
from benchmarks.peers import install, python_of
from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding.dense import DenseEncoder, dense_encoder
from knowledge_pipeline.embedding.hardware import Hardware
from knowledge_pipeline.embedding.models import model_folder, silence_transformers
from knowledge_pipeline.settings import DEFAULT_MODEL, EmbeddingProfile, Precision, Settings

MULTIPLY_SIZES = (512, 1_024, 2_048)
MULTIPLY_SECONDS = 0.5
BACK_ENDS = {"onnx": "ONNX Runtime", "openvino": "OpenVINO"}
BATCH_SIZES = (32, 2)  # the default, and one that leaves next to no padding


def speed(corpus: Path, chunks: int = 320) -> Iterator[Result]:
    import torch

    texts, ours, theirs = sample_chunks(corpus, chunks), _ours(), _theirs()
    before = ours.tokens_encoded
    with _one_thread():
        our_vectors, our_seconds = _timed(partial(ours.encode, [*map(Passage, texts)]))
        their_vectors, their_seconds = _timed(partial(theirs.encode, texts, normalize_embeddings=True))
        operations = max(_multiply_rate(torch.randn(size, size).to(theirs.dtype)) for size in MULTIPLY_SIZES)
    tokens = ours.tokens_encoded - before
    weights = sum(layer.weight.numel() for layer in theirs.modules() if isinstance(layer, torch.nn.Linear))
    share = tokens / our_seconds / (operations / (2 * weights))
    cosine = _least_cosine(our_vectors, their_vectors)
    figures = (
        f"{_rates(tokens, our_seconds, their_seconds)}; "
        f"{share:.0%} of the matrix-multiply limit; least cosine {cosine:.7f}"
    )
    met = their_seconds >= 1.4 * our_seconds and share >= 0.7 and cosine >= 0.99
    yield Result(f"Encoder, {len(texts)} chunks of {tokens:,} tokens", figures, "1.4×, 70%, 0.99", met)


def quality(corpus: Path, chunks: int = 1_500) -> Iterator[Result]:
    ours, theirs = _ours(), _theirs(precision="float32")
    for excerpt in excerpts(corpus, chunks):
        queries = [query.query for query in excerpt.queries]
        our_score = excerpt.ndcg(ours.encode([*map(Passage, excerpt.texts)]), ours.encode_queries(queries))
        their_score = excerpt.ndcg(
            theirs.encode_document(excerpt.texts, normalize_embeddings=True),
            theirs.encode_query(queries, normalize_embeddings=True),
        )
        work = f"nDCG@10 on {excerpt.name}, {len(set(excerpt.owners))} documents, {len(queries)} queries"
        met = abs(our_score - their_score) <= 0.003
        yield Result(work, f"{our_score:.5f} against {their_score:.5f}", "Within 0.003", met)


def back_ends(corpus: Path, chunks: int = 320) -> Iterator[Result]:
    install("back-ends", "--no-deps", "--requirements", HERE / "back-end-requirements.txt")
    install("back-ends", f"torch=={version('torch')}")
    texts, ours = sample_chunks(corpus, chunks), _ours()
    for back_end, name in BACK_ENDS.items():
        before = ours.tokens_encoded
        with _one_thread():
            our_vectors, our_seconds = _timed(partial(ours.encode, [*map(Passage, texts)]))
        asked = {"model": str(model_folder(DEFAULT_MODEL)), "back_end": back_end, "texts": texts, "sizes": BATCH_SIZES}
        with tempfile.TemporaryDirectory() as folder:
            theirs = timed([python_of("back-ends"), "-P", HERE / "back_end.py"], os.environ, Path(folder), asked).said
        cosine = _least_cosine(our_vectors, np.array(theirs["vectors"]))
        for size, seconds in zip(BATCH_SIZES, theirs["seconds"], strict=True):
            rates = _rates(ours.tokens_encoded - before, our_seconds, seconds)
            yield Result(f"Against {name}, in batches of {size}", f"{rates}; least cosine {cosine:.7f}")


def _ours() -> DenseEncoder:
    encoder = dense_encoder(EmbeddingProfile(), Settings(device="cpu"))
    encoder.encode_queries(["warm up"])
    return encoder


def _theirs(precision: Precision | None = None):
    from sentence_transformers import SentenceTransformer

    silence_transformers()
    options = {"dtype": Hardware("cpu", precision).place().dtype}
    model = SentenceTransformer(str(model_folder(DEFAULT_MODEL)), device="cpu", model_kwargs=options)
    model.encode(["warm up"])
    return model


@contextmanager
def _one_thread() -> Iterator[None]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _timed(encode: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    start = time.process_time()
    return encode(), time.process_time() - start


def _rates(tokens: int, ours: float, theirs: float) -> str:
    return f"{theirs / ours:.2f}× as fast ({tokens / ours:,.0f} tokens a CPU-second against {tokens / theirs:,.0f})"


def _least_cosine(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float((ours * theirs).sum(axis=1).min())


def _multiply_rate(matrix) -> float:
    """Floating-point operations per CPU-second."""
    product, products, start = matrix @ matrix, 0, time.process_time()
    while (seconds := time.process_time() - start) < MULTIPLY_SECONDS:
        product.addmm_(matrix, matrix, beta=0)
        products += 1
    return products * 2 * len(matrix) ** 3 / seconds
