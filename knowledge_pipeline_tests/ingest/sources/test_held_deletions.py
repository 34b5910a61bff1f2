"""A listing that would delete most of a place's documents waits until it is confirmed."""

import re
import shlex
import shutil

import pytest

from knowledge_pipeline.api.ingest import offers_of
from knowledge_pipeline.api.sources import follow, list_sources
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.sources.source import sweep_sources
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline_tests.installation import kp_here, work_off, write


@pytest.fixture
def mirrored(store, quick_library, tmp_path):
    """Make a mirrored folder with the files 0.md, 1.md and so on."""

    def make(count):
        folder = write(tmp_path / "shared drive", numbered(count))
        follow(store, "default", str(folder), SourceOptions(mirror_deletions=True))
        list(sweep_sources(store))
        return folder

    return make


def numbered(count, word="File"):
    return {f"{word} {number}.md".removeprefix("File "): f"{word} {number}." for number in range(count)}


def remove(folder, count):
    for name in numbered(count):
        (folder / name).unlink()


def swept(store, library):
    list(sweep_sources(store))
    return list_sources(store, "default")[0].status, len(library.documents())


@pytest.mark.parametrize(("files", "gone", "is_held"), [(10, 6, True), (10, 5, False), (6, 5, True), (5, 4, False)])
def test_more_than_half_and_at_least_five_are_held(store, quick_library, mirrored, files, gone, is_held):
    remove(mirrored(files), gone)
    assert swept(store, quick_library) == (("held", files) if is_held else ("current", files - gone))


@pytest.mark.parametrize("strays", [0, 1, 20])
def test_a_hold_lasts_whatever_arrives_until_the_command_that_it_names(store, quick_library, mirrored, strays):
    folder = mirrored(6)
    remove(folder, 6)
    write(folder, numbered(strays, "Stray"))
    for _ in range(2):
        assert swept(store, quick_library) == ("held", 6 + strays)
    work_off(store)
    done = kp_here("source", "sync", "--json")
    assert (done.status, [line["error"]["code"] for line in done.lines]) == (1, ["deletions_held"])

    [command] = re.findall(r"`kp (.*?)`", done.lines[0]["error"]["message"])
    assert [line["status"] for line in kp_here(*shlex.split(command), "--json").lines] == ["deleted"] * 6
    assert swept(store, quick_library) == ("current", strays)


def test_a_hold_ends_when_the_files_are_back(store, quick_library, mirrored):
    folder = mirrored(8)
    remove(folder, 7)
    assert swept(store, quick_library) == ("held", 8)
    write(folder, numbered(6))
    assert swept(store, quick_library) == ("current", 7)


def test_renames_do_not_count(store, quick_library, mirrored):
    folder = mirrored(8)
    (folder / "archive").mkdir()
    for name in numbered(8):
        (folder / name).rename(folder / "archive" / name)
    (folder / "archive" / "0.md").unlink()
    assert swept(store, quick_library) == ("current", 7)


@pytest.mark.parametrize("is_emptied", [False, True])
def test_a_folder_that_vanishes_or_empties_is_held_and_other_deletions_go_on(
    store, quick_library, mirrored, is_emptied
):
    folder = mirrored(7)
    write(folder / "mnt/team", numbered(6, "Team"))
    write(folder, {"alone/last.md": "Last."})
    assert swept(store, quick_library) == ("current", 14)
    shutil.move(folder / "mnt/team", folder.parent / "away")
    if is_emptied:
        (folder / "mnt/team").mkdir()
    (folder / "alone/last.md").unlink()
    assert swept(store, quick_library) == ("held", 13)
    assert "shows no file in mnt any more" in list_sources(store, "default")[0].error.message
    shutil.copytree(folder.parent / "away", folder / "mnt/team", dirs_exist_ok=True)
    assert swept(store, quick_library) == ("current", 13)


def test_a_listing_that_takes_many_sweeps_is_held_too(store, quick_library, mirrored):
    remove(mirrored(8), 6)
    for _ in range(12):
        list(sweep_sources(store, seconds=0))
    assert (list_sources(store, "default")[0].status, len(quick_library.documents())) == ("held", 8)


@pytest.mark.slow
def test_sync_holds_them_too(store, quick_library, tmp_path):
    folder = write(tmp_path / "docs", numbered(6))
    admit(store, "default", offers_of(store, [folder]))
    work_off(store)
    remove(folder, 6)
    write(folder, numbered(7, "Stray"))
    for _ in range(2):
        done = kp_here("ingest", folder, "--sync", "--json")
        assert (done.status, done.lines[0]["error"]["code"], len(quick_library.documents())) == (
            1,
            "deletions_held",
            13,
        )
    assert kp_here("ingest", folder, "--sync", "--confirm-deletions").status == 0
    assert len(quick_library.documents()) == 7
