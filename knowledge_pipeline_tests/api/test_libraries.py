"""Creating a library is said, and deleting one that holds documents needs consent, on every interface."""

import pytest

from knowledge_pipeline import IngestError, open_library
from knowledge_pipeline.api.libraries import delete_library, library_infos
from knowledge_pipeline_tests.installation import kp_here, offer
from knowledge_pipeline_tests.server.service import KB, refusal, serving


def names(store):
    return [info.name for info in library_infos(store)]


def test_creating_a_library_is_said_once_with_a_near_name(store, tmp_path, caplog):
    assert kp_here("library", "set", "handbook").stderr == "Created the library handbook.\n"
    assert kp_here("library", "set", "handbook", "chunk_size=300").stderr == ""
    said = "Created the library {}. Did you mean handbook?".format
    assert kp_here("library", "set", "handbok", "--json").lines[0]["notes"] == [said("handbok")]
    delete_library(store, "handbok")
    assert said("HANDBOOK") in kp_here("source", "add", tmp_path, "-l", "HANDBOOK").stderr
    delete_library(store, "HANDBOOK")
    with serving(store) as service:
        assert service.owner().put("/api/v1/kb/handbooks", json={}).json()["notes"] == [said("handbooks")]
    delete_library(store, "handbooks")
    open_library("hand-book").configure()
    assert caplog.messages[-1] == said("hand-book")


def test_creating_a_workspace_is_said_too(store):
    kp_here("workspace", "set", "campaign")
    assert "Created the workspace campain. Did you mean campaign?" in kp_here("workspace", "set", "campain").stderr


@pytest.mark.parametrize("command", ["search tides", "documents", "source list", "token list", "backfill", "export"])
def test_a_misspelt_library_is_not_created_by_reading_it(store, command):
    open_library("handbook").configure()
    done = kp_here(*command.split(), "-l", "handbok")
    assert (done.status, "did you mean handbook?" in done.stderr, names(store)) == (1, True, ["handbook"])


@pytest.mark.parametrize(
    ("options", "typed", "left"), [([], "", 1), ([], "n\n", 1), ([], "y\n", 0), (["--yes"], "", 0)]
)
def test_the_command_asks_before_it_deletes_documents(store, options, typed, left):
    offer(store, {"a.md": "Tides.", "b.md": "Cranes."})
    done = kp_here("library", "delete", "default", "--json", *options, typed=typed)
    assert (done.status, len(names(store))) == (left, left)
    assert ("holds 2 documents" in done.stderr) == (not options)
    assert done.lines[0]["error"]["code"] == "not_empty" if left else done.lines[0]["status"] == "deleted"


def test_an_empty_library_goes_without_a_question_but_a_restorable_document_counts(store):
    open_library("empty").configure()
    assert kp_here("library", "delete", "empty").status == 0
    offer(store, {"a.md": "Tides."})
    open_library().delete("a.md")
    with pytest.raises(IngestError, match="holds 1 document"):
        delete_library(store, "default")
    with serving(store) as service:
        assert refusal(service.owner().delete(KB)) == (409, "not_empty")
        assert service.owner().delete(KB, params={"confirm": True}).status_code == 204
    assert names(store) == []


def test_a_setting_or_a_tag_with_two_values_is_refused(store):
    done = kp_here("library", "set", "a", "chunk_size=300", "chunk_size=400")
    assert (done.status, "chunk_size is given twice" in done.stderr, names(store)) == (2, True, [])
