import os

import pytest

from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.ingest.intake.sources import local
from knowledge_pipeline.ingest.intake.sources.inbox import misplaced, sweep_inbox
from knowledge_pipeline.ingest.versions.restoring import restore
from knowledge_pipeline_tests.installation import kp_here, rows, with_settings, work_off, write


@pytest.fixture
def inbox(store):
    return store.settings.data_dir / "inbox"


def swept(store, seconds=60):
    return [(change.name, getattr(change.outcome, "code", "admitted")) for change in sweep_inbox(store, seconds)]


def listed(store, library="default"):
    return {document.name: (document.version, document.status) for document in Library(store, library).documents()}


def test_a_dropped_file_is_admitted_once_into_its_folders_library(store, inbox):
    write(inbox, {"手册/leave/年假.md": "Ten days.", "default/a.txt": "Alpha."})
    assert swept(store) == [("a.txt", "admitted"), ("leave/年假.md", "admitted")]
    assert swept(store) == []
    assert listed(store, "手册") == {"leave/年假.md": (1, "pending")}
    assert Library(store, "default").documents()[0].source == (inbox / "default/a.txt").as_uri()


def test_a_file_that_is_still_growing_is_left_alone_even_with_an_old_date(store, inbox, monkeypatch):
    monkeypatch.setattr(local, "QUIET_SECONDS", 3600)
    write(inbox, {"default/a.txt": "The first half"})
    os.utime(inbox / "default/a.txt", (0, 0))
    assert swept(store) == []
    write(inbox, {"default/a.txt": "The first half and the second."})
    monkeypatch.setattr(local, "QUIET_SECONDS", 0)
    assert swept(store) == [("a.txt", "admitted")]
    assert [(d.version, d.size) for d in Library(store, "default").documents()] == [(1, 30)]


def test_a_file_that_grows_between_its_listing_and_its_reading_waits_for_the_next_sweep(store, inbox):
    write(inbox, {"default/a.txt": "Alpha.", "default/b.txt": "The first half"})
    sweep = sweep_inbox(store)
    assert next(sweep).name == "a.txt"
    write(inbox, {"default/b.txt": "The first half and the second."})
    assert list(sweep) == []
    assert swept(store) == [("b.txt", "admitted")]


def test_lock_files_dot_files_partial_downloads_and_pipes_are_passed_over(store, inbox):
    names = ["~$plan.docx", ".hidden.md", ".git/notes.md", "big.pdf.crdownload", "big.pdf.part", "Thumbs.db", "ok.md"]
    write(inbox / "default", dict.fromkeys(names, "Text."))
    os.mkfifo(inbox / "default/pipe.txt")
    assert swept(store) == [("ok.md", "admitted")]


def test_a_refused_file_is_reported_once_and_listed_until_it_is_mended_or_removed(store, inbox):
    write(inbox / "default", {"setup.exe": "MZ", "empty.md": ""})
    assert swept(store) == [("empty.md", "empty"), ("setup.exe", "unsupported")]
    (inbox / "default/setup.exe").touch()
    assert swept(store) == []
    assert listed(store) == {"empty.md": (None, "rejected"), "setup.exe": (None, "rejected")}
    write(inbox / "default", {"empty.md": "No longer."})
    (inbox / "default/setup.exe").unlink()
    assert swept(store) == [("empty.md", "admitted")]
    assert listed(store) == {"empty.md": (1, "pending")}


def test_a_refusal_goes_with_the_librarys_whole_folder(store, inbox):
    write(inbox / "default", {"setup.exe": "MZ"})
    swept(store)
    (inbox / "default").rename(inbox.parent / "elsewhere")
    assert swept(store) == []
    assert listed(store) == {}


def test_a_corrupt_file_goes_with_the_librarys_whole_folder_and_a_sound_one_stays(store, quick_library, inbox):
    write(inbox / "default", {"bad.json": "{not json", "good.md": "Sound."})
    swept(store)
    work_off(store)
    assert listed(store) == {"bad.json": (1, "failed"), "good.md": (1, "ready")}
    (inbox / "default").rename(inbox.parent / "elsewhere")
    swept(store)
    assert listed(store) == {"good.md": (1, "ready")}
    assert rows(store, "SELECT FROM kp.seen_files") == []


def test_a_file_that_was_too_large_is_admitted_once_the_limit_is_raised(store, inbox, monkeypatch):
    write(inbox / "default", {"big.txt": "word " * 250_000})
    assert swept(with_settings(monkeypatch, KP_MAX_FILE_MB=1)) == [("big.txt", "too_large")]
    assert swept(store) == [("big.txt", "admitted")]


