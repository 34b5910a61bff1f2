"""Searches a second through `kp up`, and one search against LlamaIndex's hybrid retriever on pgvector.

The corpus needs a folder `rulebooks`, with `documents/` and a `questions.jsonl` that quotes the evidence for each.
"""

import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import fmean, median
from typing import Any

import httpx

from benchmarks.harness import Result, environment_of, scratch_store
from benchmarks.ingest import Course
from benchmarks.peers import install_llama_index
from benchmarks.service import cpu_seconds, served
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.background import usable_cores

LIBRARY = "rulebooks"
FILES, QUESTIONS, HITS = 12, 100, 10
CLIENTS, SECONDS = 8, 10
BUSY_GOAL = 0.85  # of the cores
RUN_WORDS = 4  # evidence counts as found by its runs of so many words, since the two sides cut other chunks


def results(corpus: Path) -> Iterator[Result]:
    files, questions = question_set(corpus)
    queries = [question["query"] for question in questions]
    install_llama_index()
    with scratch_store() as store:
        course = Course(store, LIBRARY, files, is_searched=True)
        course.race()
        theirs = course.peer("search", queries=queries, hits=HITS).said
        ours = _one_by_one(Library(store, LIBRARY), queries)
        our_ms, their_ms = (median(side["seconds"]) * 1_000 for side in (ours, theirs))
        our_recall, their_recall = (fmean(map(_recall, questions, side["texts"])) for side in (ours, theirs))
        figures = (
            f"{their_ms / our_ms:.2f}× as fast (p50 {our_ms:.0f} ms against {their_ms:.0f}); "
            f"recall {our_recall:.2f} against {their_recall:.2f}"
        )
        yield Result("One search", figures, "1×, at no less recall", our_ms <= their_ms and our_recall >= their_recall)
        with served(environment_of(store), store.settings.data_dir) as (process, client):
            rate(client, queries, CLIENTS)  # which warms it up
            alone, roots = rate(client, queries, 1), [process, store.cluster.postmaster()]
            started, cpu = time.perf_counter(), cpu_seconds(roots)
            together = rate(client, queries, CLIENTS)
            busy = (cpu_seconds(roots) - cpu) / (time.perf_counter() - started)
    figures = f"{together:.0f} against {alone:.0f} for one client; {busy:.2f} of {usable_cores()} cores busy"
    yield Result(
        f"Searches a second, {CLIENTS} clients", figures, f"{BUSY_GOAL:.0%} busy", busy >= BUSY_GOAL * usable_cores()
    )


def question_set(corpus: Path) -> tuple[list[Path], list[dict[str, Any]]]:
    """Return the first files by name, and questions whose evidence is all in them."""
    folder = next(corpus.rglob(LIBRARY), None)
    if folder is None:
        raise SystemExit(f"there is no folder {LIBRARY} below {corpus}")
    files = sorted((folder / "documents").iterdir())[:FILES]
    names = {file.name for file in files}
    questions = map(json.loads, (folder / "questions.jsonl").read_text().splitlines())
    return files, [each for each in questions if {quote["document"] for quote in each["evidence"]} <= names][:QUESTIONS]


def rate(client: httpx.Client, queries: Sequence[str], clients: int) -> float:
    numbers, started = count(), time.perf_counter()

    def search_on(_: int) -> None:
        while time.perf_counter() < started + SECONDS:
            question = {"query": queries[next(numbers) % len(queries)], "top_k": HITS}
            client.post(f"/api/v1/kb/{LIBRARY}/search", json=question).raise_for_status()

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(search_on, range(clients)))
    return next(numbers) / (time.perf_counter() - started)


def _one_by_one(library: Library, queries: Sequence[str]) -> dict[str, list]:
    for _ in range(2):  # the first round warms it up
        seconds, texts = [], []
        for query in queries:
            started = time.perf_counter()
            texts.append([hit.content for hit in library.search(query, top_k=HITS)])
            seconds.append(time.perf_counter() - started)
    return {"seconds": seconds, "texts": texts}


def _recall(question: dict[str, Any], texts: Sequence[str]) -> float:
    """Return the share of the evidence's passages of which the hits hold at least a third."""
    found = set().union(*map(_runs, texts))
    wanted = [_runs(quote["text"]) for quote in question["evidence"]]
    return fmean(3 * len(runs & found) >= len(runs) for runs in wanted)


def _runs(text: str) -> set[tuple[str, ...]]:
    words = text.split()
    return {tuple(words[start : start + RUN_WORDS]) for start in range(max(1, len(words) - RUN_WORDS + 1))}
