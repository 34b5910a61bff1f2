"""Readers and tags: how documents get them, keep them and change them."""

import io
import json
import zipfile
from dataclasses import replace

import pytest

from knowledge_pipeline.api import ingest
from knowledge_pipeline.api.admin.reports import export_library
from knowledge_pipeline.api.sources import follow, sync_folders, sync_sources
from knowledge_pipeline.api.types import SourceOptions, Upload
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.versions.restoring import restore
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline_tests.installation import kp_here, pdf_of, put, rows, work_off, write

BROKEN = "%PDF-1.7\nbroken"


def readers(library):
    return {info.name: info.readers for info in library.documents()}


def found(library, *groups):
    return [hit.content for hit in library.search("code", groups=groups)]


def test_a_new_a_restored_and_a_returning_version_keep_their_readers(store, quick_library):
    put(store, {"a.txt": "Code one."}, readers=["hr, board"])
    put(store, {"a.txt": "Code two."})
    restore(store, "default", "a.txt", 1)
    quick_library.delete("a.txt")
    put(store, {"a.txt": "Code four."})
    assert [info.readers for info in quick_library.documents(all_versions=True)] == [("board", "hr")] * 4
    assert (found(quick_library), found(quick_library, "hr")) == ([], ["Code four."])


@pytest.mark.parametrize(
    ("first", "second", "still_read_by"),
    [(None, ["hr"], {"hr"}), (["hr"], [], {"hr"}), (["hr"], ["sales"], set()), (["hr", "it"], ["it", "sales"], {"it"})],
    ids=str,
)
def test_a_new_version_hides_the_old_one_at_once_and_shows_it_to_no_one_new(
    store, quick_library, first, second, still_read_by
):
    put(store, {"a.pdf": pdf_of("The code is 1234.")}, readers=first)
    put(store, {"a.pdf": BROKEN}, readers=second)
    assert {group for group in ("hr", "it", "sales") if found(quick_library, group)} == still_read_by
    quick_library.update("a.pdf", readers=["sales"])
    assert found(quick_library, "sales") == ["The code is 1234."]


def test_restoring_a_private_version_of_an_opened_document_makes_it_private_again(store, quick_library):
    put(store, {"a.txt": "The code is 1234."}, readers=["hr"])
    put(store, {"a.txt": "The code is withheld."}, readers=[])
    assert found(quick_library) == ["The code is withheld."]
    restore(store, "default", "a.txt", 1)
    work_off(store)
    assert (found(quick_library), found(quick_library, "hr")) == ([], ["The code is 1234."])


def test_a_failed_version_that_is_ingested_again_gives_its_readers_to_no_other(store, quick_library):
    put(store, {"a.pdf": pdf_of("The code is 1234.")}, readers=["hr"])
    put(store, {"a.pdf": BROKEN})
    put(store, {"a.pdf": BROKEN}, readers=["staff"])
    assert (found(quick_library, "staff"), readers(quick_library)) == ([], {"a.pdf": ("staff",)})


def test_discarding_a_version_gives_the_one_that_answers_its_readers_back(store, quick_library):
    put(store, {"a.pdf": pdf_of("The code is 1234.")}, readers=["hr"])
    put(store, {"a.pdf": BROKEN}, readers=["legal"])
    put(store, {"a.pdf": BROKEN + "more"})
    for info in (quick_library.documents(all_versions=True)[0], quick_library.documents()[0]):
        assert info.notes[0].startswith("readers_narrowed: version 1 answers nobody until")
    assert quick_library.discard("a.pdf").notes == ("readers_changed: version 1 answers hr again",)
    assert (found(quick_library, "hr"), found(quick_library, "legal")) == (["The code is 1234."], [])
    put(store, {"a.pdf": pdf_of("The code is 5678.")})
    assert readers(quick_library) == {"a.pdf": ("hr",)}


def test_a_result_tells_who_reads_the_version_that_answers_meanwhile(store, quick_library):
    put(store, {"a.pdf": pdf_of("The code is 1234.")}, readers=["hr"])
    [result] = ingest.upload(store, "default", [replace(Upload.of_bytes("a.pdf", BROKEN.encode()), readers=["it"])])
    assert result.notes[1].startswith("readers_narrowed: version 1 answers nobody until")
    notes = quick_library.update("a.pdf", readers=["staff"]).notes
    assert notes[1] == "readers_changed: version 1, which answers meanwhile, is now for staff"


