import hashlib

import pytest

from knowledge_pipeline.api.admin.verify import verify
from knowledge_pipeline.api.waiter import waiting
from knowledge_pipeline.store.queue.leases import SERVICE, lease
from knowledge_pipeline_tests.installation import kp_here, offer, prose, rows, write

pytestmark = pytest.mark.slow

FILES = {"a.md": prose("pump"), "b.md": prose("valve")}
ONE_CHUNK = "(SELECT id FROM kp.chunks ORDER BY id LIMIT 1)"


@pytest.fixture
def filled(quick_library, tmp_path):
    quick_library.ingest(write(tmp_path / "in", FILES))
    return quick_library


def verdicts(store, repair=False):
    with waiting(store) as waiter:
        return {(verdict.fault, verdict.repaired) for verdict in verify(waiter, repair)}


def test_each_kind_of_damage_is_found_and_mended(store, filled, instance):
    def answers():
        return [(hit.chunk_id, hit.content, hit.score) for hit in filled.search("pump entry")]

    before = answers()
    damage = {
        f"DELETE FROM kp.chunks WHERE id = {ONE_CHUNK}": {"chunks"},
        f"DELETE FROM kp.search_1 WHERE chunk_id = {ONE_CHUNK}": {"chunks", "statistics"},
        f"UPDATE kp.search_1 SET embedding = embedding - embedding WHERE chunk_id = {ONE_CHUNK}": {"chunks"},
        "UPDATE kp.terms SET row_count = 9": {"statistics"},
        "UPDATE kp.blobs SET ref_count = 5": {"reference_count"},
        "UPDATE kp.tasks SET state = 'processing', holder = 1": {"abandoned"},
    }
    for statement, faults in damage.items():
        rows(store, f"{statement} RETURNING 1")
        assert verdicts(store, repair=True) == {(fault, True) for fault in faults}, statement
        assert answers() == before

    instance.delete_dynamic_partition("documents", "default/a.md@v1")
    assert verdicts(store) == {("partition", False)}
    assert verdicts(store, repair=True) == {("partition", True)}
    assert verdicts(store) == set()


def test_a_lost_original_is_put_back_from_its_source_or_else_named(store, filled, tmp_path):
    first, second = (hashlib.sha256(text.encode()).hexdigest() for text in FILES.values())
    (store.settings.data_dir / "blobs" / first[:2] / first / "original").write_text("rotted")
    store.blobs.remove(second)
    (tmp_path / "in" / "b.md").write_text("edited since")
    assert verdicts(store, repair=True) == {("blob_corrupt", True), ("blob_missing", False)}
    assert store.blobs.read(first).decode() == FILES["a.md"]


def test_queued_work_is_a_fault_only_while_nothing_will_take_it_up(store, quick_library):
    offer(store, {"a.md": prose("pump")})
    done = kp_here("verify", "--json")
    assert (done.status, [(line["fault"], line["name"]) for line in done.lines]) == (1, [("unfinished", "a.md")])
    assert (kp_here("verify", "--repair").status, quick_library.documents()[0].status) == (0, "ready")
    offer(store, {"b.md": prose("valve")})
    with lease(store, SERVICE):
        assert kp_here("verify").status == 0
