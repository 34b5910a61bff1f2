"""Does and times the work that is asked for on stdin, one JSON line each, under whichever release is on the path."""

import json
import sys
import time
from functools import cache

import knowledge_pipeline
from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding import dense, rerank
from knowledge_pipeline.settings import EmbeddingProfile, Settings
from knowledge_pipeline.store.postgres import schema

schema.migrate = lambda *arguments: None  # the first release would refuse a later format, which only adds to its own
open_library = cache(knowledge_pipeline.open_library)


def search(library: str, **question: object) -> list[str]:
    return [hit.chunk_id for hit in open_library(library).search(**question)]


def use_one_thread(hidden_instructions: list[str]) -> None:
    """Threads that wait for each other burn CPU time. Hiding instructions makes a release choose another precision."""
    import torch

    torch.set_num_threads(1)
    capabilities = {**torch.cpu.get_capabilities(), **dict.fromkeys(hidden_instructions, False)}
    torch.cpu.get_capabilities = lambda: capabilities


def encode(texts: list[str]) -> dict[str, object]:
    encoder = dense.dense_encoder(EmbeddingProfile(), Settings(device="cpu"))
    before, vectors = encoder.tokens_encoded, encoder.encode([*map(Passage, texts)])
    return {"vectors": vectors.tolist(), "tokens": encoder.tokens_encoded - before}


def score(query: str, texts: list[str]) -> list[float]:
    return rerank.rerank(query, texts, Settings(device="cpu"))


WORK = {work.__name__: work for work in (search, use_one_thread, encode, score)}

for line in sys.stdin:
    name, arguments = json.loads(line)
    started, cpu = time.perf_counter(), time.process_time()
    value = WORK[name](**arguments)
    print(json.dumps([time.perf_counter() - started, time.process_time() - cpu, value]), flush=True)
