import itertools
import math
import os
import socket
import time
import uuid
from types import SimpleNamespace

import fsspec
import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.sources import follow, list_sources, sync_sources, unfollow
from knowledge_pipeline.api.waiter import Waiter
from knowledge_pipeline.errors import ErrorCode, Fault, IngestError, UsageError
from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.intake.sources import local, remote, source, sweep
from knowledge_pipeline.ingest.intake.sources.source import source_url, sweep_sources
from knowledge_pipeline.ingest.intake.sources.sweep import Sweep
from knowledge_pipeline.ingest.labels.rules import Rules
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.ingest.queue.attempts import Reported
from knowledge_pipeline.ingest.versions.deletion import delete_library
from knowledge_pipeline.store.intake import seen
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline_tests.installation import kp_here, offer, prose, rows, with_settings, work_off, write
from knowledge_pipeline_tests.shared_servers import ACCESS_KEY, SECRET_KEY, s3_environment, serving_s3

MIRROR = SourceOptions(mirror_deletions=True)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with serving_s3(tmp_path_factory.mktemp("s3")) as server:
        yield server


class Tree:
    """A local folder, or one on fsspec's `memory` back end, with the methods of a bucket."""

    def __init__(self, url):
        self.url = url
        self.files, self.root = fsspec.url_to_fs(url, auto_mkdir=True)
        self.files.makedirs(self.root)

    def put(self, contents):
        for name, text in contents.items():
            self.files.pipe_file(f"{self.root}/{name}", text.encode())

    def remove(self, name):
        self.files.rm_file(f"{self.root}/{name}")


@pytest.fixture
def folder(tmp_path):
    return Tree((tmp_path / "followed").as_uri())


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.slow), "other"])
def place(request):
    if request.param == "bucket":
        return request.getfixturevalue("s3").bucket()
    return Tree(f"memory://{uuid.uuid4()}") if request.param == "other" else request.getfixturevalue("folder")


@pytest.fixture
def reads(monkeypatch):
    paths = []
    for kind in (local.Folder, remote.RemoteFolder):

        def read(self, file, at_most, real=kind.open):
            paths.append(file.path)
            return real(self, file, at_most)

        monkeypatch.setattr(kind, "open", read)
    return paths


def swept(store, seconds=600):
    def told(event):
        if isinstance(event, Fault):
            return event.message
        if isinstance(event.outcome, Fault):
            return f"! {event.name}"
        return f"+ {event.name}" if isinstance(event.outcome, Admission) else f"- {event.name}"

    return [told(event) for event in sweep_sources(store, seconds)]


def swept_in_steps(store, library="default"):
    """A whole listing, by sweeps that are each out of time from the start."""
    steps = [swept(store, seconds=0)]
    while list_sources(store, library)[0].status == "listing":
        steps.append(swept(store, seconds=0))
        assert len(steps) < 50
    return steps


def names(store, library="default"):
    return [document.name for document in Library(store, library).documents()]


def test_new_changed_and_removed_files_are_mirrored_and_unchanged_ones_not_read(store, place, reads):
    place.put({"a.md": "Alpha.", "hr/休假.md": "Ten days.", "kept.md": "Kept.", ".hidden/x.md": "No."})
    follow(store, "default", place.url, MIRROR)
    assert swept(store) == ["+ a.md", "+ hr/休假.md", "+ kept.md"]
    assert Library(store, "default").documents()[0].source == f"{place.url}/a.md"
    assert len(reads) == 3
    reads.clear()
    assert swept(store) == []
    place.put({"a.md": "Omega.", "new.md": "New."})
    place.remove("hr/休假.md")
    assert swept(store) == ["+ a.md", "+ new.md", "- hr/休假.md"]
    assert reads == ["a.md", "new.md"]
    assert names(store) == ["a.md", "kept.md", "new.md"]


def test_a_listing_resumes_in_the_next_sweep_and_deletes_only_once_it_is_complete(store, place):
    paths = ["a b.md", "a-b.md", "a.md", "a/b.md", "a/c/d.md", "a0.md", "z.md"]
    place.put({path: path for path in paths})
    follow(store, "default", place.url, MIRROR)
    steps = swept_in_steps(store)
    assert sorted(step for step in steps if step) == [[f"+ {path}"] for path in paths]
    place.remove("a b.md")
    place.put({"z.md": "Changed."})
    assert [step for step in swept_in_steps(store) if step] == [["+ z.md"], ["- a b.md"]]
    assert not any(swept_in_steps(store))


