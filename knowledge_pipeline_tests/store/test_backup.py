"""What users have stored opens again: from a backup, and from the dump of every released format."""

import gzip
import os
import re
import subprocess
from pathlib import Path

import pytest

from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.search import Question, search_workspace
from knowledge_pipeline.ingest.versions.garbage import collect_garbage
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.postgres.programs import postgres_bin
from knowledge_pipeline_tests.installation import KP, pdf_of, prose, put, rows, work_off, write

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[2] / "docs" / "how-to" / "production.md"
FORMATS = Path(__file__).with_name("formats")


def shell(script, folder):
    path = os.pathsep.join([str(Path(KP).parent), str(postgres_bin(Settings())), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def load_format(revision, folder):
    """Replace the test's store with the dump of a released format."""
    (folder / "dump.sql").write_bytes(gzip.decompress((FORMATS / f"{revision}.sql.gz").read_bytes()))
    shell('psql "$KP_DATABASE_URL" -qv ON_ERROR_STOP=1 -c "DROP SCHEMA kp CASCADE" -f dump.sql', folder)
    shell(f"mkdir data && tar -xzf '{FORMATS / revision}.blobs.tar.gz' -C data", folder)


def test_the_manuals_backup_and_restore_give_the_same_answers(quick_library, embedding_server, tmp_path, monkeypatch):
    backup, restore = re.findall(r"```sh\n(.*?)```", MANUAL.read_text().partition("## Backup")[2], re.DOTALL)[:2]
    quick_library.ingest(write(tmp_path / "in", {"a.md": prose("pump"), "b.md": prose("valve")}))
    before = quick_library.search("pump entry")
    shell(backup, tmp_path)

    monkeypatch.delenv("KP_DATABASE_URL")
    store = Store(Settings(data_dir=tmp_path / "restored"))
    embedding_server.texts.clear()
    try:
        shell(restore + "kp verify", tmp_path)
        assert embedding_server.texts == []
        assert Library(store, "default").search("pump entry") == before
    finally:
        store.close()
        store.cluster.stop()


def released_store(store, dump, folder, change="SELECT"):
    """Load a dump of a released format, apply an SQL statement to it as it is, and open it."""
    (folder / "dump.sql").write_bytes(gzip.decompress(dump.read_bytes()))
    (folder / "change.sql").write_text(change)
    shell('psql "$KP_DATABASE_URL" -qv ON_ERROR_STOP=1 -c "DROP SCHEMA kp CASCADE" -f dump.sql -f change.sql', folder)
    shell(
        f"mkdir -p data && tar -xzf '{dump.with_name(dump.name.replace('.sql.gz', '.blobs.tar.gz'))}' -C data", folder
    )
    return Store(store.settings)  # a new process would migrate it now


def test_the_upgrade_withdraws_unmasked_chunks_from_a_library_that_masks(store, tmp_path):
    masks = """UPDATE kp.libraries SET settings = settings || '{"pii_mask": true}'"""
    store = released_store(store, FORMATS / "0001.sql.gz", tmp_path, masks)
    library = Library(store, "handbook")
    assert rows(store, "SELECT FROM kp.chunks UNION ALL SELECT FROM kp.artefacts WHERE kind = 'chunks'") == []
    assert (library.search("年假", mode="sparse"), find_flaws(store)) == ([], [])
    work_off(store)
    assert library.search("年假", mode="sparse")[0].document_name == "员工休假制度.md"
    assert find_flaws(store) == []
    store.close()


def test_ocr_stays_off_in_a_released_library_and_finds_scans_in_a_new_one(store, tmp_path, embedding_server):
    store = released_store(store, FORMATS / "0001.sql.gz", tmp_path)
    for name in ("handbook", "new"):
        Library(store, name).configure(visual=False)
    with store.transaction() as db:
        assert {each.name: each.settings.ocr for each in libraries.every(db)} == {"handbook": False, "new": True}
    library = Library(store, "new")
    library.configure(embedding_profile=embedding_server.profile())
    put(store, {"scan.pdf": pdf_of(None)}, "new")
    assert [(hit.content, hit.ocr) for hit in library.search("ledger")] == [("Scanned ledger sheet 1", True)]
    assert library.documents()[0].unread_pages == ()
    store.close()


def test_the_upgrade_keeps_deleted_documents_and_lists_unread_pages(store, tmp_path):
    change = """
        UPDATE kp.documents SET is_deleted = true, retired_at = now() - interval '1 year' WHERE name = 'broken.pdf';
        UPDATE kp.documents SET recipe = recipe || '{"ocr": false, "visual": false}',
            summary = summary || '{"scan_pages": [2], "notes": [{"code": "scans_not_searchable", "message": "..."}]}'
        WHERE name = 'travel-policy.pdf'
    """
    store = released_store(store, FORMATS / "0001.sql.gz", tmp_path, change)
    library = Library(store, "handbook")
    assert (collect_garbage(store).deleted_versions, [each.name for each in library.deleted()]) == (0, ["broken.pdf"])
    [scanned] = [document for document in library.documents() if document.unread_pages]
    assert [note.partition(":")[0] for note in scanned.notes] == ["unread_pages"]
    store.close()


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("*.sql.gz")), ids=lambda path: path.name)
def test_a_released_format_opens_whole_and_can_be_searched_and_changed(store, dump, tmp_path):
    store = released_store(store, dump, tmp_path)
    library = Library(store, "handbook")

    assert [(d.name, d.version, d.status, d.is_current) for d in library.documents(all_versions=True)] == [
        ("broken.pdf", 1, "failed", False),
        ("cold-room.md", 1, "ready", False),
        ("cold-room.md", 2, "ready", True),
        ("travel-policy.pdf", 1, "ready", True),
        ("员工休假制度.md", 1, "ready", True),
    ]
    hit = library.search("How much can I spend on a hotel in Shanghai?", where={"team": "hr"})[0]
    assert (hit.document_name, hit.page_from, hit.table_json.rows[1]) == (
        "travel-policy.pdf",
        2,
        ("Shanghai", "700", "180"),
    )
    assert (
        search_workspace(store, "office", Question(query="年假", mode="sparse")).hits[0].document_name
        == "员工休假制度.md"
    )
    assert find_flaws(store) == []

    cached = {row["passage"] for row in rows(store, "SELECT passage FROM kp.vectors")}
    results = library.backfill()
    new = {row["passage"] for row in rows(store, "SELECT passage FROM kp.vectors")} - cached
    assert [result.status for result in results] == ["ready"] * 3
    assert sum(result.embedded for result in results) == len(new) < sum(result.chunks for result in results)
    assert library_info(store, "handbook").stale_strategy_docs == 0

    assert library.restore("cold-room.md", 1).status == "ready"
    assert rows(store, "SELECT DISTINCT version FROM current_chunks WHERE document_name = 'cold-room.md'") == [
        {"version": 3}
    ]
    store.close()