def test_a_restored_version_goes_to_none_but_its_own_readers(store, quick_library):
    put(store, {"a.txt": "The code is 1234."}, readers=["hr"])
    put(store, {"a.txt": "The code is withheld."}, readers=["legal"])
    assert restore(store, "default", "a.txt", 1).notes == ("readers_changed: from legal to hr",)
    work_off(store)
    assert (found(quick_library, "legal"), found(quick_library, "hr")) == ([], ["The code is 1234."])


def test_a_result_names_each_change_of_labels_even_if_the_file_is_skipped(store, quick_library):
    def notes(text, **labels):
        [result] = ingest.upload(store, "default", [replace(Upload.of_bytes("a.txt", text), **labels)])
        work_off(store)
        return result.status, *result.notes

    assert notes(b"One.", readers=["hr"], metadata={"team": "hr"}) == ("pending",)
    assert notes(b"One.", readers=["hr"]) == ("skipped",)
    assert notes(b"One.", readers=["it"]) == ("skipped", "readers_changed: from hr to it")
    assert notes(b"Two.", readers=[], metadata={"team": "it", "year": "2030"}) == (
        "pending",
        "readers_changed: from it to everyone",
        "tags_changed: team=it (was hr), year=2030",
    )
    assert "a.txt: tags_changed: no year (was 2030)" in kp_here("update", "a.txt", "--unset", "year").stderr


def test_a_request_changes_only_the_tags_that_it_names(store, quick_library):
    put(store, {"a.txt": "Code one."}, metadata={"team": "hr"})
    quick_library.update("a.txt", metadata={"owner": "ann"})
    put(store, {"a.txt": "Code one."}, metadata={"team": "it"})
    put(store, {"a.txt": "Code two."}, metadata={"year": "2030"})
    restore(store, "default", "a.txt", 1)
    work_off(store)
    assert quick_library.search("code")[0].metadata == {"team": "it", "owner": "ann", "year": "2030"}


def test_a_change_holds_at_once_everywhere_and_computes_nothing(store, quick_library, embedding_server):
    put(store, {"a.txt": "Code one."}, metadata={"team": "it", "draft": "yes", "year": "2030"})
    folder = export_library(store, "default").folder
    embedding_server.texts.clear()
    (info,) = kp_here("update", "a.txt", "--reader", "hr", "--meta", "team=hr", "--unset", "draft", "--json").lines
    labels = {"readers": ["hr"], "metadata": {"team": "hr", "year": "2030"}}
    assert (info["version"], {key: info[key] for key in labels}) == (1, labels)
    assert (work_off(store), embedding_server.texts) == ([], [])
    assert rows(store, "SELECT readers, metadata FROM current_chunks") == [labels]
    assert json.loads((folder / "parsed/manifest.json").read_text())[0]["readers"] == ["hr"]
    assert json.loads((folder / "parsed/chunks.jsonl").read_text())["readers"] == ["hr"]
    assert (found(quick_library), len(quick_library.search("code", where={"team": "hr"}))) == ([], 1)

    put(store, {"a.txt": "Code one."}, readers=["it"])
    assert (found(quick_library, "it"), quick_library.documents()[0].version) == (["Code one."], 1)
    kp_here("update", "a.txt", "--no-readers")
    assert rows(store, "SELECT readers FROM current_chunks") == [{"readers": None}]


@pytest.mark.parametrize("given", [[""], ["hr,"], ["cn=hr"], ["a\nb"], [7]], ids=str)
def test_a_name_that_is_no_group_changes_nothing(store, quick_library, given):
    put(store, {"a.txt": "Code one."}, readers=["hr"])
    with pytest.raises(UsageError, match="group"):
        quick_library.update("a.txt", readers=given)
    assert readers(quick_library) == {"a.txt": ("hr",)}


def test_a_backfill_is_no_update(store, quick_library):
    put(store, {"a.txt": "Code one."})
    before = quick_library.search("code")[0].updated_at
    quick_library.configure(chunk_size=300)
    request_refresh(store, "default")
    assert work_off(store)
    assert quick_library.search("code")[0].updated_at == before


