"""A store of format 0005 keeps its labels, and each becomes a person's or a rule's."""

import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.sources import change_source, sync_sources
from knowledge_pipeline.store.catalog import relabelling
from knowledge_pipeline_tests.installation import rows, write
from knowledge_pipeline_tests.parsing.office.files import zipped
from knowledge_pipeline_tests.store.test_backup import FORMATS, released_store

pytestmark = pytest.mark.slow

LABELS = "SELECT id, readers, metadata FROM {} ORDER BY id"
MEMBERS = {
    "hr/grades.txt": "Grade four starts at level nine.",
    "gone.txt": "This note was withdrawn.",
    "new.txt": "New.",
}


@pytest.mark.parametrize("revision", ["0001", "0005"])
def test_labels_are_as_they_were_also_when_they_are_derived_again(store, tmp_path, revision):
    readers = "readers" if revision == "0005" else "NULL::text[] AS readers"
    copy = f"CREATE TABLE public.before AS SELECT id, {readers}, metadata FROM kp.documents"
    store = released_store(store, FORMATS / f"{revision}.sql.gz", tmp_path, copy)
    with store.transaction() as db:
        for row in db.execute("SELECT id FROM kp.names").fetchall():
            relabelling.derive(db, row["id"])
    assert rows(store, LABELS.format("kp.documents")) == rows(store, LABELS.format("before"))
    store.close()


def test_rules_go_on_for_their_own_labels_and_open_nothing_that_a_person_set(store, tmp_path):
    names = ("hr/pay.txt", "hr/bonus.txt", "board/plan.txt", "it/faq.txt", "merger.txt")
    drive = write(tmp_path / "drive", {name: f"Edited {name}." for name in names} | {"backup.zip": zipped(MEMBERS)})
    moved = "; ".join(
        f"UPDATE kp.{table} SET {column} = replace({column}, 'file:///srv/drive', '{drive.as_uri()}')"
        for table, column in (("sources", "url"), ("documents", "source"), ("seen_files", "uri"))
    )
    store = released_store(store, FORMATS / "0005.sql.gz", tmp_path, moved)
    library = Library(store, "drive")

    def labelled():
        return {each.name: (each.readers, each.metadata.get("site")) for each in library.documents()}

    sync_sources(store, "drive")
    assert labelled()["backup.zip/hr/grades.txt"] == (("hr",), "oslo")
    assert ("backup.zip/new.txt" in labelled(), "backup.zip/gone.txt" in labelled()) == (True, False)

    change_source(store, "drive", str(drive), {"readers": ("hr/=pay", "staff"), "metadata": {"site": "rome"}})
    assert [labelled()[name] for name in names] == [
        (("pay",), "rome"),
        (None, "rome"),
        (("ceo",), "bergen"),
        (("staff",), "rome"),
        (("board",), "rome"),
    ]
    store.close()
