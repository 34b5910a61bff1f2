import io
import zipfile

import pytest

from knowledge_pipeline.api.ingest import ingest, offers_of, upload
from knowledge_pipeline.api.waiter import Waiter
from knowledge_pipeline.errors import Fault, IngestError
from knowledge_pipeline.ingest.intake.sources.inbox import sweep_inbox
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline_tests.installation import eventually, prose, with_settings, work_off, write
from knowledge_pipeline_tests.parsing.office.files import zipped

FILES = {"a.md": prose("pump"), "../docs/b.md": prose("valve"), "plan.dwg": "x", "__MACOSX/._a.md": "x", "empty/": ""}
OUTCOMES = {"drive.zip/a.md": None, "drive.zip/docs/b.md": None, "drive.zip/plan.dwg": "unsupported"}


def outcomes(results):
    return {result.name: result.error and result.error.code for result in results}


def test_an_archive_is_a_folder_and_a_new_one_changes_only_what_differs(store, quick_library, tmp_path):
    def offer(files):
        write(tmp_path, {"drive.zip": zipped(files)})
        return ingest(Waiter(store), "default", offers_of([tmp_path / "drive.zip"], metadata={"team": "hr"}))

    assert outcomes(offer(FILES)) == OUTCOMES
    work_off(store)
    [hit] = quick_library.search("valve", mode="sparse", top_k=1)
    assert (hit.document_name, hit.metadata) == ("drive.zip/docs/b.md", {"team": "hr"})
    results = offer(FILES | {"a.md": prose("tank")})
    assert [(result.status, result.version) for result in results[:2]] == [("pending", 2), ("skipped", 1)]


def test_an_uploaded_archive_reports_each_file_and_a_bad_one_refuses_the_request(store, quick_library, monkeypatch):
    good = Upload.of_bytes("c.md", prose("tank").encode())
    with pytest.raises(IngestError, match=r"drive\.zip is corrupt"):
        upload(Waiter(store), "default", [good, Upload.of_bytes("drive.zip", zipped(FILES)[:-30])])
    small = with_settings(monkeypatch, KP_MAX_UNPACKED_MB=1)
    with pytest.raises(IngestError, match="KP_MAX_UNPACKED_MB"):
        upload(Waiter(small), "default", [Upload.of_bytes("big.zip", zipped({"a.txt": "x" * 2_000_000}))])
    assert quick_library.documents() == []
    results = upload(Waiter(store), "default", [good, Upload.of_bytes("drive.zip", zipped(FILES))])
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
    assert outcomes(upload(Waiter(store), "default", [Upload.of_bytes("a.zip", data)])) == {"a.zip/员工手册.md": None}
