"""A store keeps the revision of a hub model that it first used."""

import shutil

import pytest
from huggingface_hub import constants
from safetensors.numpy import load_file, save_file

from knowledge_pipeline.embedding.models import model_folder
from knowledge_pipeline_tests.installation import prose, put, rows

NAME, FIRST, SECOND = "acme/encoder", "a" * 40, "b" * 40


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Put a revision of a real model into an empty cache as the hub's newest. The second has other weights."""
    source, repository = model_folder("sentence-transformers/all-MiniLM-L6-v2"), tmp_path / "hub/models--acme--encoder"
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def publish(revision):
        folder = shutil.copytree(source, repository / "snapshots" / revision)
        if revision == SECOND:
            weights = load_file(folder / "model.safetensors")
            name = "embeddings.word_embeddings.weight"
            save_file(weights | {name: weights[name][::-1].copy()}, folder / "model.safetensors")
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / "main").write_text(revision)

    return publish


def test_queries_and_new_passages_keep_the_revision_until_the_profile_names_another(store, library, publish):
    def score():
        return {hit.document_name: hit.vector_score for hit in library.search(prose("pump", 1), mode="dense")}

    publish(FIRST)
    library.configure(embedding_profile=NAME)
    put(store, {"a.md": prose("pump", 1)})
    rows(store, "DELETE FROM kp.model_revisions RETURNING 1")  # as in a store of the first format
    assert score()["a.md"] > 0.99

    publish(SECOND)
    put(store, {"b.md": prose("pump", 1) + " Again."})
    assert min(score().values()) > 0.95
    assert rows(store, "SELECT * FROM kp.model_revisions") == [{"model": NAME, "revision": FIRST}]

    before = score()
    library.configure(embedding_profile=f"{NAME}@{SECOND}")
    assert [result.embedded for result in library.backfill()] == [1, 1]
    assert score()["b.md"] != before["b.md"]
