"""No way in reads the data folder, apart from the inbox, or an export."""

import pytest

from knowledge_pipeline.api.admin.reports import export_library
from knowledge_pipeline.api.ingest import ingest, offers_of
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.sources import follow, sync_folders, sync_sources
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline_tests.installation import put, write
from knowledge_pipeline_tests.parsing.office.files import zipped

USERS = ["data/docs/mine.txt", "notes.txt", "out/readme.txt", "pack.zip/out/readme.txt"]


@pytest.fixture
def project(store, quick_library, tmp_path):
    """A folder with the data folder, an export, an archive of that export, and a user's files among them."""
    put(store, {"pay.txt": "Salaries."}, readers=["hr"])
    export_library(store, "default")
    export_library(store, "default", tmp_path / "out")
    write(tmp_path, {name: f"Text of {name}." for name in USERS[:3]})
    write(tmp_path, {"data/service.json": '{"token": "kp_secret"}', "data/inbox/hr/cv.txt": "A dropped file."})
    files = (path for path in (tmp_path / "out").rglob("*") if path.is_file())
    return write(tmp_path, {"pack.zip": zipped({str(path.relative_to(tmp_path)): path.read_text() for path in files})})


@pytest.mark.parametrize("way", ["ingest", "sync", "source"])
def test_a_folder_gives_only_the_users_files(store, project, way):
    if way == "ingest":
        ingest(store, "other", offers_of(store, [project]))
    elif way == "sync":
        sync_folders(store, "other", [project])
    else:
        follow(store, "other", str(project), SourceOptions())
        sync_sources(store, "other")
    assert [document.name for document in Library(store, "other").documents()] == USERS


def test_our_files_are_refused_by_name_and_through_links_but_the_inbox_is_not(store, project):
    (project / "links").mkdir()
    (project / "links/a.json").symlink_to(project / "data/service.json")
    paths = ["data/service.json", "out/source/pay.txt", "data/libraries/default/parsed", "links", "data/inbox/hr"]
    results = ingest(store, "other", offers_of(store, [project / path for path in paths]))
    assert [result.name for result in results if not result.error] == ["cv.txt"]
    assert all("data folder or of an export" in result.error.message for result in results[:-1])
    with pytest.raises(UsageError, match="never read"):
        follow(store, "other", str(project / "out/source"), SourceOptions())
