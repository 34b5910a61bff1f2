import io
import zipfile
from dataclasses import replace

import pytest

from knowledge_pipeline.api.ingest import ingest, offers_of, upload
from knowledge_pipeline.api.sources import follow, list_sources, sync_folders, sync_sources
from knowledge_pipeline.errors import Fault, IngestError
from knowledge_pipeline.ingest.intake.sources import local
from knowledge_pipeline.ingest.intake.sources.inbox import sweep_inbox
from knowledge_pipeline.ingest.intake.sources.source import sweep_sources
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline_tests.installation import eventually, kp_here, prose, rows, with_settings, work_off, write
from knowledge_pipeline_tests.parsing.office.files import zipped

FILES = {"a.md": prose("pump"), "../docs/b.md": prose("valve"), "plan.dwg": "x", "__MACOSX/._a.md": "x", "empty/": ""}
OUTCOMES = {"drive.zip/a.md": None, "drive.zip/docs/b.md": None, "drive.zip/plan.dwg": "unsupported"}


def outcomes(results):
    return {result.name: result.error and result.error.code for result in results}


def test_an_archive_is_a_folder_and_a_new_one_changes_only_what_differs(store, quick_library, tmp_path):
    def offer(files):
        write(tmp_path, {"drive.zip": zipped(files)})
        return ingest(store, "default", offers_of(store, [tmp_path / "drive.zip"], metadata={"team": "hr"}))

    assert outcomes(offer(FILES)) == OUTCOMES
    work_off(store)
    [hit] = quick_library.search("valve", mode="sparse", top_k=1)
    assert (hit.document_name, hit.metadata) == ("drive.zip/docs/b.md", {"team": "hr"})
    results = offer(FILES | {"a.md": prose("tank")})
    assert [(result.status, result.version) for result in results[:2]] == [("pending", 2), ("skipped", 1)]


def test_an_uploaded_archive_reports_each_file_and_a_bad_one_refuses_the_request(store, quick_library, monkeypatch):
    good = Upload.of_bytes("c.md", prose("tank").encode())
    with pytest.raises(IngestError, match=r"drive\.zip is corrupt"):
        upload(store, "default", [good, Upload.of_bytes("drive.zip", zipped(FILES)[:-30])])
    small = with_settings(monkeypatch, KP_MAX_UNPACKED_MB=1)
    with pytest.raises(IngestError, match="KP_MAX_UNPACKED_MB"):
        upload(small, "default", [Upload.of_bytes("big.zip", zipped({"a.txt": "x" * 2_000_000}))])
    assert quick_library.documents() == []
    results = upload(store, "default", [good, Upload.of_bytes("drive.zip", zipped(FILES))])
    assert outcomes(results) == {"c.md": None} | OUTCOMES


def test_an_archive_in_the_inbox_is_taken_once(store, quick_library):
    write(store.settings.data_dir / "inbox" / "default", {"drive.zip": zipped(FILES)})
    changes = eventually(lambda: list(sweep_inbox(store)))
    assert {each.name: each.outcome.code if isinstance(each.outcome, Fault) else None for each in changes} == OUTCOMES
    assert list(sweep_inbox(store)) == []


def test_names_that_windows_wrote_in_chinese_are_read(store, quick_library):
    buffer, name = io.BytesIO(), "员工手册.md".encode("gbk")
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("x" * len(name), prose("pump"))
    data = buffer.getvalue().replace(b"x" * len(name), name)
    assert outcomes(upload(store, "default", [Upload.of_bytes("a.zip", data)])) == {"a.zip/员工手册.md": None}


def pack(files, **labels):
    return replace(Upload.of_bytes("pack.zip", zipped(files)), **labels)


def statuses(results):
    return {result.name.removeprefix("pack.zip/"): result.status for result in results}


def readers(library):
    return {info.name.removeprefix("pack.zip/"): info.readers for info in library.documents()}


@pytest.fixture(params=["upload", "mirrored", "--sync"])
def offer(request, store, quick_library, tmp_path):
    """Give the library `pack.zip` with these files, in one of the ways in which a removed file loses its document."""
    (folder := tmp_path / "drive").mkdir()
    if request.param == "mirrored":
        follow(store, "default", str(folder), SourceOptions(mirror_deletions=True))

    def once(files):
        if request.param == "upload":
            return upload(store, "default", [pack(files)])
        if request.param == "mirrored":
            return sync_sources(store, "default")
        return sync_folders(store, "default", [folder])

    def give(files):
        write(folder, {"pack.zip": zipped(files)})
        results = once(files)
        work_off(store)
        once(files)
        return statuses(results)

    return give


