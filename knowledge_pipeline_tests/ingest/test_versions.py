import hashlib

import pytest

from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.ingest.versions.deletion import delete_library
from knowledge_pipeline.ingest.versions.garbage import collect_garbage
from knowledge_pipeline.ingest.versions.restoring import restore
from knowledge_pipeline_tests.installation import offer, put, rows, with_settings, work_off

OLD, NEW = "The gate code is marigold.", "The gate code is juniper."


def found(library, word):
    return [(hit.document_name, hit.version) for hit in library.search(word, mode="sparse")]


def test_the_same_name_and_content_is_skipped(store, library):
    put(store, {"gate.txt": OLD})
    assert [admission.skipped for admission in offer(store, {"gate.txt": OLD})] == [True]
    assert work_off(store) == []


def test_the_old_version_answers_until_the_new_one_is_published(store, library):
    put(store, {"gate.txt": OLD})
    offer(store, {"gate.txt": NEW})
    assert (found(library, "marigold"), found(library, "juniper")) == ([("gate.txt", 1)], [])
    work_off(store)
    assert (found(library, "marigold"), found(library, "juniper")) == ([], [("gate.txt", 2)])
    assert [(d.version, d.is_current) for d in library.documents(all_versions=True)] == [(1, False), (2, True)]


def test_the_old_version_answers_if_the_new_one_fails(store, library):
    put(store, {"gate.txt": OLD})
    put(store, {"gate.txt": " \n "})
    assert [(d.version, d.status, d.error.code) for d in library.documents()] == [(2, "failed", "parsed_empty")]
    assert found(library, "marigold") == [("gate.txt", 1)]


def test_a_version_that_is_overtaken_before_its_run_does_not_stay_pending(store, library):
    offer(store, {"gate.txt": OLD})
    put(store, {"gate.txt": NEW})
    first, second = library.documents(all_versions=True)
    assert (first.status, first.error.code, second.status) == ("failed", "superseded", "ready")


def test_admitting_a_failed_document_again_takes_it_up_and_mends_its_original(store, library):
    offer(store, {"gate.txt": OLD})
    store.blobs.remove(hashlib.sha256(OLD.encode()).hexdigest())
    work_off(store)
    assert library.documents()[0].error.code == "blob_missing"
    put(store, {"gate.txt": OLD})
    assert [(d.version, d.status, d.error) for d in library.documents()] == [(1, "ready", None)]


@pytest.mark.slow
def test_a_restore_is_a_new_version_that_encodes_nothing(store, library):
    put(store, {"gate.txt": OLD})
    put(store, {"gate.txt": NEW})
    result = library.restore("gate.txt", 1)
    assert (result.status, result.version, result.embedded) == ("ready", 3, 0)
    assert found(library, "marigold") == [("gate.txt", 3)]
    with pytest.raises(NotFoundError, match="no version 9; it has 1, 2, 3"):
        library.restore("gate.txt", 9)


def test_a_deleted_document_is_not_found_but_can_be_restored(store, library):
    put(store, {"gate.txt": OLD})
    assert library.delete("gate.txt").status == "deleted"
    assert (library.search("gate code"), library.documents()) == ([], [])
    restore(store, "default", "gate.txt", 1)
    work_off(store)
    assert found(library, "marigold") == [("gate.txt", 2)]


def test_an_unchanged_chunk_keeps_its_id_in_the_next_version(store, library):
    put(store, {"gate.md": f"# Keys\n\nKeys hang by the door.\n\n# Gate\n\n{OLD}"})
    before = library.search("keys", mode="sparse")[0]
    put(store, {"gate.md": f"# Keys\n\nKeys hang by the door.\n\n# Gate\n\n{NEW}"})
    after = library.search("keys", mode="sparse")[0]
    assert (after.chunk_id, after.version) == (before.chunk_id, 2)


def test_a_version_number_is_not_reused_after_a_purge_or_a_deleted_library(store, library):
    put(store, {"gate.txt": OLD})
    library.delete("gate.txt", purge=True)
    put(store, {"gate.txt": OLD})
    delete_library(store, "default")
    ensure_library(store, "default")
    put(store, {"gate.txt": OLD})
    assert found(library, "marigold") == [("gate.txt", 3)]


def test_a_purge_leaves_nothing_that_was_derived_from_the_text(store, library):
    put(store, {"gate.txt": OLD})
    put(store, {"gate.txt": NEW})
    library.delete("gate.txt", purge=True)
    for table in ("documents", "blobs", "artefacts", "vectors", "chunks", "terms", "search_1"):
        assert rows(store, f"SELECT * FROM kp.{table}") == [], table
    assert store.blobs.shas() == set()


def test_a_purge_spares_another_name_with_the_same_bytes(store, library):
    put(store, {"gate.txt": OLD, "copy.txt": OLD})
    library.delete("gate.txt", purge=True)
    assert found(library, "marigold") == [("copy.txt", 1)]
    assert (len(store.blobs.shas()), len(rows(store, "SELECT * FROM kp.vectors"))) == (1, 1)


@pytest.mark.slow
def test_garbage_collection_frees_only_what_nothing_refers_to(store, library, monkeypatch):
    store = with_settings(monkeypatch, KP_KEEP_DELETED_DAYS=0)
    put(store, {"gate.txt": OLD, "gone.txt": "Soon to be deleted."})
    put(store, {"gate.txt": NEW})
    library.delete("gone.txt")
    store.blobs.put("f" * 64, b"left by an admission that died")

    freed = collect_garbage(store)

    assert (freed.deleted_versions, freed.blobs, freed.vectors) == (1, 2, 2)
    assert store.blobs.shas() == {hashlib.sha256(text.encode()).hexdigest() for text in (OLD, NEW)}
    assert sorted(row["kind"] for row in rows(store, "SELECT kind FROM kp.artefacts")) == [
        "chunks",
        "pages",
        "quality_report",
        "sparse_embeddings",
    ]
    assert library.restore("gate.txt", 1).status == "ready"
