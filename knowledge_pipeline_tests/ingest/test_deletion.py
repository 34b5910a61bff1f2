"""Deleting, restoring, discarding and purging."""

import pytest

from knowledge_pipeline.api.sources import follow
from knowledge_pipeline.errors import IngestError, NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.sources.inbox import sweep_inbox
from knowledge_pipeline.ingest.intake.sources.source import sweep_sources
from knowledge_pipeline.ingest.versions.garbage import collect_garbage
from knowledge_pipeline.ingest.versions.restoring import restore
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline.reports.tables import build_report
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline_tests.installation import kp_here, offer, prose, put, rows, with_settings, work_off, write

BLANK = " \n "
STORED = ("documents", "blobs", "artefacts", "vectors", "chunks")


@pytest.fixture
def inbox(store):
    return store.settings.data_dir / "inbox" / "default"


def found(library, word):
    return {(hit.document_name, hit.version) for hit in library.search(word, mode="sparse")}


def counts(store):
    return [len(rows(store, f"SELECT FROM kp.{table}")) for table in STORED], store.blobs.shas()


def age(store, days):
    rows(store, "UPDATE kp.documents SET deleted_at = deleted_at - make_interval(days => %s) RETURNING 1", days)


def test_a_deleted_document_is_listed_and_restored_for_thirty_days_in_spite_of_gc(store, quick_library):
    put(store, {"a.md": prose("pump"), "b.md": prose("valve")})
    put(store, {"a.md": BLANK})
    for name in ("a.md", "b.md"):
        quick_library.delete(name)
    age(store, 29)
    assert collect_garbage(store).deleted_versions == 0
    listed = kp_here("documents", "--deleted", "--json").lines
    assert [(line["name"], line["version"]) for line in listed] == [("a.md", 1), ("b.md", 1)]
    assert [(each.restorable_until - each.deleted_at).days for each in quick_library.deleted()] == [30, 30]

    restore(store, "default", "a.md", None)  # the version that answered, not the one that failed
    work_off(store)
    assert found(quick_library, "pump") == {("a.md", 3)}
    age(store, 1)
    assert "default/b.md@v1" in collect_garbage(store).documents
    assert (quick_library.deleted(), found(quick_library, "pump"), find_flaws(store)) == ([], {("a.md", 3)}, [])
    with pytest.raises(NotFoundError):
        quick_library.restore("b.md")
    with pytest.raises(UsageError, match="is not deleted"):
        quick_library.restore("a.md")


def test_a_dry_run_of_gc_says_what_gc_then_does_and_changes_nothing(store, quick_library, monkeypatch):
    put(store, {"a.md": prose("pump"), "b.md": prose("valve")})
    put(store, {"a.md": prose("tank")})
    quick_library.delete("b.md")
    with_settings(monkeypatch, KP_KEEP_DELETED_DAYS=0)
    before = counts(store)
    [dry] = kp_here("gc", "--dry-run", "--json").lines
    assert counts(store) == before
    assert dry == {"deleted_versions": 1, "blobs": 1, "artefacts": 4, "vectors": 6, "documents": ["default/b.md@v1"]}
    assert kp_here("gc", "--json").lines == [dry]


def test_discarding_a_failed_version_leaves_the_one_that_answers(store, quick_library):
    put(store, {"a.md": prose("pump")})
    put(store, {"a.md": BLANK})
    [line] = kp_here("discard", "a.md", "--json").lines
    assert (line["status"], line["version"]) == ("discarded", 2)
    assert [(each.version, each.status) for each in quick_library.documents()] == [(1, "ready")]
    assert (found(quick_library, "pump"), quick_library.deleted()) == ({("a.md", 1)}, [])
    assert build_report(store, "default").totals.items() >= {"ready": 1, "failed": 0}.items()

    with pytest.raises(UsageError, match="did not fail"):
        quick_library.discard("a.md")
    put(store, {"a.md": prose("valve")})
    assert found(quick_library, "valve") == {("a.md", 3)}


def test_a_document_can_be_deleted_after_its_newest_version_was_discarded(store, quick_library):
    put(store, {"a.md": prose("pump")})
    put(store, {"a.md": BLANK})
    quick_library.discard("a.md")
    assert (quick_library.delete("a.md").version, found(quick_library, "pump")) == (1, set())


def test_a_purge_that_fails_has_not_happened(store, quick_library, monkeypatch):
    put(store, {"a.md": prose("pump")})
    before = counts(store)

    def refuse(sha):
        raise IngestError("storage_unavailable", "the blob store is away")

    with monkeypatch.context() as patch:
        patch.setattr(store.blobs, "remove", refuse)
        with pytest.raises(IngestError, match="is away"):
            quick_library.delete("a.md", purge=True)
    assert (counts(store), found(quick_library, "pump")) == (before, {("a.md", 1)})
    quick_library.delete("a.md", purge=True)
    assert counts(store) == ([0] * len(STORED), set())


def test_a_vector_that_two_documents_share_goes_with_the_second_purge(store, quick_library):
    put(store, {"a.md": prose("pump"), "b.md": prose("pump", 4)})
    quick_library.delete("a.md", purge=True)
    assert len(rows(store, "SELECT FROM kp.vectors")) == 4
    quick_library.delete("b.md", purge=True)
    assert rows(store, "SELECT FROM kp.vectors") == []


def test_a_purge_removes_the_file_from_the_inbox_unless_it_has_new_content(store, quick_library, inbox):
    write(inbox, {"hr/a.md": "Alpha.", "b.md": "Beta."})
    list(sweep_inbox(store))
    write(inbox, {"b.md": "Not admitted yet."})
    assert quick_library.delete("hr/a.md", purge=True).notes == ()
    [note] = quick_library.delete("b.md", purge=True).notes
    assert str(inbox / "b.md") in note
    assert [path.name for path in inbox.rglob("*.md")] == ["b.md"]
    assert [change.name for change in sweep_inbox(store)] == ["b.md"]


def test_a_purge_says_that_a_source_still_has_the_file(store, quick_library, inbox, tmp_path):
    folder = write(tmp_path / "shared drive", {"a.md": "Alpha."})
    follow(store, "default", str(folder), SourceOptions())
    list(sweep_sources(store))
    done = kp_here("delete", "a.md", "--purge")
    assert f"still_in_source: {folder / 'a.md'} still exists" in done.stderr
    assert ((folder / "a.md").exists(), list(sweep_sources(store))) == (True, [])


def test_a_restored_document_gets_its_history_back_but_not_what_was_discarded(store, quick_library):
    for text in ("One.", "Two.", "Three."):
        put(store, {"a.txt": text})
    offer(store, {"a.txt": "Four."})
    quick_library.discard("a.txt")
    quick_library.delete("a.txt")
    restore(store, "default", "a.txt", None)
    work_off(store)
    age(store, 31)
    collect_garbage(store)
    versions = quick_library.documents(all_versions=True)
    assert [(each.version, each.status) for each in versions] == [(number, "ready") for number in (1, 2, 3, 5)]
    assert quick_library.markdown("a.txt", version=1).strip().endswith("One.")