def test_a_member_that_left_the_archive_leaves_search(quick_library, offer):
    offer({"a.txt": "Alpha.", "old/b.txt": "Beta.", "old/c.txt": "Gamma."})
    assert offer({"a.txt": "Alpha."}).items() >= {"old/b.txt": "deleted", "old/c.txt": "deleted"}.items()
    offer({"a.txt": "Alpha.", "old/b.txt": "Beta."})
    assert list(readers(quick_library)) == ["a.txt", "old/b.txt"]


@pytest.mark.parametrize("purge", [False, True])
def test_a_deleted_member_stays_out_until_its_own_content_changes(quick_library, offer, purge):
    offer({"a.txt": "Alpha.", "b.txt": "Beta."})
    quick_library.update("pack.zip", readers=["hr"])
    quick_library.delete("pack.zip/b.txt", purge=purge)
    offer({"a.txt": "Alpha two.", "b.txt": "Beta."})
    assert list(readers(quick_library)) == ["a.txt"]
    offer({"a.txt": "Alpha two.", "b.txt": "Beta two."})
    assert readers(quick_library) == {"a.txt": ("hr",), "b.txt": ("hr",)}


def test_a_member_that_is_renamed_keeps_its_readers(quick_library, offer):
    offer({"a.txt": "Alpha.", "b.txt": "Beta."})
    quick_library.update("pack.zip/a.txt", readers=["hr"])
    offer({"moved/a.txt": "Alpha.", "b.txt": "Beta.", "c.txt": "Gamma."})
    assert readers(quick_library) == {"b.txt": None, "c.txt": None, "moved/a.txt": ("hr",)}


@pytest.mark.parametrize("purge", [False, True])
def test_a_new_member_gets_the_archives_labels_though_all_others_were_deleted(store, quick_library, purge):
    upload(store, "default", [pack({"a.txt": "Alpha.", "b.txt": "Beta."}, readers=["hr"], metadata={"k": "v"})])
    done = kp_here("delete", "pack.zip", "--json", *["--purge"] * purge)
    assert [(line["name"], line["status"]) for line in done.lines] == [(f"pack.zip/{n}.txt", "deleted") for n in "ab"]
    upload(store, "default", [pack({"a.txt": "Alpha.", "c.txt": "Gamma."})])
    assert [(info.name, info.readers, info.metadata) for info in quick_library.documents()] == [
        (f"pack.zip/{name}.txt", ("hr",), {"k": "v"}) for name in "ac"
    ]


def test_a_writer_cannot_take_the_name_of_a_hidden_archive(store, quick_library):
    upload(store, "default", [pack({"a.txt": "Alpha."}, readers=["hr"])])
    with pytest.raises(IngestError) as refusal:
        upload(store, "default", [Upload.of_bytes("c.txt", b"Gamma."), pack({"b.txt": "Beta."}, groups=("it",))])
    assert (refusal.value.code, list(readers(quick_library))) == ("name_taken", ["a.txt"])


def test_a_sources_options_apply_to_members(store, quick_library, tmp_path):
    files = {"hr/pay.txt": "Pay.", "it/faq.txt": "Questions.", "drafts/plan.txt": "Plan.", "it/notes.md": "Notes."}
    folder = write(tmp_path / "drive", {"pack.zip": zipped(files)})
    options = SourceOptions(include=("*.txt",), exclude=("drafts/",), readers=("hr/=hr",), folder_tags=("", "team"))
    follow(store, "default", str(folder), options)
    sync_sources(store, "default")
    assert [(info.name, info.readers, info.metadata) for info in quick_library.documents()] == [
        ("pack.zip/hr/pay.txt", ("hr",), {"team": "hr"}),
        ("pack.zip/it/faq.txt", None, {"team": "it"}),
    ]
    follow(store, "default", str(folder), replace(options, exclude=(), readers=("hr/=hr", "it/=it")))
    sync_sources(store, "default")
    assert readers(quick_library) == {"drafts/plan.txt": None, "hr/pay.txt": ("hr",), "it/faq.txt": ("it",)}


