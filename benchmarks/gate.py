"""Scores harmless and harmful changes as the gate does, and prints what it would say to each.

    python -m benchmarks.gate LIBRARY... > verdicts.jsonl

The libraries are in the store of KP_DATA_DIR, and keep questions. Each change is built aside, so only caches grow.
`legs` has the scores before and after, the interval of their difference, and the number of questions.
"""

import json
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np

from knowledge_pipeline.evaluation.aside import library_aside
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.ingest.queue.progress import ignore_progress
from knowledge_pipeline.rollout.legs import (
    compare_legs,
    describe_falls,
    largest_difference,
    questions_to_ask,
    score,
    score_stored,
)
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.database import Store, open_store
from knowledge_pipeline.store.indexing import generations

HARMLESS: list[dict[str, object]] = [
    *({"chunk_size": size} for size in (300, 400, 600, 800)),
    *({"chunk_overlap": overlap} for overlap in (0, 100)),
    *({"chunk_strategy": strategy} for strategy in ("fixed", "parent_child", "semantic")),
    {"embedding_profile": {"max_tokens": 1_024}},
]
WRONG_PROMPTS = [
    "query: ",
    "Represent this sentence for searching relevant passages: ",
    "为这个句子生成表示以用于检索相关文章：",
    "Instruct: Given a Python function, retrieve the unit tests that cover it, "
    "and the commits that changed it.\nQuery: ",
    "Classify the sentiment of this restaurant review as positive, neutral or negative. " * 6,
]


class Noise(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        vectors = (np.random.default_rng(zlib.crc32(text.encode())).normal(size=64).tolist() for text in texts)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)]}).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def noise_model() -> Iterator[dict[str, str]]:
    with HTTPServer(("127.0.0.1", 0), Noise) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"model": "noise", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
        server.shutdown()


def verdicts(store: Store, name: str, noise: dict[str, str]) -> Iterator[dict[str, object]]:
    with store.transaction() as db:
        library = libraries.get(db, name)
        live = generations.get(db, library.active_generation_id)
    asked = questions_to_ask(store, library)
    before = score_stored(store, library, asked).scores
    harmful: list[dict[str, object]] = [
        {"embedding_profile": each} for each in (noise, *({"query_prompt": text} for text in WRONG_PROMPTS))
    ]
    for change in [*harmful, *HARMLESS]:
        settings = library.settings.changed(change)
        differs = largest_difference(live, settings)
        if live and differs == "prompt":
            after = score_stored(store, library, asked, replace(live, profile=settings.embedding_profile)).scores
        else:
            with library_aside(
                store, replace(library, settings=settings), True, Reporter(name, ignore_progress)
            ) as target:
                after = score(target, asked).scores
        legs = compare_legs(before, after)
        probes = {leg: each for leg, each in legs.items() if leg.startswith("probes")}
        yield {
            "library": name,
            "change": change,
            "is_harmless": change in HARMLESS,
            "falls": describe_falls(legs, differs),
            "falls_on_probes_alone": describe_falls(probes, differs),
            "legs": {leg: [each.before, each.after, *each.interval, each.questions] for leg, each in legs.items()},
        }


if __name__ == "__main__":
    with noise_model() as model:
        for each in sys.argv[1:]:
            for verdict in verdicts(open_store(load_settings()), each, model):
                print(json.dumps(verdict, ensure_ascii=False), flush=True)