def test_the_upgrade_halves_cached_vectors_and_those_of_the_index(store, tmp_path):
    copy = "CREATE TABLE public.before AS SELECT profile, passage, embedding AS whole FROM kp.vectors"
    store = released_store(store, FORMATS / "0001.sql.gz", tmp_path, copy)
    Library(store, "handbook")
    moved = "SELECT embedding::public.vector <-> whole AS by FROM before LEFT JOIN kp.vectors USING (profile, passage)"
    assert 0 < max(row["by"] for row in rows(store, moved)) < 0.001
    columns = "SELECT udt_name FROM information_schema.columns WHERE column_name = 'embedding'"
    assert {row["udt_name"] for row in rows(store, columns)} == {"halfvec"}
    assert rows(store, "SELECT FROM pg_indexes WHERE tablename ~ '^search_' AND indexdef ~ 'hnsw.*halfvec_ip_ops'")
    store.close()


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("*.sql.gz")), ids=lambda path: path.name)
def test_an_old_index_is_ranked_as_a_new_one_though_the_server_limits_statements(store, dump, tmp_path):
    slow = """
        CREATE FUNCTION public.slow() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN IF NEW.version_num = '0007' THEN PERFORM pg_sleep(1.2); END IF; RETURN NEW; END $$;
        CREATE TRIGGER slow BEFORE UPDATE ON kp.alembic_version FOR EACH ROW EXECUTE FUNCTION public.slow();
        DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET statement_timeout = 1000', current_database()); END $$
    """
    store = released_store(store, dump, tmp_path, slow)
    library = Library(store, "handbook")
    assert library.search("上海 hotel in the travel policy", explain=True)[0].explanation["document"] > 0
    assert library.search("員工休假", mode="sparse")[0].document_name == "员工休假制度.md"
    assert (
        library.search("seven hundred", mode="sparse")[0].document_name == "travel-policy.pdf"
    )  # only folded terms say so
    store.close()
