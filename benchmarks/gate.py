"""Makes harmless and harmful changes to a library, and prints each one's plan, backfill and verdict.

    python -m benchmarks.gate LIBRARY

The library is in the store of KP_DATA_DIR, and keeps questions. Each change is rolled back.
"""

import json
import sys
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np

from knowledge_pipeline.api import changes
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.rollout.legs import LEAST_FALL
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.database import open_store

HARMLESS: list[dict[str, object]] = [
    *({"chunk_size": size} for size in (300, 400, 600, 800)),
    *({"chunk_overlap": overlap} for overlap in (0, 100)),
    *({"chunk_strategy": strategy} for strategy in ("fixed", "parent_child", "semantic")),
    {"embedding_profile": {"max_tokens": 1_024}},
]
WRONG_PROMPTS = [
    "query: ",
    "Represent this sentence for searching relevant passages: ",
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


def main(name: str) -> None:
    store, server = open_store(load_settings()), HTTPServer(("127.0.0.1", 0), Noise)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    noise = {"model": "noise", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
    harmful = [{"embedding_profile": each} for each in (noise, *({"query_prompt": text} for text in WRONG_PROMPTS))]
    library = Library(store, name)
    print(f"| Change | State | Chunks planned, encoded | Seconds planned, taken | {' | '.join(LEAST_FALL)} |")
    for change in [*harmful, *HARMLESS]:
        plan, started = changes.plan(store, name, change), time.monotonic()
        library.configure(**change)
        encoded = sum(result.embedded or 0 for result in library.backfill())
        seconds, last = time.monotonic() - started, changes.history(store, name)[-1]
        scores = (last.scores.get(leg) for leg in LEAST_FALL)
        cells = [f"{each.before:.3f} to {each.after:.3f}, {each.verdict}" if each else "" for each in scores]
        counts = f"{plan.chunks_to_encode}, {encoded} | {plan.seconds}, {seconds:.0f}"
        print(f"| {json.dumps(change)[:80]} | {last.state} | {counts} | {' | '.join(cells)} |", flush=True)
        changes.roll_back(store, name)
        library.backfill()


if __name__ == "__main__":
    main(sys.argv[1])
