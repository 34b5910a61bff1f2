"""A source's rules and a person's labels: which win, and how they follow a file."""

import time

import pytest

from knowledge_pipeline.api.documents import contents_of, get_version
from knowledge_pipeline.api.ingest import ingest, offers_of, set_contents
from knowledge_pipeline.api.sources import follow, list_sources, sync_folders, sync_sources
from knowledge_pipeline.document import Contents, Section
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.sources import local
from knowledge_pipeline.ingest.labels.rules import Rules
from knowledge_pipeline.ingest.versions.garbage import collect_garbage
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline_tests.installation import kp_here, pdf_of, put, with_settings, work_off, write

pytestmark = pytest.mark.usefixtures("quick_library")


@pytest.fixture
def drive(tmp_path):
    return write(
        tmp_path / "drive", {"merger.txt": "Code merger.", "lunch.txt": "Code lunch.", "hr/pay.txt": "Code pay."}
    )


def add(folder, *options):
    done = kp_here("source", "add", folder, "--json", *options)
    assert done.status == 0, done.stderr
    return done.lines[0]


def sync(store):
    """Sweep, index, and sweep again, which ends the old names of renamed files. Return the notes by name."""
    results = sync_sources(store, "default")
    work_off(store)
    sync_sources(store, "default")
    return {result.name: result.notes for result in results}


def readers(library):
    return {info.name: info.readers for info in library.documents()}


def read_by(library, *groups):
    return sorted(hit.content for hit in library.search("code", mode="sparse", groups=groups))


def test_a_persons_readers_win_until_they_are_handed_back(store, quick_library, drive):
    add(drive, "--reader", "staff")
    sync(store)
    quick_library.update("merger.txt", readers=["board"])
    write(drive, {"merger.txt": "Code merger two."})
    sync(store)
    notes = add(drive, "--reader", "staff", "--reader", "hr/=hr")["notes"]
    assert readers(quick_library) == {"hr/pay.txt": ("hr",), "lunch.txt": ("staff",), "merger.txt": ("board",)}
    assert [note[:30] for note in notes] == ["readers_changed: 1 documents h", "readers_kept: 1 documents keep"]

    [info] = kp_here("update", "merger.txt", "--readers-from-source", "--json").lines
    assert (info["readers_from"], info["notes"]) == ("source", ["readers_changed: from board to staff"])
    add(drive, "--reader", "all")
    assert readers(quick_library)["merger.txt"] == ("all",)


@pytest.mark.parametrize("options", [(), ("--mirror-deletions",), ("--reader", "staff")])
def test_a_file_that_is_renamed_and_edited_at_once_keeps_a_persons_restriction(store, quick_library, drive, options):
    terms = "Code merger. The buyer pays in shares, and the board of the seller resigns on the day of closing."
    add(write(drive, {"merger.txt": terms}), *options)
    sync(store)
    quick_library.update("merger.txt", readers=["board"])
    (drive / "merger.txt").unlink()
    write(drive, {"deal/final.txt": terms.replace("shares", "cash"), "menu.txt": "Code menu. The soup of the day."})
    notes = sync(store)
    found = readers(quick_library)
    assert (found["deal/final.txt"], found["menu.txt"]) == (("board",), found["lunch.txt"])
    assert notes["deal/final.txt"][0].startswith("readers_kept: board, as it seems to be merger.txt")
    assert not any("cash" in text for text in read_by(quick_library, "staff"))


def test_a_file_that_resembles_a_restricted_one_which_is_still_there_is_not_restricted(store, quick_library, drive):
    add(drive)
    sync(store)
    quick_library.update("merger.txt", readers=["board"])
    write(drive, {"press.txt": "Code merger announced."})
    sync(store)
    assert readers(quick_library)["press.txt"] is None


def test_groups_and_tags_may_be_typed_as_lists(store, quick_library, drive):
    add(drive, "--reader", "staff; r;d", "--reader", "hr/=人事、法务", "--meta", "a=1, b=x, y", "--meta", "u=?p=1,q=2")
    sync(store)
    assert readers(quick_library)["lunch.txt"] == ("r;d", "staff")
    assert readers(quick_library)["hr/pay.txt"] == ("人事", "法务")
    [info] = kp_here("update", "lunch.txt", "--reader", "hr; legal", "--meta", "c=3；d=4", "--json").lines
    assert info["readers"] == ["hr", "legal"]
    assert info["metadata"] == {"a": "1", "b": "x, y", "c": "3", "d": "4", "u": "?p=1,q=2"}


