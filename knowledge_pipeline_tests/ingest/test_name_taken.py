"""A folder, a source or a chat log does not take the place of another's text."""

import json
import uuid

import fsspec
import pytest

from knowledge_pipeline.api.ingest import import_chat, ingest, offers_of
from knowledge_pipeline.api.sources import follow
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.sources import remote
from knowledge_pipeline.ingest.intake.sources.inbox import sweep_inbox
from knowledge_pipeline.ingest.intake.sources.source import sweep_sources
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline_tests.installation import kp_here, offer, rows, work_off, write

pytestmark = pytest.mark.usefixtures("quick_library")


@pytest.fixture
def folders(store, quick_library, tmp_path):
    """Two folders with a README.md each. The first is ingested."""
    first, second = (write(tmp_path / name, {"README.md": f"About {name}."}) for name in ("甲 first", "second"))
    admit(store, "default", offers_of(store, [first]))
    work_off(store)
    return first, second


def searchable(store):
    work_off(store)
    return {row["document_name"]: row["content"] for row in rows(store, "SELECT * FROM current_chunks")}


def outcomes(changes):
    return [getattr(change.outcome, "code", "admitted") for change in changes]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--sync",)])
def test_a_second_folder_is_refused_the_name_until_it_is_told_to_replace(store, folders, flags):
    first, second = folders
    done = kp_here("ingest", second, "--json", *flags)
    [error] = [line["error"] for line in done.lines]
    assert (done.status, error["code"], searchable(store)) == (1, "name_taken", {"README.md": "About 甲 first."})
    assert all(word in error["message"] for word in (str(first / "README.md"), "--prefix", "--replace"))

    [line] = kp_here("ingest", second, "--json", "--replace", *flags).lines
    assert (line["version"], line["replaced"]) == (2, str(first / "README.md"))
    assert searchable(store) == {"README.md": "About second."}


def test_a_prefix_keeps_both(store, folders):
    admit(store, "default", offers_of(store, [folders[1]], "second"))
    assert searchable(store) == {"README.md": "About 甲 first.", "second/README.md": "About second."}


@pytest.mark.parametrize("way", ["named", "uploaded", "moved"])
def test_a_named_file_an_upload_or_a_moved_folder_is_the_next_version_and_says_so(store, folders, way):
    first, second = folders
    if way == "moved":
        (first / "README.md").unlink()
    given = second / "README.md" if way == "named" else second
    uploads = [Upload.of_bytes("README.md", b"About second.")] if way == "uploaded" else offers_of(store, [given])
    [result] = ingest(store, "default", uploads)
    assert (result.version, result.replaced) == (2, str(first / "README.md"))
    assert result.notes[0].startswith("replaced: ")
    assert searchable(store) == {"README.md": "About second."}


def test_an_edited_file_is_the_next_version_however_its_folder_is_spelt(store, folders, tmp_path):
    write(folders[0], {"README.md": "Edited."})
    (tmp_path / "link").symlink_to(folders[0])
    [result] = ingest(store, "default", offers_of(store, [tmp_path / "link"]))
    assert (result.version, result.replaced) == (2, None)


def test_a_folder_does_not_take_the_name_of_an_upload(store, tmp_path):
    offer(store, {"README.md": "Uploaded."})
    with pytest.raises(IngestError, match="came from an upload"):
        admit(store, "default", offers_of(store, [write(tmp_path / "in", {"README.md": "Other."})]))


def test_the_inbox_does_not_take_the_name_either(store, folders):
    write(store.settings.data_dir / "inbox" / "default", {"README.md": "Dropped."})
    assert outcomes(sweep_inbox(store)) == ["name_taken"]


def test_a_second_source_waits_for_the_name_without_reading_its_file_again(store, quick_library, monkeypatch):
    files, urls = fsspec.filesystem("memory"), [f"memory://{uuid.uuid4()}" for _ in range(2)]
    for url in urls:
        files.pipe({f"{url}/README.md": url.encode(), f"{url}/{url[-8:]}.md": b"Kept."})
        follow(store, "default", url, SourceOptions())
    assert sorted(outcomes(sweep_sources(store))) == ["admitted"] * 3 + ["name_taken"]
    assert [each.error.code for each in quick_library.documents() if each.status == "rejected"] == ["name_taken"]
    with monkeypatch.context() as patch:
        patch.setattr(remote.RemoteFolder, "open", None)
        assert list(sweep_sources(store)) == []

    files.rm(f"{urls[0]}/README.md")
    assert outcomes(sweep_sources(store)) == ["admitted"]
    assert searchable(store)["README.md"] == urls[1]
    assert {each.status for each in quick_library.documents()} == {"ready"}


@pytest.mark.slow
def test_a_source_replaces_when_told_and_a_copy_is_refused_once_the_files_differ(store, folders):
    first, second = folders
    write(second, {"README.md": (first / "README.md").read_text()})
    for folder in (first, second):
        follow(store, "default", str(folder), SourceOptions())
    list(sweep_sources(store))
    write(first, {"README.md": "Edited."})
    assert outcomes(sweep_sources(store)) == ["admitted", "name_taken"]
    assert kp_here("source", "sync", second, "--replace").status == 0
    assert searchable(store) == {"README.md": "About 甲 first."}


def log(topic, count):
    return json.dumps([{"time": "2025-01-02 10:00", "sender": "ops", "text": f"{topic} {n}"} for n in range(count)])


def slices(store):
    return sorted(searchable(store))


@pytest.mark.slow
def test_a_chat_log_that_would_drop_messages_is_refused_until_it_is_told_to_replace(store, quick_library, tmp_path):
    write(tmp_path, {"jan/team.json": log("january", 120), "feb/team.json": log("february", 3)})
    import_chat(store, "default", Upload.of_path("team.json", tmp_path / "jan/team.json"))
    done = kp_here("import-chat", tmp_path / "feb/team.json", "--json")
    [error] = [line["error"] for line in done.lines]
    assert (done.status, error["code"], len(slices(store))) == (1, "name_taken", 3)
    assert all(words in error["message"] for words in ("120 of the 120", "jan/team.json", "--prefix", "--replace"))

    lines = kp_here("import-chat", tmp_path / "feb/team.json", "--json", "--replace").lines
    assert [line["status"] for line in lines] == ["ready", "deleted", "deleted"]
    assert (slices(store), quick_library.search("january", mode="sparse")) == (["team/0001.md"], [])


def test_a_longer_chat_log_is_taken_and_a_shorter_one_is_not(store):
    def upload(count, name="team.json"):
        return import_chat(store, "default", Upload.of_bytes(name, log("note", count).encode()))

    upload(60)
    work_off(store)
    assert [result.status for result in upload(101)] == ["skipped", "pending", "pending"]
    with pytest.raises(IngestError, match="lacks 1 of the 101 messages"):
        upload(100)
    upload(1, "old/team.json")
    assert slices(store) == ["old/team/0001.md", "team/0001.md", "team/0002.md", "team/0003.md"]
