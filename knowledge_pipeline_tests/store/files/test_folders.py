"""The data folder is closed to other users, and only a command that adds something creates it."""

import stat

import psycopg
import pytest

from knowledge_pipeline import IngestError, open_library
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.folders import close_data_folder, subfolder
from knowledge_pipeline_tests.installation import kp, kp_here, offer, put, with_settings, write


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def open_up(folder):
    """Give everything the modes that the usual umask gives."""
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


def open_to_others(folder):
    """List the files that another user could read, if they could reach `folder`."""
    if not mode(folder) & 0o011:
        return []
    files = [path.name for path in folder.iterdir() if path.is_file() and mode(path) & 0o044]
    return files + [name for path in folder.iterdir() if path.is_dir() for name in open_to_others(path)]


def test_a_new_data_folder_is_closed_and_an_existing_one_is_closed_by_any_command(store, quick_library):
    put(store, {"a.md": "Tides."})
    assert (kp_here("export").status, mode(store.settings.data_dir)) == (0, 0o700)
    open_up(store.settings.data_dir)
    assert {"original", "chunks.jsonl"} <= set(open_to_others(store.settings.data_dir))
    Store(store.settings).connect().close()
    assert mode(store.settings.data_dir) == 0o700


def test_a_folder_that_holds_the_users_own_files_keeps_its_mode_while_ours_are_closed(store, quick_library):
    folder = write(store.settings.data_dir, {"sales.csv": "a,b", "dagster/up.log": "names"})
    open_up(folder)
    Store(store.settings).connect().close()
    put(store, {"a.md": "Tides."})
    assert (kp_here("export").status, kp_here("report").status) == (0, 0)
    assert (mode(folder), open_to_others(folder)) == (0o755, ["sales.csv"])


def test_an_empty_folder_that_the_user_made_is_closed_once_it_is_used(tmp_path):
    open_up(write(tmp_path, {"README.md": "The data folder."}))
    close_data_folder(tmp_path)
    assert mode(tmp_path) == 0o755
    subfolder(tmp_path, "inbox")
    assert mode(tmp_path) == 0o700


def test_an_inbox_that_is_a_link_stays_shared_but_blobs_behind_a_link_do_not(tmp_path):
    open_up(write(tmp_path, {"drop/a.md": "Tides.", "disk/original": "Tides.", "data/README.md": ""}))
    (tmp_path / "data/inbox").symlink_to(tmp_path / "drop")
    (tmp_path / "data/blobs").symlink_to(tmp_path / "disk")
    close_data_folder(tmp_path / "data")
    assert [mode(tmp_path / name) for name in ("data", "drop", "disk")] == [0o700, 0o755, 0o700]


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_local_blob_folder_is_closed_too(store, tmp_path, monkeypatch, scheme):
    folder = write(tmp_path / "disk", {"notes.txt": "The user's own."})
    open_up(folder)
    store = with_settings(monkeypatch, KP_BLOB_URL=f"{scheme}{folder}")
    offer(store, {"a.md": "Tides."})
    assert open_to_others(folder) == ["notes.txt"]
    open_up(folder)
    Store(store.settings).connect().close()
    assert open_to_others(folder) == ["notes.txt"]
    store.close()


READING = {
    "search tides": 1,
    "search tides -w office": 1,
    "documents": 1,
    "library list": 0,
    "library show": 1,
    "workspace list": 0,
    "ruleset list": 0,
    "token list": 0,
    "source list": 1,
    "backfill": 1,
    "delete a.md": 1,
    "export": 1,
    "report": 1,
    "verify": 1,
    "gc": 1,
    "mcp": 1,
}


@pytest.mark.parametrize(("command", "status"), READING.items())
def test_a_command_that_adds_nothing_creates_no_store(tmp_path, monkeypatch, command, status):
    monkeypatch.setenv("KP_DATA_DIR", str(tmp_path / "data"))
    done = kp_here(*command.split())
    assert (done.status, done.stdout, list(tmp_path.iterdir())) == (status, "", [])
    assert f"no store in {tmp_path / 'data'}" in done.stderr


def test_doctor_down_and_python_create_no_store_and_a_store_above_is_named(tmp_path, monkeypatch):
    (tmp_path / "data/postgres/cluster").mkdir(parents=True)
    folder = tmp_path / "notebooks" / "data"
    monkeypatch.setenv("KP_DATA_DIR", str(folder))
    assert [kp_here(command).status for command in ("doctor", "down")] == [0, 0]
    library = open_library("handbook")
    for call in (lambda: library.search("tides"), library.documents):
        with pytest.raises(IngestError, match=f"Did you mean KP_DATA_DIR={tmp_path / 'data'}"):
            call()
    assert not folder.parent.exists()


@pytest.mark.slow
def test_an_empty_database_stays_empty_until_a_library_is_created(store):
    with psycopg.connect(store.url, autocommit=True) as db:
        db.execute("DROP SCHEMA kp CASCADE")
        assert "no store in the database" in kp("search", "tides").stderr
        assert db.execute("SELECT to_regnamespace('kp')").fetchone() == (None,)
    assert "Creating a new store in the database" in kp("library", "set", "handbook").stderr
    assert not store.settings.data_dir.exists()