def test_refused_members_are_listed_and_tried_again(store, quick_library, monkeypatch):
    files = {"big.txt": "word " * 250_000, "plan.dwg": "x", "a.txt": "Alpha."}
    write(store.settings.data_dir / "inbox" / "default", {"pack.zip": zipped(files)})
    small = with_settings(monkeypatch, KP_MAX_FILE_MB=1)
    assert len(list(sweep_inbox(small))) == 3
    with monkeypatch.context() as patch:
        patch.setattr(local.Folder, "open", None)
        assert list(sweep_inbox(small)) == []
    assert statuses(quick_library.documents()) == {"a.txt": "pending", "big.txt": "rejected", "plan.dwg": "rejected"}
    assert [change.name for change in sweep_inbox(store)] == ["pack.zip/big.txt"]
    quick_library.update("pack.zip", readers=["hr"])
    assert quick_library.documents(groups=["it"]) == []


def test_an_archive_that_is_damaged_keeps_its_members_and_one_that_is_removed_does_not(store, quick_library, tmp_path):
    data = zipped({"a.txt": "Alpha.", "b.txt": "Beta."})
    folder = write(tmp_path / "drive", {"pack.zip": data, "kept.txt": "Kept."})
    follow(store, "default", str(folder), SourceOptions(mirror_deletions=True))
    while list_sources(store, "default")[0].status != "current":  # sweeps with no time get through it too
        list(sweep_sources(store, seconds=0))
    write(folder, {"pack.zip": data[:-30]})
    assert statuses(sync_sources(store, "default"))["pack.zip"] == "rejected"
    assert list(readers(quick_library)) == ["kept.txt", "a.txt", "b.txt", "pack.zip"]
    (folder / "pack.zip").unlink()
    sync_sources(store, "default")
    assert list(readers(quick_library)) == ["kept.txt"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_member_that_is_there_twice_is_taken_once(store, quick_library):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "First.")
        archive.writestr("a.txt", "Second.")
    first, second = upload(store, "default", [Upload.of_bytes("pack.zip", buffer.getvalue())])
    assert (first.status, second.error.code, quick_library.documents()[0].size) == ("pending", "duplicate_name", 6)


@pytest.mark.parametrize("is_source", [False, True])
def test_a_renamed_archive_keeps_its_readers_and_its_purged_members_out(store, quick_library, tmp_path, is_source):
    files = {"a.txt": "Alpha.", "b.txt": "Beta.", "secret.txt": "Secret."}
    folder = write(tmp_path / "drive", {"old.zip": zipped(files)})
    if is_source:
        follow(store, "default", str(folder), SourceOptions(mirror_deletions=True))

    def sync():
        for _ in range(2):
            sync_sources(store, "default") if is_source else sync_folders(store, "default", [folder])
            work_off(store)

    sync()
    quick_library.update("old.zip", readers=["hr"])
    quick_library.delete("old.zip/secret.txt", purge=True)
    (folder / "old.zip").unlink()
    write(folder, {"pack.zip": zipped(files | {"b.txt": "Beta two.", "c.txt": "Gamma."})})
    sync()
    assert readers(quick_library) == dict.fromkeys(["a.txt", "b.txt", "c.txt"], ("hr",))


def test_a_file_that_is_sent_under_a_members_name_belongs_to_the_archive(store, quick_library):
    upload(store, "default", [pack({"a.txt": "Alpha."}, readers=["hr"])])
    loose = Upload.of_bytes("pack.zip/b.txt", b"Beta.")
    with pytest.raises(IngestError, match="name is taken"):
        upload(store, "default", [replace(loose, groups=("it",))])
    upload(store, "default", [loose])
    assert readers(quick_library)["b.txt"] == ("hr",)


def test_a_member_that_is_sent_under_its_masked_name_is_the_next_version(store, quick_library):
    quick_library.configure(pii_mask=True)
    upload(store, "default", [pack({"cv 13812345678.txt": "Alpha."})])
    [shown] = [row["shown_name"] for row in rows(store, "SELECT shown_name FROM kp.documents")]
    [result] = upload(store, "default", [pack({shown.removeprefix("pack.zip/"): "Alpha two."})])
    assert ("[PHONE]" in shown, result.name, result.version) == (True, "pack.zip/cv 13812345678.txt", 2)