def test_a_place_that_is_suddenly_empty_deletes_nothing(store, place):
    place.put({"a.md": "Alpha.", "b.md": "Beta.", ".keep": "x"})
    follow(store, "default", place.url, MIRROR)
    swept(store)
    place.remove("a.md")
    place.remove("b.md")
    for _ in range(2):
        assert "nothing was deleted" in swept(store)[0]
    assert names(store) == ["a.md", "b.md"]
    assert list_sources(store, "default")[0].status == "failed"
    place.put({"a.md": "Alpha."})
    assert swept(store) == ["- b.md"]
    assert list_sources(store, "default")[0].status == "current"


def test_a_listing_that_fails_in_part_admits_the_rest_and_deletes_nothing(store, folder, monkeypatch):
    folder.put({"gone.md": "Gone.", "locked/a.md": "Alpha."})
    follow(store, "default", folder.url, MIRROR)
    swept(store)
    folder.remove("gone.md")
    folder.put({"new.md": "New."})

    def scandir(path, real=os.scandir):  # modes do not stop root
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert swept(store) == ["+ new.md", f"{folder.root}/locked cannot be listed: Permission denied"]
    assert names(store) == ["gone.md", "locked/a.md", "new.md"]


def test_deletions_are_not_mirrored_unless_asked(store, folder):
    folder.put({"a.md": "Alpha.", "b.md": "Beta."})
    follow(store, "default", folder.url, SourceOptions())
    swept(store)
    folder.remove("a.md")
    assert swept(store) == []
    assert names(store) == ["a.md", "b.md"]


def test_only_the_sources_own_documents_are_deleted(store, folder):
    offer(store, {"uploaded.md": "By hand."})
    folder.put({"own.md": "Own.", "replaced.md": "From the source.", "kept.md": "Kept."})
    follow(store, "default", folder.url, MIRROR)
    swept(store)
    offer(store, {"replaced.md": "From elsewhere, later."})
    folder.remove("own.md")
    folder.remove("replaced.md")
    assert swept(store) == ["- own.md"]
    assert names(store) == ["kept.md", "replaced.md", "uploaded.md"]


def test_a_name_that_two_sources_have_lasts_while_either_does(store, folder, tmp_path):
    other = Tree((tmp_path / "other").as_uri())
    for tree in (folder, other):
        tree.put({"both.md": tree.url, "kept.md": "Kept."})
        follow(store, "default", tree.url, MIRROR)
    swept(store)
    folder.remove("both.md")
    assert swept(store) + swept(store) == ["- both.md", "+ both.md"]
    assert Library(store, "default").documents()[0].source == f"{other.url}/both.md"


def test_a_renamed_file_is_neither_parsed_nor_encoded_again(store, quick_library, embedding_server, folder):
    folder.put({"old.md": prose("turbine")})
    follow(store, "default", folder.url, MIRROR)
    swept(store)
    work_off(store)
    encoded = len(embedding_server.texts)
    folder.files.mv(f"{folder.root}/old.md", f"{folder.root}/archive/new.md")
    assert swept(store) == ["+ archive/new.md"]
    reports = {outcome.stage: outcome.report.facts for outcome in work_off(store) if isinstance(outcome, Reported)}
    assert (reports["pages"]["parsed"], len(embedding_server.texts)) == (False, encoded)
    assert swept(store) == ["- old.md"]
    assert {hit.document_name for hit in quick_library.search("turbine", mode="sparse")} == {"archive/new.md"}


@pytest.mark.parametrize(
    ("include", "exclude", "taken"),
    [
        (["*.md"], [], ["A.MD", "docs/b.md", "docs/drafts/c.md"]),
        (["**/*.md"], ["drafts"], ["A.MD", "docs/b.md"]),
        (["docs/*.md", "*.txt"], [], ["docs/b.md", "e.txt"]),
        (["./docs/"], ["docs/drafts/*"], ["docs/b.md"]),
        ([], ["docs/**"], ["A.MD", "e.txt"]),
    ],
)
def test_patterns_choose_files_as_in_gitignore_whatever_their_case(include, exclude, taken):
    selects = Rules(SourceOptions(include=tuple(include), exclude=tuple(exclude))).selects
    assert list(filter(selects, ["A.MD", "docs/b.md", "docs/drafts/c.md", "e.txt"])) == taken


def test_narrower_patterns_drop_refusals_but_delete_no_document(store, folder):
    folder.put({"a.md": "Alpha.", "b.txt": "Beta.", "film.mp4": "x"})
    follow(store, "default", folder.url, SourceOptions("shared/", mirror_deletions=True))
    assert swept(store) == ["+ shared/a.md", "+ shared/b.txt", "! shared/film.mp4"]
    follow(store, "default", f"{folder.root}/", SourceOptions("shared", include=("*.md",), mirror_deletions=True))
    assert swept(store) == []
    assert names(store) == ["shared/a.md", "shared/b.txt"]
    assert len(list_sources(store, "default")) == 1


