import pytest

from knowledge_pipeline.api.ingest import offers_of
from knowledge_pipeline.api.sources import sync_folders
from knowledge_pipeline.api.waiter import waiting
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline_tests.installation import kp, prose, put, work_off, write


def sync(store, *folders, prefix="", metadata=None):
    with waiting(store) as waiter:
        results = sync_folders(store, "default", folders, prefix, metadata, waiter=waiter)
    return {result.name: result.status for result in results}


def ingest_quickly(store, folder, prefix=""):
    admit(store, "default", offers_of(store, [folder], prefix))
    work_off(store)


@pytest.mark.slow
def test_the_command_reports_changed_renamed_and_removed_files(store, quick_library, tmp_path):
    folder = write(tmp_path / "docs", {name: prose(name) for name in ("edited.md", "kept.md", "old.md", "removed.md")})
    ingest_quickly(store, folder)
    write(folder, {"edited.md": prose("edited.md", 4)})
    (folder / "old.md").rename(folder / "new.md")
    (folder / "removed.md").unlink()
    done = kp("ingest", folder / ".." / "docs", "--sync", "--json")
    assert done.status == 0
    assert [(line["name"], line["status"], line["embedded"]) for line in done.lines] == [
        ("edited.md", "ready", 1),
        ("kept.md", "skipped", 0),
        ("new.md", "ready", 0),
        ("old.md", "deleted", 0),
        ("removed.md", "deleted", 0),
    ]
    assert [document.name for document in quick_library.documents()] == ["edited.md", "kept.md", "new.md"]


@pytest.mark.slow
def test_unchanged_files_are_not_read_unless_something_else_is_asked_of_them(
    store, quick_library, tmp_path, monkeypatch
):
    folder = write(tmp_path / "docs", {"a.md": "Alpha.", "b.md": "Beta."})
    ingest_quickly(store, folder)
    sync(store, folder)
    read = set()
    monkeypatch.setattr(Upload, "read", lambda self, size, real=Upload.read: read.add(self.name) or real(self, size))
    assert sync(store, folder) == {"a.md": "skipped", "b.md": "skipped"}
    assert read == set()
    quick_library.delete("a.md")
    assert sync(store, folder) == {"a.md": "ready", "b.md": "skipped"}
    assert read == {"a.md"}
    sync(store, folder, metadata={"team": "hr"})
    assert [document.metadata for document in quick_library.documents()] == [{"team": "hr"}] * 2


def test_only_documents_that_this_folder_and_prefix_named_are_deleted(store, quick_library, tmp_path):
    folder = write(tmp_path / "docs", {"kept.md": "Kept.", "sub/gone.md": "Gone.", "replaced.md": "First."})
    ingest_quickly(store, folder, "p")
    ingest_quickly(store, folder, "q")
    ingest_quickly(store, folder / "sub", "p")
    ingest_quickly(store, write(tmp_path / "docs2", {"other.md": "Other."}), "p")
    put(store, {"p/replaced.md": "From elsewhere."})
    (folder / "sub/gone.md").unlink()
    (folder / "replaced.md").unlink()
    assert sync(store, folder, prefix="p/") == {"p/kept.md": "skipped", "p/sub/gone.md": "deleted"}


def test_an_empty_or_missing_folder_deletes_nothing(store, quick_library, tmp_path):
    folder = write(tmp_path / "docs", {"a.md": "Alpha."})
    ingest_quickly(store, folder)
    (folder / "a.md").unlink()
    assert sync(store, folder) == {str(folder): "failed"}
    folder.rmdir()
    with pytest.raises(UsageError, match="nothing was deleted"):
        sync(store, folder)
    assert [document.name for document in quick_library.documents()] == ["a.md"]


def test_a_file_that_is_now_refused_keeps_its_document(store, quick_library, tmp_path):
    folder = write(tmp_path / "docs", {"a.md": "Alpha."})
    ingest_quickly(store, folder)
    write(folder, {"a.md": ""})
    assert sync(store, folder) == {"a.md": "rejected"}
    assert [document.status for document in quick_library.documents()] == ["ready"]
