import math
import random
from collections import Counter

import pytest

from knowledge_pipeline.analysis import typos
from knowledge_pipeline.analysis.terms import BM25_B, BM25_K1, query_terms
from knowledge_pipeline.retrieval import bm25
from knowledge_pipeline.store.indexing import bulk, generations, index
from knowledge_pipeline.store.search.filters import Filter
from knowledge_pipeline.store.search.legs import Rows
from knowledge_pipeline.store.search.max_score import best_rows
from knowledge_pipeline_tests.retrieval.libraries import entries, new_library, scans_of

WORDS = [f"w{a}{b}{c}x" for a in "bcdfghjk" for b in "aiou" for c in "lmnprtvz"]
ZIPF = [1 / rank for rank in range(1, len(WORDS) + 1)]


@pytest.fixture(autouse=True)
def no_corrections(monkeypatch):
    """The textbooks correct no spelling, and these words are all one letter apart."""
    monkeypatch.setattr(typos, "MAX_WORDS", 0)


def texts(seed, count):
    draw = random.Random(seed)
    return [" ".join(draw.choices(WORDS, ZIPF, k=draw.randint(3, 40))) for _ in range(count)]


def queries(count):
    draw = random.Random(7)
    return [" ".join(draw.choices(WORDS, k=n % 5 + 1) + draw.choices(WORDS, ZIPF, k=n % 7)) for n in range(count)]


def reference(held, query):
    """BM25 as the textbooks give it, less the constant factor k1 + 1."""
    lengths = {entry.id: sum(entry.terms.values()) for entry in held}
    mean, scores = sum(lengths.values()) / len(held), Counter()
    for term, weight in query_terms(query).weights.items():
        having = [entry for entry in held if term in entry.terms]
        idf = math.log(1 + (len(held) - len(having) + 0.5) / (len(having) + 0.5))
        for entry in having:
            count, damping = entry.terms[term], BM25_K1 * (1 - BM25_B + BM25_B * lengths[entry.id] / mean)
            scores[entry.id] += weight * idf * count / (count + damping)
    return scores


def best(db, generation, query, keep=None):
    generation = generations.get(db, generation.id)
    weighed = bm25.weigh(db, [Rows(generation)], query_terms(query))
    return best_rows(db, Rows(generation, keep or Filter()), weighed.bm25, 10, 10)


def assert_best_of(found, expected):
    assert list(found.values()) == pytest.approx(sorted(expected.values(), reverse=True)[:10])
    assert found == pytest.approx({chunk: expected[chunk] for chunk in found})


@pytest.mark.parametrize("size", [40, 1_000], ids=["scanned", "pruned"])
def test_scores_are_the_textbook_ones_whatever_the_order_and_history_of_ingestion(store, size):
    final = {name: entries(name, texts(name, size)) for name in "abc"}
    with store.transaction() as db:
        straight, winding = new_library(db, "straight", 1), new_library(db, "winding", 1)
        with bulk.indexed_afterwards(db, straight, ["gin"]):
            for name, held in final.items():
                bulk.add_document(db, straight, name, held)
        with bulk.indexed_afterwards(db, winding, ["gin"]):
            bulk.add_document(db, winding, "c", final["c"])
        drafts = {"gone": entries("gone", texts("gone", 30)), "b": final["b"][:20] + entries("b", texts("draft", 30))}
        rows = {name: bulk.add_document(db, winding, name, held) for name, held in drafts.items()}
        bulk.add_document(db, winding, "a", final["a"])
        index.replace_entries(db, winding, rows["b"].name_id, rows["b"].id, final["b"])
        index.replace_entries(db, winding, rows["gone"].name_id, rows["gone"].id, [])

        everything = [entry for held in final.values() for entry in held]
        for query in [*queries(25), " ".join(WORDS[5:90])]:
            found = best(db, straight, query)
            assert_best_of(found, reference(everything, query))
            assert list(best(db, winding, query).items()) == list(found.items())
        assert bool(scans_of(db, straight, "gin")) == (size == 1_000)


def test_a_filter_changes_which_rows_are_found_and_not_their_scores(store):
    kept, others = entries("kept", texts(1, 60)), entries("others", texts(2, 900))
    with store.transaction() as db:
        generation = new_library(db, "filtered", 1)
        with bulk.indexed_afterwards(db, generation, ["gin"]):
            bulk.add_document(db, generation, "kept", kept)
            bulk.add_document(db, generation, "others", others)
        for query in queries(15):
            scores = reference(kept + others, query)
            expected = {entry.id: scores[entry.id] for entry in kept if entry.id in scores}
            assert_best_of(best(db, generation, query, Filter(documents=["kept"])), expected)
