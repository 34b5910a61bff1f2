import math
import socket
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from knowledge_pipeline import endpoint
from knowledge_pipeline.document import Passage, Window
from knowledge_pipeline.embedding.dense import dense_encoder
from knowledge_pipeline.embedding.remote import RemoteEncoder, Traffic
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import EmbeddingProfile, Settings
from knowledge_pipeline_tests.embedding_servers import bag_of_words
from knowledge_pipeline_tests.installation import PATIENCE_SECONDS

SECRET = [Passage("confidential salaries"), Passage("confidential bonuses")]


def encoder_for(server, timeout=10, **changes):
    return RemoteEncoder(server.profile(**changes), Traffic.of(Settings(embedding_timeout_seconds=timeout)))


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
    assert [len(request["input"]) for request in embedding_server.requests] == [16, 16, 8]


def test_batches_of_the_set_size_go_side_by_side_and_come_back_in_order(embedding_server):
    together = threading.Barrier(3, timeout=PATIENCE_SECONDS)
    embedding_server.refuses = lambda request: together.wait() < 0
    encoder = dense_encoder(embedding_server.profile(), Settings(embedding_batch_size=10, embedding_concurrency=3))
    texts = [f"passage {number}" for number in range(encoder.batch_size)]
    expected = np.array([bag_of_words(text, 64) for text in texts])
    assert np.allclose(encoder.encode([*map(Passage, texts)]) * np.linalg.norm(expected, axis=1)[:, None], expected)
    assert [len(request["input"]) for request in embedding_server.requests] == [10] * 3


def test_requests_are_spaced_to_the_set_rate(embedding_server, monkeypatch):
    waits = []
    monkeypatch.setattr(endpoint, "time", SimpleNamespace(sleep=waits.append, monotonic=lambda: sum(waits)))
    settings = Settings(embedding_batch_size=1, embedding_requests_per_minute=20)
    dense_encoder(embedding_server.profile(), settings).encode_queries(["a", "b", "c"])
    assert waits == [0, 3, 3]


def test_azure_gets_its_query_and_its_header_and_no_encoding_format(embedding_server, monkeypatch):
    monkeypatch.setenv("TEAM_KEY", "ours")
    url = f"{embedding_server.url}/deployments/large?api-version=2024-10-21"
    encoder_for(embedding_server, base_url=url, api_key_env="TEAM_KEY").encode(SECRET)
    [request] = embedding_server.requests
    assert request["path"] == "/v1/deployments/large/embeddings?api-version=2024-10-21"
    assert (request["headers"]["api-key"], "encoding_format" in request) == ("ours", False)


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
        error = failure(
            RemoteEncoder(EmbeddingProfile(base_url=f"http://me:confidential@{address}/v1"), Traffic(1, 1, 1, None))
        )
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


def test_ollama_is_given_all_of_a_text_that_it_would_cut(embedding_server):
    embedding_server.ollama_words, embedding_server.dimensions = 40, 512
    words, encoder = [f"word{n}x" for n in range(130)], encoder_for(embedding_server, document_prompt="passage: ")
    short, long = encoder.encode([Passage("tides"), Passage(" ".join(words))])
    assert " ".join(embedding_server.texts).replace("passage: ", "").split() == ["tides", *words]
    assert all(text.startswith("passage: ") for text in embedding_server.texts)
    assert short == pytest.approx(encoder.encode([Passage("tides")])[0])
    assert long @ encoder.encode_queries([" ".join(words[-30:])])[0] > 0.3
    embedding_server.status, asked = 400, len(embedding_server.requests)
    assert "HTTP 400" in failure(encoder, [Passage(" ".join(words))] * 9).message
    assert len(embedding_server.requests) - asked < 10
