import math
import socket

import numpy as np
import pytest

from knowledge_pipeline.document import Passage, Window
from knowledge_pipeline.embedding.dense import dense_encoder
from knowledge_pipeline.embedding.remote import RemoteEncoder
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import EmbeddingProfile, Settings
from knowledge_pipeline_tests.embedding_servers import bag_of_words

SECRET = [Passage("confidential salaries"), Passage("confidential bonuses")]


def encoder_for(server, timeout=10, **changes):
    return RemoteEncoder(server.profile(**changes), timeout)


def failure(encoder, passages=SECRET):
    with pytest.raises(IngestError) as caught:
        encoder.encode(passages)
    assert "confidential" not in caught.value.message
    assert caught.value.__cause__ is None
    return caught.value


@pytest.mark.parametrize("dimensions", [8, 4_096])
def test_vectors_of_any_dimension_come_as_unit_rows_in_order(embedding_server, dimensions):
    embedding_server.dimensions = dimensions
    texts = [f"passage {number} of {number * 7}" for number in range(40)]
    vectors = dense_encoder(embedding_server.profile(), Settings()).encode([*map(Passage, texts)])
    expected = np.array([bag_of_words(text, dimensions) for text in texts])
    assert vectors.dtype == np.float32
    assert np.allclose(vectors, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-6)
    assert [len(request["input"]) for request in embedding_server.requests] == [32, 8]


def test_prompts_and_dimensions_are_sent(embedding_server):
    encoder = encoder_for(embedding_server, query_prompt="q: ", document_prompt="d: ", dimensions=64, max_tokens=100)
    encoder.encode([Passage("leave")])
    encoder.encode_queries(["days"])
    assert embedding_server.texts == ["d: leave", "q: days"]
    assert embedding_server.requests[0]["dimensions"] == 64
    assert (encoder.max_tokens, encoder.tokens_encoded) == (96, 8)


@pytest.mark.parametrize(("variable", "sent"), [(None, None), ("TEAM_KEY", "Bearer ours")])
def test_only_the_profiles_own_key_is_sent(embedding_server, monkeypatch, variable, sent):
    monkeypatch.setenv("TEAM_KEY", "ours")
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "foreign")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: foreign\nauthorization: Bearer foreign")
    encoder_for(embedding_server, api_key_env=variable).encode(SECRET)
    headers = embedding_server.requests[0]["headers"]
    assert headers.get("authorization") == sent
    assert "foreign" not in str(headers)


def test_a_missing_key_is_named_before_anything_is_sent(embedding_server):
    error = failure(encoder_for(embedding_server, api_key_env="NO_SUCH_KEY"))
    assert (error.code, error.retryable) == (ErrorCode.MODEL_UNAVAILABLE, False)
    assert "NO_SUCH_KEY is not set" in error.message
    assert embedding_server.requests == []


def test_a_short_run_of_refusals_is_waited_out(embedding_server):
    embedding_server.fail_next(2, 429)
    assert encoder_for(embedding_server).encode(SECRET).shape == (2, 64)


@pytest.mark.parametrize(("status", "retryable"), [(429, True), (503, True), (400, False), (401, False), (404, False)])
def test_a_refusal_is_retryable_only_if_it_may_pass(embedding_server, status, retryable):
    embedding_server.status = status
    error = failure(encoder_for(embedding_server))
    assert (error.code, error.retryable) == (ErrorCode.EMBEDDING_FAILED, retryable)
    assert f"HTTP {status}" in error.message


def test_a_stalled_endpoint_times_out(embedding_server):
    embedding_server.stall()
    error = failure(encoder_for(embedding_server, timeout=0.05))
    assert error.retryable
    assert "KP_EMBEDDING_TIMEOUT_SECONDS" in error.message


def test_an_endpoint_that_is_down_is_named_without_its_password():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        error = failure(RemoteEncoder(EmbeddingProfile(base_url=f"http://me:confidential@{address}/v1"), 1))
    assert error.retryable
    assert f"{address} cannot be reached" in error.message


def test_an_address_without_a_scheme_is_explained(embedding_server):
    error = failure(encoder_for(embedding_server, base_url=embedding_server.url.removeprefix("http://")))
    assert not error.retryable
    assert "must begin with http://" in error.message


@pytest.mark.parametrize(
    ("rewrite", "cause"),
    [
        (lambda vectors: vectors[:1], "1 vectors for 2 texts"),
        (lambda vectors: [], "did not answer with vectors"),
        (lambda vectors: [vectors[0], vectors[1][:5]], "did not answer with vectors"),
        (lambda vectors: [vectors[0], [0.0] * 64], "zero or not a number"),
        (lambda vectors: [vectors[0], [math.nan] * 64], "zero or not a number"),
        (lambda vectors: [vectors[0], [None] * 64], "zero or not a number"),
    ],
)
def test_unusable_vectors_are_never_returned(embedding_server, rewrite, cause):
    embedding_server.rewrite = rewrite
    error = failure(encoder_for(embedding_server))
    assert (error.code, error.retryable) == (ErrorCode.EMBEDDING_FAILED, True)
    assert cause in error.message


def test_a_change_of_dimension_fails_for_good(embedding_server):
    encoder = encoder_for(embedding_server)
    encoder.encode(SECRET)
    embedding_server.dimensions = 32
    for error in (failure(encoder), failure(encoder_for(embedding_server, dimensions=64))):
        assert not error.retryable
        assert "32 dimensions, not 64" in error.message


def test_an_endpoint_cannot_pool_by_span(embedding_server):
    encoder = encoder_for(embedding_server)
    assert not encoder.supports_late
    assert not failure(encoder, [Passage("b", Window("a b", 2, 3))]).retryable
