from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.ingest.versions.deletion import delete_library
from knowledge_pipeline.ingest.versions.garbage import collect_garbage
from knowledge_pipeline.ingest.versions.restoring import restore
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline_tests.installation import (
    PATIENCE_SECONDS,
    eventually,
    kp_here,
    offer,
    prose,
    put,
    rows,
    with_settings,
    work_off,
)


@contextmanager
def in_mid_run(store, embedding_server):
    """The block runs while another thread is encoding what was offered."""
    embedding_server.stall()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(work_off, store)
        try:
            assert embedding_server.stalled.wait(PATIENCE_SECONDS)
            yield
        finally:
            embedding_server.resume()
        run.result()
    assert find_flaws(store) == []


def indexed(store):
    return {tuple(row.values()) for row in rows(store, "SELECT document_name, version FROM current_chunks")}


@pytest.mark.parametrize("purge", [False, True])
def test_a_document_deleted_in_mid_run_is_never_published(store, quick_library, embedding_server, purge):
    offer(store, {"a.md": prose("pump")})
    with in_mid_run(store, embedding_server):
        quick_library.delete("a.md", purge=purge)
    assert (indexed(store), rows(store, "SELECT FROM kp.vectors"), quick_library.documents()) == (set(), [], [])


def test_a_library_deleted_in_mid_run_stays_deleted(store, quick_library, embedding_server):
    offer(store, {"a.md": prose("pump")})
    with in_mid_run(store, embedding_server):
        delete_library(store, "default")
    assert (indexed(store), rows(store, "SELECT FROM kp.generations")) == (set(), [])


def test_a_version_that_arrives_in_mid_run_wins(store, quick_library, embedding_server):
    offer(store, {"a.md": prose("pump")})
    with in_mid_run(store, embedding_server):
        offer(store, {"a.md": prose("valve")})
    assert indexed(store) == set()
    work_off(store)
    assert indexed(store) == {("a.md", 2)}


def test_settings_changed_in_mid_run_are_the_ones_published(store, quick_library, embedding_server):
    offer(store, {"a.md": prose("pump") + " Call 13812345678."})
    with in_mid_run(store, embedding_server):
        quick_library.configure(pii_mask=True, embedding_profile=embedding_server.profile(model="another"))
    info = library_info(store, "default")
    assert (info.stale_strategy_docs, info.index_model, indexed(store)) == (0, "another", {("a.md", 1)})
    assert quick_library.search("13812345678", mode="sparse") == []


def test_garbage_collected_in_mid_run_costs_the_run_nothing(store, quick_library, embedding_server):
    offer(store, {"a.md": prose("pump")})
    with in_mid_run(store, embedding_server):
        assert collect_garbage(store).artefacts == 0
    assert indexed(store) == {("a.md", 1)}


def test_ingests_of_one_name_at_once_leave_one_current_version(store, quick_library):
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(
                lambda topic: put(store, {"a.md": prose(topic)}), ["pump", "pump", "valve", "tank", "tank", "pump"]
            )
        )
    work_off(store)
    versions = quick_library.documents(all_versions=True)
    assert [document.version for document in versions] == list(range(1, len(versions) + 1))
    assert (versions[-1].status, indexed(store), find_flaws(store)) == ("ready", {("a.md", len(versions))}, [])


def test_garbage_collection_beside_an_upload_of_the_same_bytes_never_takes_its_blob(store, quick_library, monkeypatch):
    store = with_settings(monkeypatch, KP_KEEP_DELETED_DAYS=0)
    with ThreadPoolExecutor() as pool:
        for _ in range(25):
            offer(store, {"a.md": "The same bytes."})
            quick_library.delete("a.md")
            collection = pool.submit(collect_garbage, store)
            offer(store, {"b.md": "The same bytes."})
            collection.result()
            assert find_flaws(store) == []
            quick_library.delete("b.md")


def test_an_endpoint_that_times_out_fails_the_document_after_three_attempts(
    store, quick_library, embedding_server, monkeypatch
):
    store = with_settings(monkeypatch, KP_EMBEDDING_TIMEOUT_SECONDS=0.05)
    offer(store, {"a.md": prose("pump")})
    embedding_server.stall()
    statuses = []
    for _ in range(3):
        work_off(store)
        statuses += [(document.status, document.error.code) for document in quick_library.documents()]
    assert statuses == [("pending", "embedding_failed")] * 2 + [("failed", "embedding_failed")]


def test_vectors_of_another_dimension_are_never_stored(store, quick_library, embedding_server):
    put(store, {"a.md": prose("pump")})
    embedding_server.dimensions = 32
    put(store, {"b.md": prose("valve")})
    assert "dimensions" in quick_library.documents()[1].error.message
    assert (len(rows(store, "SELECT FROM kp.vectors")), indexed(store)) == (3, {("a.md", 1)})