def test_a_source_is_listed_no_more_often_than_asked_and_not_after_its_removal(store, folder):
    follow(store, "default", folder.url, SourceOptions(every=3600))
    swept(store)
    folder.put({"a.md": "Alpha."})
    assert swept(store) == []
    follow(store, "default", folder.url, MIRROR)
    assert swept(store) == ["+ a.md"]
    unfollow(store, "default", folder.root)
    folder.put({"b.md": "Beta."})
    assert swept(store) == []
    assert names(store) == ["a.md"]


def test_a_deleted_library_follows_nothing_even_when_it_is_made_again(store, folder):
    follow(store, "default", folder.url, MIRROR)
    delete_library(store, "default")
    ensure_library(store, "default")
    folder.put({"a.md": "Alpha."})
    assert swept(store) == []


def test_a_large_source_holds_up_no_other(store, folder, tmp_path):
    folder.put({f"{number}.md": str(number) for number in range(5)})
    follow(store, "default", folder.url, MIRROR)
    follow(store, "small", str(write(tmp_path / "small", {"only.md": "One."})), MIRROR)
    assert [swept(store, seconds=0) for _ in range(3)] == [["+ 0.md"], ["+ only.md"], ["+ 1.md"]]


@pytest.mark.parametrize(
    "url",
    [
        "s3://AKIAEXAMPLE:hunter2@bucket/docs",
        "s3://AKIAEXAMPLE:hunt/hunter2@bucket/docs",
        "sftp://me:hunter2@127.0.0.1/docs",
        "https://hunter2@127.0.0.1/docs",
        "az://container/docs?sig=hunter2",
        "zip://docs::ftp://me:hunter2@127.0.0.1/a.zip",
    ],
)
def test_a_url_with_credentials_is_refused_without_being_repeated(url):
    with pytest.raises(UsageError) as refusal:
        source_url(url)
    assert "hunter2" not in refusal.value.message


def test_a_source_has_one_spelling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spellings = ["my docs", "./my docs/", "x/../my docs", f"file://{tmp_path}/my docs", f"file://{tmp_path}/my%20docs"]
    assert set(map(source_url, spellings)) == {(tmp_path / "my docs").as_uri()}
    assert source_url("S3://bucket/a@b/") == "s3://bucket/a@b"
    assert source_url("ftp://me@127.0.0.1:2121/a@b") == "ftp://me@127.0.0.1:2121/a@b"


@pytest.mark.parametrize(
    ("url", "remedy"), [("/no/such/folder", "no folder"), ("s4://bucket", "s3://"), ("s3://bucket/*.pdf", "--include")]
)
def test_a_mistyped_source_is_refused_with_a_remedy(store, url, remedy):
    with pytest.raises(IngestError, match=remedy):
        follow(store, "default", url, MIRROR)


def test_a_bucket_of_more_than_a_thousand_keys_is_followed_across_its_pages(store, s3, reads, monkeypatch):
    bucket = s3.bucket()
    keys = [f"docs/{number // 400}/{number:04}.txt" for number in range(1_050)]
    bucket.put({**dict.fromkeys(keys, "The same words."), "docs-old/other.txt": "Under another prefix."})
    follow(store, "default", f"{bucket.url}/docs", MIRROR)
    with monkeypatch.context() as patch:  # time is up in the first page, and again in the second
        steps = itertools.count(1)
        patch.setattr(source, "REQUEST_SECONDS", 600)
        patch.setattr(Sweep, "_is_late", lambda _: next(steps) % 510 == 0)
        admitted = swept_in_steps(store)
    assert len(admitted) == 3
    assert list(itertools.chain(*admitted)) == [f"+ {key.removeprefix('docs/')}" for key in keys]
    reads.clear()
    bucket.put({keys[-1]: "Other words."})
    bucket.remove(keys[0])
    bucket.remove(keys[1_020])
    assert sorted(swept(store)) == ["+ 2/1049.txt", "- 0/0000.txt", "- 2/1020.txt"]
    assert reads == ["2/1049.txt"]
    assert list_sources(store, "default")[0].files == len(names(store)) == 1_048