def test_only_a_sources_document_can_be_handed_back_and_that_opens_what_a_dropped_rule_kept(
    store, quick_library, drive
):
    put(store, {"upload.txt": "Code."}, readers=["hr"])
    with pytest.raises(UsageError, match="in no source"):
        quick_library.update("upload.txt", readers_from_source=True)
    add(drive, "--reader", "hr/=hr")
    sync(store)
    add(drive, "--no-readers")
    write(drive, {"hr/pay.txt": "Code pay two."})
    sync(store)
    assert readers(quick_library)["hr/pay.txt"] == ("hr",)
    assert kp_here("update", "hr/", "--readers-from-source").status == 0
    assert readers(quick_library)["hr/pay.txt"] is None


def test_an_upload_over_a_sources_file_follows_its_rule_and_a_persons_tags_win(store, quick_library, drive):
    add(drive, "--reader", "staff", "--meta", "site=oslo", "--meta", "kind=memo")
    sync(store)
    quick_library.update("lunch.txt", metadata={"site": "bergen", "kind": None})
    put(store, {"lunch.txt": "Code lunch two."})
    add(drive, "--reader", "kitchen", "--meta", "site=rome", "--meta", "year=2030")
    [info] = [each for each in quick_library.documents() if each.name == "lunch.txt"]
    assert (info.readers, info.metadata) == (("kitchen",), {"site": "bergen", "year": "2030"})


@pytest.mark.parametrize("way", ["mirrored", "not mirrored", "--sync"])
def test_labels_history_and_contents_follow_a_renamed_file(store, quick_library, drive, way):
    def swept():
        if way != "--sync":
            return sync(store)
        results = sync_folders(store, "default", [drive], readers=["staff"])
        work_off(store)
        sync_folders(store, "default", [drive])
        return {result.name: result.notes for result in results}

    if way != "--sync":
        add(drive, "--reader", "staff", *["--mirror-deletions"] * (way == "mirrored"))
    for text in ("Code draft.", "Code final."):
        write(drive, {"deal.pdf": pdf_of(text)})
        swept()
    contents = Contents((Section("Terms", 1, 1),))
    set_contents(store, get_version(store, "default", "deal.pdf"), contents)
    quick_library.update("deal.pdf", readers=["board"], metadata={"deal": "north"})
    work_off(store)
    (drive / "deal.pdf").rename(drive / "zz signed.pdf")

    assert swept()["zz signed.pdf"][0] == "renamed: it was deal.pdf"
    history = [each for each in quick_library.documents(all_versions=True) if each.name.endswith(".pdf")]
    assert [(each.name, each.version, each.status, each.readers, each.metadata) for each in history] == [
        ("zz signed.pdf", version, "ready", ("board",), {"deal": "north"}) for version in (1, 2)
    ]
    assert contents_of(store, get_version(store, "default", "zz signed.pdf")) == contents
    assert "Code draft." in quick_library.markdown("zz signed.pdf", version=1)
    assert (len(read_by(quick_library, "staff")), find_flaws(store)) == (3, [])


def test_a_rename_is_seen_though_the_new_name_is_still_too_fresh_to_read(store, quick_library, drive, monkeypatch):
    add(drive, "--mirror-deletions")
    sync(store)
    write(drive, {"merger.txt": "Code merger two."})
    sync(store)
    time.sleep(0.6)
    monkeypatch.setattr(local, "QUIET_SECONDS", 0.5)
    (drive / "merger.txt").rename(drive / "deal.txt")
    assert sync_sources(store, "default") == []
    time.sleep(0.6)
    assert sync(store)["deal.txt"] == ("renamed: it was merger.txt",)
    assert [each.version for each in quick_library.documents(all_versions=True) if each.name == "deal.txt"] == [1, 2]