def test_a_model_that_cannot_be_had_is_named_as_the_reason(store, library, tmp_path):
    library.configure(embedding_profile=str(tmp_path / "no such model"))
    offer(store, {"a.md": prose("pump")})
    for _ in range(3):
        work_off(store)
    [document] = library.documents()
    assert (document.status, document.error.code) == ("failed", "model_unavailable")


@contextmanager
def while_a_switch_ends(store, work):
    """Run `work` so that it has listed the generations just before another library's switch drops one."""
    with ThreadPoolExecutor(1) as pool:
        with store.transaction() as db:
            [old] = generations.of_library(db, libraries.get(db, "other", lock="exclusive").id)
            generations.drop(db, old)
            future = pool.submit(work)
            eventually(lambda: rows(store, "SELECT FROM pg_locks WHERE NOT granted AND database = %s", database_of(db)))
        yield future.result()


def database_of(db):
    return db.execute("SELECT oid FROM pg_database WHERE datname = current_database()").fetchone()["oid"]


@pytest.mark.parametrize("command", ["purge", "gc", "verify"])
def test_no_command_crashes_on_the_table_that_a_switch_drops(store, quick_library, embedding_server, command):
    Library(store, "other").configure(embedding_profile=embedding_server.profile(model="another"))
    put(store, {"a.md": prose("pump")})
    put(store, {"b.md": prose("valve")}, "other")
    work = {
        "purge": lambda: quick_library.delete("a.md", purge=True).status,
        "gc": lambda: collect_garbage(store).blobs,
        "verify": lambda: find_flaws(store),
    }
    with while_a_switch_ends(store, work[command]) as result:
        assert result == {"purge": "deleted", "gc": 0, "verify": []}[command]
    left = rows(store, "SELECT FROM kp.vectors v JOIN kp.names n ON n.id = v.name_id WHERE name = 'a.md'")
    assert len(left) == (0 if command == "purge" else 3)


def test_uploads_of_the_same_contents_in_another_order_do_not_deadlock(store, quick_library):
    contents = [f"Content {number}." for number in range(8)]

    def upload(turn):
        ordered = contents if turn % 2 else contents[::-1]
        return len(offer(store, {f"{turn}/{place}.md": text for place, text in enumerate(ordered)}))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(upload, range(24))) == [8] * 24


def test_a_switch_does_not_wait_for_a_dump(store, quick_library, embedding_server):
    put(store, {"a.md": prose("pump")})
    [old] = rows(store, "SELECT 'search_' || id AS name FROM kp.generations")
    tables = "SELECT tablename AS name FROM pg_tables WHERE tablename = %s"
    quick_library.configure(embedding_profile=embedding_server.profile(model="another"))
    request_refresh(store, "default")
    with ThreadPoolExecutor(1) as pool, store.snapshot() as dump:
        dump.execute(f"LOCK TABLE kp.{old['name']} IN ACCESS SHARE MODE")  # as pg_dump does
        dump.execute("SELECT FROM kp.generations")
        pool.submit(work_off, store).result(PATIENCE_SECONDS)
        assert (library_info(store, "default").index_model, len(quick_library.search("pump"))) == ("another", 3)
        assert (rows(store, f"SELECT FROM kp.{old['name']}"), rows(store, tables, old["name"])) == ([], [old])
        assert len(dump.execute(f"SELECT FROM kp.{old['name']}").fetchall()) == 3
    collect_garbage(store)
    assert (rows(store, tables, old["name"]), find_flaws(store)) == ([], [])


def test_a_document_deleted_during_semantic_chunking_is_restored_with_semantic_chunks(
    store, quick_library, embedding_server
):
    quick_library.configure(chunk_strategy="semantic")
    offer(store, {"a.md": prose("pump")})
    with in_mid_run(store, embedding_server):
        quick_library.delete("a.md")
    restore(store, "default", "a.md", None)
    work_off(store)
    assert [(each.chunk_strategy, each.notes) for each in quick_library.documents()] == [("semantic", ())]


@pytest.mark.slow
def test_a_backfill_succeeds_if_a_new_version_supersedes_one_of_its_documents(store, quick_library, embedding_server):
    offer(store, {"a.md": prose("pump")})
    embedding_server.stall()

    def supersede():
        assert embedding_server.stalled.wait(PATIENCE_SECONDS)
        offer(store, {"a.md": prose("valve")})
        embedding_server.resume()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(supersede)
        done = kp_here("backfill", "--json")
    assert (done.status, [line["error"]["code"] for line in done.lines]) == (0, ["superseded"])
