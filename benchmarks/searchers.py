"""Sixteen clients search over HTTP, first alone and then during a backfill, a purge and `kp gc`.

Each search asks for all chunks of one document, so an answer that is neither the old nor the new set is half of one.
"""

import random
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np

from benchmarks.harness import KP, Result, environment_of, scratch_store
from benchmarks.service import served

SEARCHERS, DOCUMENTS, PARAGRAPHS = 16, 40, 8
PAUSE_SECONDS = 0.5  # of each client between two searches
QUIET_SECONDS = 15
NAMES = [f"pump{number}.md" for number in range(DOCUMENTS)]


class Reply(NamedTuple):
    """`chunks` is None after an error."""

    name: str
    seconds: float
    chunks: frozenset[str] | None


def results(corpus: Path) -> Iterator[Result]:
    with scratch_store() as store:
        folder, environment = store.settings.data_dir / "files", environment_of(store)
        _write(folder)

        def kp(*arguments: object) -> None:
            subprocess.run([KP, *arguments], env=environment, check=True, capture_output=True)

        purged: set[object] = set()  # the document that is purged, as the backfill left it

        def change() -> None:
            kp("library", "set", "default", "chunk_size=300")
            kp("backfill")
            purged.add(_search(client, NAMES[0])[::2])
            kp("delete", NAMES[0], "--purge")
            kp("gc")

        kp("ingest", folder)
        with served(environment, folder) as (_, client):
            before = {_search(client, name)[::2] for name in NAMES}
            quiet, busy = _during(client, lambda: time.sleep(QUIET_SECONDS)), _during(client, change)
            after = {_search(client, name)[::2] for name in NAMES}
    if before & after:
        raise SystemExit("the backfill left a document as it was, so the counts would mean nothing")
    errors = sum(reply.chunks is None for reply in busy)
    halves = sum(reply.chunks is not None and reply[::2] not in before | after | purged for reply in busy)
    (p50, p95), (quiet_p50, quiet_p95) = (
        np.percentile([reply.seconds * 1_000 for reply in replies], [50, 95]) for replies in (busy, quiet)
    )
    figures = (
        f"{len(busy):,} searches, {errors} errors, {halves} half documents; "
        f"p50 {p50 / quiet_p50:.1f}× that of searching alone ({p50:.0f} ms against {quiet_p50:.0f}), "
        f"p95 {p95 / quiet_p95:.1f}× ({p95:.0f} against {quiet_p95:.0f})"
    )
    yield Result(f"{SEARCHERS} searchers during a backfill, a purge and `kp gc`", figures, "None", not errors + halves)


def _write(folder: Path) -> None:
    sentence = "Check {1} of pump {0} is made by the shift leader, who notes the pressure and signs the log. "
    folder.mkdir()
    for number, name in enumerate(NAMES):
        paragraphs = ("".join(sentence.format(number, 4 * p + s) for s in range(4)) for p in range(PARAGRAPHS))
        (folder / name).write_text("\n\n".join(paragraphs))


def _during(client: httpx.Client, work: Callable[[], None]) -> list[Reply]:
    ended = threading.Event()

    def search_on(seed: int) -> list[Reply]:
        chance, replies = random.Random(seed), []
        while not ended.wait(chance.uniform(0, 2 * PAUSE_SECONDS)):
            replies.append(_search(client, chance.choice(NAMES)))
        return replies

    with ThreadPoolExecutor(SEARCHERS) as pool:
        searchers = pool.map(search_on, range(SEARCHERS))
        try:
            work()
        finally:
            ended.set()
    return [reply for replies in searchers for reply in replies]


def _search(client: httpx.Client, name: str) -> Reply:
    question, started = {"query": "pressure log", "documents": [name], "top_k": 4 * PARAGRAPHS}, time.perf_counter()
    response = client.post("/api/v1/kb/default/search", json=question)
    chunks = frozenset(hit["chunk_id"] for hit in response.json()) if response.is_success else None
    return Reply(name, time.perf_counter() - started, chunks)