@pytest.mark.parametrize("step", ["copy", "overwrite", "swap", "leave and return", "rename twice"])
def test_a_restriction_follows_its_text_wherever_the_file_goes(store, quick_library, drive, tmp_path, step):
    add(drive, "--mirror-deletions")
    sync(store)
    quick_library.update("merger.txt", readers=["board"])
    merger = drive / "merger.txt"
    if step == "copy":
        write(drive, {"copy.txt": merger.read_text()})
    elif step == "overwrite":
        merger.rename(drive / "lunch.txt")
    elif step == "swap":
        write(drive, {"merger.txt": "Code other.", "old merger.txt": merger.read_text()})
    else:
        between = merger.rename(tmp_path / "away.txt" if step == "leave and return" else drive / "between.txt")
        sync_sources(store, "default")
        between.rename(drive / "back.txt")
    sync(store)
    assert "Code merger." not in read_by(quick_library)
    assert "Code merger." in read_by(quick_library, "board")
    assert "between.txt" not in readers(quick_library)


def test_a_file_that_is_moved_or_linked_leaves_no_open_copy(store, quick_library, drive):
    add(drive, "--reader", "hr/=hr", "--reader", "staff", "--exclude", "drafts/")
    sync(store)
    (drive / "merger.txt").rename(drive / "hr/merger.txt")
    (drive / "link.txt").symlink_to(drive / "hr/pay.txt")
    (drive / "draft.txt").symlink_to(write(drive, {"drafts/a.txt": "Code draft."}) / "drafts/a.txt")
    results = {result.name: result for result in sync_sources(store, "default")}
    assert read_by(quick_library, "staff") == ["Code lunch."]  # at once, before the new name is indexed
    assert results["hr/merger.txt"].notes == ("renamed: it was merger.txt", "readers_changed: from staff to hr")
    assert "excluded" in results["draft.txt"].error.message
    sync(store)
    assert (read_by(quick_library, "staff"), "merger.txt" in readers(quick_library)) == (["Code lunch."], False)

    quick_library.update("hr/pay.txt", readers=["ceo"])
    assert readers(quick_library)["link.txt"] == ("ceo",)


def test_renaming_a_restricted_folder_opens_nothing(store, quick_library, drive):
    add(drive, "--reader", "hr/=hr", "--mirror-deletions")
    sync(store)
    (drive / "hr").rename(drive / "people")
    assert "readers_kept: hr" in sync(store)["people/pay.txt"][1]
    assert readers(quick_library) == {"lunch.txt": None, "merger.txt": None, "people/pay.txt": ("hr",)}


def test_a_rule_holds_for_a_file_that_is_ingested_by_hand(store, quick_library, drive):
    add(drive, "--reader", "hr/=hr")
    ingest(store, "default", offers_of(store, [drive / "hr/pay.txt"]))
    assert readers(quick_library) == {"pay.txt": ("hr",)}


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("[Board]/", ["[Board]/a.txt", "x/[board]/a.txt"]),
        (r"\[Board\]/", ["[Board]/a.txt", "x/[board]/a.txt"]),
        ("wiki/legal/", ["legal/a.txt"]),
        ("/srv/my drive/legal", ["legal/a.txt"]),
        ("x\\[board]", []),
        ("x\\legal\\", ["x/legal/a.txt"]),
        ("#ops/", ["#ops/a.txt"]),
        ("!new/", ["!new/a.txt"]),
        ("202[34]/", ["2023/a.txt"]),
    ],
)
def test_a_rule_matches_the_folder_that_was_meant(pattern, matched):
    folders = ("[Board]", "x/[board]", "b", "legal", "x/legal", "#ops", "!new", "2023", "2025")
    rules = Rules(SourceOptions(prefix="wiki", readers=(f"{pattern}=hr",)), "file:///srv/my%20drive")
    assert [path for path in (f"{folder}/a.txt" for folder in folders) if rules.labels(path).readers] == matched


def test_the_list_counts_each_rules_files_and_names_one_that_has_none(store, drive):
    follow(store, "default", str(drive), SourceOptions(prefix="wiki", readers=("wiki/hr/=hr", "legl/=legal", "staff")))
    sync(store)
    assert list_sources(store, "default")[0].rule_files == {"wiki/hr/=hr": 1, "legl/=legal": 0, "staff": 2}
    listed = kp_here("source", "list")
    assert "wiki/hr/=hr (1 file); legl/=legal (0 files); staff (2 files)" in listed.stdout
    assert "legl/=legal decides the readers of no file" in listed.stderr


