"""The dense encoder against sentence-transformers' defaults, and against the processor's matrix-multiply rate."""

import json
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from benchmarks.harness import Result
from knowledge_pipeline.chunking import chunk_document
from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument, Passage
from knowledge_pipeline.embedding.dense import dense_encoder
from knowledge_pipeline.embedding.models import model_folder, place, silence_transformers
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import ChunkSettings, EmbeddingProfile, Settings

DOCUMENTS_PER_SET = 100
MULTIPLY_SIZES = (512, 1_024, 2_048)
MULTIPLY_SECONDS = 0.5


def results(corpus: Path, chunks: int = 320) -> Iterator[Result]:
    """Encode a seeded sample of the corpus's chunks both ways, on one thread, at this processor's precision."""
    import torch
    from sentence_transformers import SentenceTransformer

    silence_transformers()
    texts = sample_chunks(corpus, chunks)
    profile, dtype, threads = EmbeddingProfile(), place("cpu").dtype, torch.get_num_threads()
    ours = dense_encoder(profile, Settings(device="cpu"))
    theirs = SentenceTransformer(str(model_folder(profile.model)), device="cpu", model_kwargs={"dtype": dtype})
    ours.encode_queries(["warm up"])
    theirs.encode(["warm up"])
    before = ours.tokens_encoded
    torch.set_num_threads(1)  # threads that wait for each other burn CPU time, the more so on a busy machine
    try:
        our_vectors, our_seconds = _timed(partial(ours.encode, [*map(Passage, texts)]))
        their_vectors, their_seconds = _timed(partial(theirs.encode, texts))
        operations = max(_multiply_rate(torch.randn(size, size).to(dtype)) for size in MULTIPLY_SIZES)
    finally:
        torch.set_num_threads(threads)

    tokens = ours.tokens_encoded - before
    weights = sum(layer.weight.numel() for layer in theirs.modules() if isinstance(layer, torch.nn.Linear))
    limit = operations / (2 * weights)
    cosines = (our_vectors * their_vectors).sum(axis=1) / np.linalg.norm(their_vectors, axis=1)
    rate, speedup = tokens / our_seconds, their_seconds / our_seconds
    figures = (
        f"{speedup:.2f}× as fast ({rate:,.0f} tokens a CPU-second against {rate / speedup:,.0f}); "
        f"{rate / limit:.0%} of the matrix-multiply limit; least cosine {cosines.min():.7f}"
    )
    met = speedup >= 1.4 and rate >= 0.7 * limit and cosines.min() >= 0.99
    yield Result(f"Encoder, {len(texts)} chunks of {tokens:,} tokens", figures, "1.4×, 70%, 0.99", bool(met))


def sample_chunks(corpus: Path, count: int) -> list[str]:
    """Chunks drawn from each file in turn, so that no long file decides the mix."""
    shuffler = random.Random(0)
    files = sorted(corpus.rglob("corpus.jsonl")) or sorted(filter(Path.is_file, corpus.rglob("*")))
    by_file = []
    for file in shuffler.sample(files, min(len(files), count)):
        chunkings = (chunk_document(parsed, ChunkSettings()) for parsed in _documents(file))
        texts = [chunk.indexed_text for chunking in chunkings for chunk in chunking.chunks]
        by_file.append(shuffler.sample(texts, len(texts)))
    sample = list(islice(filter(None, chain.from_iterable(zip_longest(*by_file))), count))
    if not sample:
        raise SystemExit(f"{corpus} holds no text to encode")
    return sample


def _documents(file: Path) -> Iterator[ParsedDocument]:
    if file.name != "corpus.jsonl":
        try:
            yield parse_file(file.name, ParseRequest(file))
        except IngestError:
            return  # a corpus may hold files that are meant to fail
        return
    with file.open(encoding="utf-8") as lines:
        for line in islice(lines, DOCUMENTS_PER_SET):
            paragraphs = filter(None, map(str.strip, json.loads(line)["text"].split("\n\n")))
            yield ParsedDocument((Page(1, tuple(Block(BlockKind.PARAGRAPH, text) for text in paragraphs)),))


def _timed(encode: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    start = time.process_time()
    return encode(), time.process_time() - start


def _multiply_rate(matrix) -> float:
    """Floating-point operations per CPU-second."""
    product, products, start = matrix @ matrix, 0, time.process_time()
    while (seconds := time.process_time() - start) < MULTIPLY_SECONDS:
        product.addmm_(matrix, matrix, beta=0)
        products += 1
    return products * 2 * len(matrix) ** 3 / seconds
