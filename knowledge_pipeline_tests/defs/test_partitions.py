import heapq
import random
from dataclasses import replace

import pytest

from knowledge_pipeline.defs.partitions import RANGE_END, RANGE_START, share_out
from knowledge_pipeline.defs.sensors.documents import RANGES_AHEAD
from knowledge_pipeline.ingest.queue.costs import estimated_seconds
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline_tests.defs.ui import tick
from knowledge_pipeline_tests.installation import offer, with_settings


def finishing_times(costs, workers):
    """Plays the sensor and the broker's queue: whenever a run ends, ranges are requested for the free places."""
    order, left, most = list(costs), dict(costs), workers * RANGES_AHEAD
    queued, running, now, ends = [], [], 0.0, []
    while left:
        window = dict(list(left.items())[: most * 100])
        taken = {key for keys in (*queued, *(keys for _, keys in running)) for key in keys}
        ranges = share_out(order, window, taken, 100, workers, len(window) < most * 100)
        queued += ranges[: workers - len(queued)]
        while queued and len(running) < workers:
            keys = queued.pop(0)
            heapq.heappush(running, (now + sum(map(costs.get, keys)), keys))
        now, done = heapq.heappop(running)
        ends.append(now)
        for key in done:
            del left[key]
    return ends


def backlog(kind):
    dice = random.Random(0)
    return {
        "skewed": [dice.lognormvariate(0, 1.5) for _ in range(3_000)],
        "books_last": [0.5] * 400 + [120.0] * 8,
        "books_first": [120.0] * 8 + [0.5] * 400,
        "under_one_range": [1.0] * 80,
    }[kind]


@pytest.mark.parametrize("workers", [2, 4])
@pytest.mark.parametrize("kind", ["skewed", "books_last", "books_first", "under_one_range"])
def test_workers_finish_a_backlog_together_in_few_runs(kind, workers):
    costs = {str(number): cost for number, cost in enumerate(backlog(kind))}
    ends = finishing_times(costs, workers)
    assert ends[-1] <= 1.1 * sum(costs.values()) / workers
    assert len(ends) <= len(costs) / 100 + 8 * workers


def test_one_slot_gets_whole_ranges_in_order():
    costs = {str(number): 1.0 for number in range(250)}
    assert [len(keys) for keys in share_out(list(costs), costs, (), 100, 1, True)] == [100, 100, 50]


def test_a_deck_costs_less_than_a_text_file_a_tenth_of_its_size(store):
    offer(store, {"notes.txt": "x" * 100_000})
    with store.transaction() as db:
        notes = documents.get(db, 1)
    deck = replace(notes, name="talk.PPTX", size=1_000_000)
    assert estimated_seconds(deck, "text") < estimated_seconds(notes, "text") / 5


def test_the_sensor_gives_a_long_document_a_run_of_its_own_and_starts_it_first(store, instance, monkeypatch):
    with_settings(monkeypatch, KP_CONCURRENT_RUNS=2)
    offer(store, {**{f"{number}.md": str(number) for number in range(5)}, "book.txt": "word " * 100_000})
    assert [(run.tags[RANGE_START], run.tags[RANGE_END]) for run in tick(instance, "documents_sensor")] == [
        ("default/book.txt@v1", "default/book.txt@v1"),
        ("default/0.md@v1", "default/4.md@v1"),
    ]