def test_only_the_options_that_are_given_change(drive):
    options = ("--exclude=drafts/", "--include=*.txt", "--prefix=wiki", "--mirror-deletions", "--folder-tags=team")
    first = add(drive, *options, "--meta=site=oslo", "--reader=staff")
    assert add(drive, "--every=60") == first | {"every": 60}
    assert add(drive, "--meta=year=2030")["metadata"] == {"site": "oslo", "year": "2030"}
    cleared = add(drive, "--clear=exclude", "--clear=prefix", "--no-mirror-deletions")
    assert [cleared[key] for key in ("exclude", "prefix", "mirror_deletions", "include")] == [[], "", False, ["*.txt"]]
    assert cleared["notes"] == ["dropped: exclude no longer has drafts/"]
    assert "did you mean exclude?" in kp_here("source", "add", drive, "--clear=exlude").stderr


def test_another_prefix_renames_the_documents(store, quick_library, drive):
    add(drive, "--prefix=wiki")
    sync(store)
    quick_library.update("wiki/merger.txt", readers=["board"])
    add(drive, "--clear=prefix")
    sync(store)
    assert readers(quick_library) == {"hr/pay.txt": None, "lunch.txt": None, "merger.txt": ("board",)}


def test_a_hit_says_that_a_newer_file_was_refused(store, quick_library, drive):
    add(drive)
    sync(store)
    for text, status in (("", "rejected"), ("Code merger.", None)):
        write(drive, {"merger.txt": text})
        sync(store)
        [hit] = quick_library.search("merger", mode="sparse")
        assert (hit.content, hit.newer_status) == ("Code merger.", status)


def test_a_link_that_is_read_before_its_edited_target_is_restricted_too(store, quick_library, drive):
    add(drive)
    sync(store)
    quick_library.update("merger.txt", readers=["board"])
    write(drive, {"merger.txt": "Code merger two."})
    (drive / "hr/current.txt").symlink_to("../merger.txt")
    sync(store)
    assert readers(quick_library)["hr/current.txt"] == ("board",)


@pytest.mark.parametrize("purge", [False, True])
def test_a_deletion_and_a_restriction_outlast_a_rename_and_the_versions(
    store, quick_library, drive, monkeypatch, purge
):
    add(drive)
    sync(store)
    quick_library.update("merger.txt", readers=["board"])
    quick_library.delete("merger.txt", purge=purge)
    collect_garbage(with_settings(monkeypatch, KP_KEEP_DELETED_DAYS=0))
    add(drive, "--prefix=wiki")
    assert sync(store)["wiki/merger.txt"][0].startswith("stays_deleted")
    assert list(readers(quick_library)) == ["wiki/hr/pay.txt", "wiki/lunch.txt"]
    write(drive, {"merger.txt": "Code merger two."})
    assert sync(store)["wiki/merger.txt"] == ("readers_kept: board, as before it was deleted",)
    assert readers(quick_library)["wiki/merger.txt"] == ("board",)


def test_another_prefix_is_refused_while_a_pattern_begins_with_the_last(drive):
    add(drive, "--prefix=wiki", "--exclude=wiki/hr/")
    assert "begins with the prefix wiki" in kp_here("source", "add", drive, "--prefix=kb").stderr
    assert add(drive, "--prefix=kb", "--exclude=/hr/")["prefix"] == "kb"


def test_a_renamed_file_whose_newest_version_failed_answers_until_it_is_mended(store, quick_library, drive):
    add(drive, "--mirror-deletions")
    for text in ("Code merger.", "  "):
        write(drive, {"merger.txt": text})
        sync(store)
    (drive / "merger.txt").rename(drive / "deal.txt")
    sync(store)
    assert "Code merger." in read_by(quick_library)
    write(drive, {"deal.txt": "Code deal."})
    sync(store)
    history = [(each.name, each.status) for each in quick_library.documents(all_versions=True) if "/" not in each.name]
    assert history == [("deal.txt", "ready"), ("deal.txt", "failed"), ("deal.txt", "ready"), ("lunch.txt", "ready")]