def test_new_parts_of_an_archive_or_a_chat_are_as_private_as_the_others(store, quick_library):
    def archive(*names):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as file:
            for name in names:
                file.writestr(name, f"Code of {name}.")
        return Upload.of_bytes("pay.zip", data.getvalue())

    def chat(count):
        messages = [{"time": "2031-01-01 09:00", "sender": "Ann", "text": f"Code {n}."} for n in range(count)]
        return Upload.of_bytes("team.json", json.dumps(messages).encode())

    ingest.upload(store, "default", [archive("a.txt")])
    ingest.import_chat(store, "default", chat(10))
    for name in readers(quick_library):
        quick_library.update(name, readers=["hr"])
    ingest.upload(store, "default", [archive("a.txt", "b.txt")])
    ingest.import_chat(store, "default", chat(60))
    assert list(readers(quick_library).values()) == [("hr",)] * 4


FILES = {"HR/2030/pay é.txt": "Code a.", "HR/board/plan.txt": "Code b.", "it/faq.txt": "Code c.", "top.txt": "Code d."}


def test_a_sources_rules_label_its_files_and_a_change_of_rules_holds_at_once(store, quick_library, tmp_path):
    folder = write(tmp_path / "drive", FILES)

    def add(*options):
        assert kp_here("source", "add", folder, "--prefix", "drive", *options).status == 0
        return [(info.readers, info.metadata) for info in quick_library.documents()]

    add("--reader=hr/=hr", "--reader=hr/board/=board", "--reader=staff", "--folder-tags=team/year", "--meta=site=x")
    sync_sources(store, "default")
    quick_library.update("drive/top.txt", metadata={"own": "kept"})
    write(folder, {"top.txt": "Code e."})
    sync_sources(store, "default")
    assert [(info.readers, info.metadata) for info in quick_library.documents()] == [
        (("hr",), {"site": "x", "team": "HR", "year": "2030"}),
        (("board",), {"site": "x", "team": "HR", "year": "board"}),
        (("staff",), {"site": "x", "team": "it"}),
        (("staff",), {"site": "x", "own": "kept"}),
    ]
    changed = [
        (("pay",), {"year": "2030"}),
        (("board",), {"year": "board"}),
        (("staff",), {}),
        (("staff",), {"own": "kept"}),
    ]
    assert add("--reader=*é.txt=pay", "--folder-tags=/year", "--clear=meta") == changed

    # A later change of another option does not drop the rules.
    add("--every", "60")
    write(folder, {"new é.txt": "Code f."})
    sync_sources(store, "default")
    assert readers(quick_library)["drive/new é.txt"] == ("pay",)


def test_a_synced_folder_takes_new_readers_though_no_file_changed(store, quick_library, tmp_path):
    folder = write(tmp_path / "drive", {"a.txt": "Code a."})
    for given, expected in ((None, None), (["hr"], ("hr",)), (None, ("hr",)), (["it"], ("it",))):
        sync_folders(store, "default", [folder], readers=given)
        work_off(store)
        assert readers(quick_library) == {"a.txt": expected}


def test_documents_are_deleted_by_folder_or_by_source_after_a_dry_run(store, quick_library, tmp_path):
    for name in ("drive", "drive-2"):
        follow(store, "default", str(write(tmp_path / name, FILES)), SourceOptions(prefix=name))
    sync_sources(store, "default")

    def deleted(*options):
        return [(row["name"], row["status"]) for row in kp_here("delete", "--json", *options).lines]

    assert deleted("--folder", "drive/it", "--dry-run") == [("drive/it/faq.txt", "would_delete")]
    assert len(quick_library.documents()) == 8
    assert deleted("--folder", "drive/it") == [("drive/it/faq.txt", "deleted")]
    assert len(deleted("--source", tmp_path / "drive", "--purge")) == 4
    assert (quick_library.deleted(), {name.split("/")[0] for name in readers(quick_library)}) == ([], {"drive-2"})
    assert [kp_here("delete", *options).status for options in ((), ("--folder", "/"), ("a", "--dry-run"))] == [2] * 3