def test_names_that_cannot_be_stored_are_refused_and_stop_nothing(store, inbox):
    deep = "/".join(os.urandom(100).hex() for _ in range(16))
    write(inbox / "default", {f"{deep}/a.md": "Deep.", "x\udcff.md": "Not UTF-8.", "z.md": "Fine."})
    assert [outcome for _, outcome in swept(store)] == ["bad_name", "bad_name", "admitted"]
    assert swept(store) == []


def test_two_spellings_of_one_name_do_not_replace_each_other_for_ever(store, inbox):
    write(inbox / "default", {"caf\u00e9.md": "Composed.", "cafe\u0301.md": "Decomposed."})
    assert len(swept(store)) == 1
    assert swept(store) == []


def test_an_unchanged_or_touched_file_undoes_no_delete_and_no_restore(store, inbox):
    write(inbox / "default", {"deleted.md": "Gone.", "restored.md": "First."})
    swept(store)
    write(inbox / "default", {"restored.md": "Second."})
    swept(store)
    Library(store, "default").delete("deleted.md")
    restore(store, "default", "restored.md", 1)
    assert swept(store) == []
    for file in (inbox / "default").iterdir():
        file.touch()
    assert swept(store) == []
    assert listed(store) == {"restored.md": (3, "pending")}


def test_a_deleted_librarys_folder_is_set_aside_and_a_new_file_is_masked_as_before(store, inbox):
    Library(store, "default").configure(pii_mask=True)
    write(inbox / "default", {"a.md": "Alpha.", "setup.exe": "MZ"})
    swept(store)
    write(inbox / "default", {"late.md": "Not yet seen."})
    [note] = kp_here("library", "delete", "default", "--yes", "--json").lines[0]["notes"]
    [aside] = inbox.glob(".deleted/*/default")
    assert (str(aside) in note, len(list(aside.iterdir())), swept(store), misplaced(store)) == (True, 3, [], [])
    assert rows(store, "SELECT 1 FROM kp.libraries WHERE deleted_at IS NULL") == []
    write(inbox / "default", {"b.md": "Beta."})
    assert swept(store) == [("b.md", "admitted")]
    assert library_info(store, "default").settings.pii_mask


def test_the_inbox_of_a_restored_store_gives_the_next_version(store, inbox, tmp_path, monkeypatch):
    write(inbox / "default", {"a.md": "First."})
    swept(store)
    restored = with_settings(monkeypatch, KP_DATA_DIR=tmp_path / "restored")
    assert swept(restored) == []
    write(tmp_path / "restored/inbox/default", {"a.md": "Second."})
    assert (swept(restored), listed(restored)) == ([("a.md", "admitted")], {"a.md": (2, "pending")})


def test_emptying_the_inbox_deletes_nothing_and_a_file_dropped_again_counts_as_new(store, inbox):
    write(inbox / "default", {"a.md": "Alpha."})
    swept(store)
    (inbox / "default/a.md").unlink()
    assert swept(store) == []
    Library(store, "default").delete("a.md")
    write(inbox / "default", {"a.md": "Alpha."})
    assert swept(store) == [("a.md", "admitted")]


def test_no_link_is_followed_out_of_the_inbox(store, inbox, tmp_path):
    outside = write(tmp_path / "outside", {"secret.md": "Not for the library."})
    write(inbox / "default", {"real.md": "Inside."})
    links = {
        "default/file.md": outside / "secret.md",
        "default/chain.md": inbox / "default/file.md",
        "default/folder.md": outside,
        "default/loop.md": inbox / "default/loop.md",
        "default/within.md": inbox / "default/real.md",
        "linked": outside,
    }
    for link, target in links.items():
        (inbox / link).symlink_to(target)
    assert dict(swept(store)) == {
        **dict.fromkeys(("file.md", "chain.md", "folder.md", "loop.md"), "unreadable"),
        **dict.fromkeys(("real.md", "within.md"), "admitted"),
    }
    assert swept(store) == []
    assert len(store.blobs.shas()) == 1
    assert misplaced(store) == ["linked"]


def test_a_file_in_no_librarys_folder_is_named(store, inbox):
    write(inbox, {"stray.md": "Lost.", ".DS_Store": "x"})
    assert swept(store) == []
    assert misplaced(store) == ["stray.md"]


def test_sweeps_with_no_time_to_spare_still_get_through_every_library(store, inbox):
    names = ["a/1.md", "a/b/2.md", "a.md", "c/d/e/3.md", "z.md"]
    write(inbox / "default", {name: name for name in names})
    write(inbox / "other", {"only.md": "Not kept waiting."})
    (inbox / "default/b/empty").mkdir(parents=True)
    sweeps = [[name for name, _ in swept(store, seconds=0)] for _ in range(16)]
    assert sweeps[0] == ["only.md"]
    assert [sweep for sweep in sweeps[1:] if sweep] == [[name] for name in names]
