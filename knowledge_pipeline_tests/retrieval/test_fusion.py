import pytest

from knowledge_pipeline.retrieval.fusion import fuse

DENSE = {"meaning": 0.90, "words": 0.84, "other": 0.75}


def test_a_chunk_with_the_querys_words_beats_one_that_is_only_near():
    assert list(fuse({"dense": DENSE, "sparse": {"words": 0.5}})) == ["words", "meaning", "other"]


def test_a_stray_word_of_a_long_query_does_not_outrank_its_meaning():
    assert list(fuse({"dense": DENSE, "sparse": {"words": 0.05}})) == ["meaning", "words", "other"]


def test_a_hair_of_cosine_does_not_outweigh_an_exact_identifier():
    legs = {"dense": {"3620.2": 0.901, "3620.1": 0.9}, "sparse": {"3620.1": 0.45, "3620.2": 0.35}}
    assert list(fuse(legs)) == ["3620.1", "3620.2"]


def test_the_range_of_a_models_cosines_does_not_matter():
    wide = {key: 4 * cosine - 3.2 for key, cosine in DENSE.items()}
    sparse = {"words": 0.2}
    assert fuse({"dense": wide, "sparse": sparse}) == pytest.approx(fuse({"dense": DENSE, "sparse": sparse}))


def test_rank_fusion_sums_reciprocal_ranks_and_ignores_chunks_without_a_term():
    fused = fuse({"dense": DENSE, "sparse": {"words": 0.5, "other": 0.0}}, "rrf")
    assert fused == pytest.approx({"words": 1 / 62 + 1 / 61, "meaning": 1 / 61, "other": 1 / 63})


@pytest.mark.parametrize("method", ["weighted", "rrf"])
def test_the_best_scan_page_ranks_above_weak_text_matches(method):
    legs = {"dense": DENSE, "sparse": {"words": 0.02, "other": 0.01}, "visual": {"page 2": 14.0, "page 1": 9.0}}
    assert next(iter(fuse(legs, method))) == "page 2"


def test_a_scan_page_ranks_below_a_chunk_with_the_querys_words():
    legs = {"dense": DENSE, "sparse": {"words": 0.5}, "visual": {"page": 14.0}}
    assert list(fuse(legs))[:2] == ["words", "page"]


@pytest.mark.parametrize("method", ["weighted", "rrf"])
@pytest.mark.parametrize("leg", ["dense", "sparse", "visual"])
def test_one_leg_alone_keeps_its_order(leg, method):
    assert list(fuse({leg: {"b": 0.2, "c": 0.1, "a": 0.3}}, method)) == ["a", "b", "c"]
    assert fuse({leg: {"a": 0.3}}, method)["a"] > 0
    assert fuse({leg: {}}, method) == {}
