import platform

import pytest

from knowledge_pipeline.embedding.rerank import rerank
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import Settings

SETTINGS = Settings(rerank_model="cross-encoder/ms-marco-MiniLM-L6-v2")


@pytest.mark.parametrize("precision", ["float32", *["int8"] * (platform.machine() == "x86_64")])
def test_the_passage_that_answers_scores_highest_wherever_it_stands(precision):
    texts = [
        "Leave the building by the stairs.",
        "Staff get 25 days of paid leave a year.",
        "Titanium alloys resist corrosion. " * 200,
        "",
        "The canteen opens at noon.",
    ]
    scores = rerank("How many days of leave do staff get?", texts, SETTINGS.model_copy(update={"precision": precision}))
    assert [score > 0.5 for score in scores] == [False, True, False, False, False]
    assert all(0 < score < 1 for score in scores)


def test_no_texts_need_no_model():
    assert rerank("anything", [], Settings(rerank_model="/no/such/folder")) == []


def test_a_model_that_was_not_trained_to_rank_is_refused():
    with pytest.raises(IngestError, match="not a cross-encoder") as caught:
        rerank("leave", ["25 days"], Settings(rerank_model="sentence-transformers/all-MiniLM-L6-v2"))
    assert (caught.value.code, caught.value.retryable) == (ErrorCode.MODEL_UNAVAILABLE, False)