def test_wrong_credentials_delete_nothing_and_no_credentials_are_stored(store, s3):
    bucket = s3.bucket()
    bucket.put({"a.md": "Alpha."})
    follow(store, "default", bucket.url, MIRROR)
    swept(store)
    with s3_environment(s3.endpoint, secret="a-wrong-secret"):
        (fault,) = swept(store)
    assert "cannot be listed" in fault
    assert names(store) == ["a.md"]
    stored = str([rows(store, f"SELECT * FROM kp.{table}") for table in ("sources", "seen_files", "documents")])
    assert not any(secret in stored + fault for secret in (ACCESS_KEY, SECRET_KEY, "a-wrong-secret"))


def test_a_client_that_quotes_a_secret_in_its_error_is_not_repeated(store, monkeypatch):
    def ls(*_, **__):
        raise OSError(f"key {SECRET_KEY} was refused at https://me:hunter2@127.0.0.1/x?sig=hunter3")

    monkeypatch.setenv("SOME_SECRET_KEY", SECRET_KEY)
    monkeypatch.setattr(fsspec.get_filesystem_class("memory"), "ls", ls)
    follow(store, "default", "memory://x", MIRROR)
    assert swept(store) == ["memory://x cannot be listed: key *** was refused at https://***@127.0.0.1/x?***"]


def test_a_server_that_never_answers_does_not_hold_a_sweep(store, monkeypatch):
    monkeypatch.setattr(source, "REQUEST_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        follow(store, "default", f"ftp://127.0.0.1:{silent.getsockname()[1]}/docs", MIRROR)
        assert "did not answer" in swept(store, seconds=0.2)[0]


def test_originals_in_a_bucket_are_stored_read_and_freed(store, s3, monkeypatch):
    blobs = with_settings(monkeypatch, KP_BLOB_URL=f"{s3.bucket().url}/blobs").blobs
    sha = "ab" * 32
    assert (blobs.exists(sha), blobs.shas()) == (False, set())
    blobs.put(sha, b"original")
    with blobs.local_path(sha) as path:
        assert (path.read_bytes(), blobs.shas()) == (b"original", {sha})
    blobs.remove(sha)
    with pytest.raises(IngestError) as missing:
        blobs.read(sha)
    assert missing.value.code is ErrorCode.BLOB_MISSING


def test_a_blob_store_that_refuses_access_is_an_outage_and_not_a_lost_original(store, s3, monkeypatch):
    url = f"{s3.bucket().url}/blobs"
    with s3_environment(s3.endpoint, secret="a-wrong-secret"), pytest.raises(IngestError) as outage:
        with_settings(monkeypatch, KP_BLOB_URL=url).blobs.exists("ab" * 32)
    assert (outage.value.code, outage.value.retryable) == (ErrorCode.STORAGE_UNAVAILABLE, True)


@pytest.mark.slow
def test_the_command_waits_for_a_file_that_the_sensor_admitted_first(store, quick_library, folder):
    folder.put({"a.md": "Alpha."})
    follow(store, "default", folder.url, MIRROR)
    swept(store)
    assert [(line["name"], line["status"]) for line in kp_here("source", "sync", "--json").lines] == [("a.md", "ready")]


def test_a_sync_waits_for_a_file_that_was_written_a_moment_ago_and_names_one_that_still_grows(
    store, quick_library, tmp_path, monkeypatch
):
    folder = write(tmp_path / "drive", {"done.md": "Tides.", "growing.md": "Cranes."})
    follow(store, "default", str(folder), SourceOptions())

    def write_meanwhile(seconds):
        time.sleep(seconds)
        write(folder, {"growing.md": "More."})

    monkeypatch.setattr(sweep, "time", SimpleNamespace(monotonic=time.monotonic, sleep=write_meanwhile))
    monkeypatch.setattr(local, "QUIET_SECONDS", 3)
    done, growing = sync_sources(store, "default", waiter=Waiter(store, lease_token=1))
    assert (done.name, done.status, growing.status) == ("done.md", "pending", "rejected")
    assert "still being written" in growing.error.message


def test_an_unchanged_tree_of_small_folders_is_compared_in_one_query_and_no_row_is_loaded(store, tmp_path, monkeypatch):
    folder = write(tmp_path / "tree", {f"{n}/{n}.md": f"Note {n}." for n in range(30)})
    follow(store, "default", str(folder), MIRROR)
    assert len(swept(store)) == 30
    asked, compare = [], seen.admitted_signatures
    monkeypatch.setattr(sweep, "BATCH_SECONDS", math.inf)
    monkeypatch.setattr(seen, "admitted_signatures", lambda *given: asked.append(len(given[-1])) or compare(*given))
    monkeypatch.delattr(seen, "named")
    assert (swept(store), asked) == ([], [30])
