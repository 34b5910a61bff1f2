"""What users have stored opens again: from a backup, and from the dump of every released format."""

import gzip
import os
import re
import subprocess
from pathlib import Path

import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.search import Question, search_workspace
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.programs import postgres_bin
from knowledge_pipeline_tests.installation import KP, prose, rows, write

MANUAL = Path(__file__).parents[2] / "docs" / "storage.md"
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
    backup, restore = re.findall(r"```sh\n(.*?)```", MANUAL.read_text().partition("## Backup")[2], re.DOTALL)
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


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("*.sql.gz")), ids=lambda path: path.name)
def test_a_released_format_opens_whole_and_can_be_searched_and_changed(store, dump, tmp_path):
    load_format(dump.name.partition(".")[0], tmp_path)
    store = Store(store.settings)  # a new process would migrate it now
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

    assert library.restore("cold-room.md", 1).status == "ready"
    assert rows(store, "SELECT DISTINCT version FROM current_chunks WHERE document_name = 'cold-room.md'") == [
        {"version": 3}
    ]
    store.close()
