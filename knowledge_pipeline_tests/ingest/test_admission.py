import hashlib
import os
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.api.ingest import offers_of
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.intake.names import partition_key
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import validate
from knowledge_pipeline.settings import MB, Limits
from knowledge_pipeline_tests.installation import offer, put, rows, write

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


@pytest.mark.parametrize(
    ("name", "data", "code"),
    [
        ("tool.exe", b"", "unsupported"),
        ("no suffix", b"text", "unsupported"),
        ("notes.txt", b"", "empty"),
        ("notes.txt", PNG + bytes(MB), "too_large"),
        ("notes.txt", PNG, "type_mismatch"),
        ("notes.md", b"%PDF-1.7\n%", "type_mismatch"),
        ("table.csv", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "type_mismatch"),
        ("plan.pdf", b"PK\x03\x04", "type_mismatch"),
        ("a" * 600 + ".txt", b"text", "bad_name"),
        ("a\x00b.txt", b"text", "bad_name"),
    ],
    ids=lambda value: str(value)[:16].encode("unicode_escape").decode(),
)
def test_refusals_come_in_order_each_with_its_code(name, data, code):
    with pytest.raises(IngestError) as refusal:
        validate(Upload.of_bytes(name, data), Limits(max_file_mb=1))
    assert (refusal.value.code, refusal.value.retryable) == (code, False)


def test_only_a_certain_mismatch_is_refused(store, library):
    files = {
        "ranking.txt": b"BM25 ranks documents by their words.",
        "headers.md": b"%PDF-1.7 is how such a file begins.",
        "formats.txt": b"GIF89a added animation.",
        "broken.pdf": b"not a PDF, which only the parser can tell",
        "PHOTO.JPG": PNG,
    }
    offer(store, files)
    assert {document.name: document.status for document in library.documents()} == dict.fromkeys(files, "pending")


def test_a_file_past_the_size_limit_is_refused_unread():
    with pytest.raises(IngestError, match="larger than 50 MB"):
        validate(Upload("huge.pdf", 51 * MB, open=lambda: pytest.fail("it was opened")), Limits())


def test_an_original_is_stored_once_under_its_hash_and_counted(store, library):
    offer(store, {"a.txt": "same bytes", "b.txt": "same bytes"})
    sha = hashlib.sha256(b"same bytes").hexdigest()
    folder = store.settings.data_dir / "blobs" / sha[:2] / sha
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"original": b"same bytes"}
    assert rows(store, "SELECT sha, ref_count FROM kp.blobs") == [{"sha": sha, "ref_count": 2}]


def test_one_refused_file_refuses_its_whole_request(store, library):
    with pytest.raises(IngestError, match="is empty"):
        offer(store, {"good.txt": "text", "bad.txt": ""})
    assert (library.documents(), store.blobs.shas()) == ([], set())


def test_a_name_never_becomes_a_path(store, quick_library, tmp_path):
    put(store, {"../../escape.txt": "Some text.", "/etc/absolute.txt": "Other text."})
    assert [document.status for document in quick_library.documents()] == ["ready", "ready"]
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"original"}


def test_a_folder_gives_names_below_it_and_passes_over_what_is_no_document(store, tmp_path):
    skipped = ["~$plan.docx", ".hidden.md", ".git/notes.txt", "big.pdf.crdownload", "a.PDF.part", "Thumbs.db"]
    write(tmp_path, dict.fromkeys(["a.txt", "深/b.md", *skipped], "text"))
    os.mkfifo(tmp_path / "pipe.txt")
    assert [upload.name for upload in offers_of(store, [tmp_path], prefix="hr")] == ["hr/a.txt", "hr/深/b.md"]


def test_two_inputs_with_one_name_are_both_refused_but_one_file_given_twice_is_not(store, tmp_path):
    write(tmp_path, {"x/a.txt": "one", "y/a.txt": "two"})
    assert [offer.error.code for offer in offers_of(store, [tmp_path / "x", tmp_path / "y"])] == ["duplicate_name"] * 2
    assert [upload.name for upload in offers_of(store, [tmp_path / "x", tmp_path / "x" / "a.txt"])] == ["a.txt"]


def test_new_tags_on_the_same_content_apply_at_once_and_pass_to_the_next_version(store, quick_library, tmp_path):
    put(store, {"a.txt": "The first text."})
    [result] = quick_library.ingest(write(tmp_path / "in", {"a.txt": "The first text."}), metadata={"team": "hr"})
    assert result.status == "skipped"
    put(store, {"a.txt": "The second text."})
    assert [hit.version for hit in quick_library.search("text", where={"team": "hr"})] == [2]


def test_a_partition_key_is_readable():
    assert partition_key("handbook", "休假制度.pdf", 2) == "handbook/休假制度.pdf@v2"


@settings(derandomize=True, database=None)
@given(st.text(alphabet=st.sampled_from(".|,[]%2E@v1\n\t 休")))
def test_a_partition_key_escapes_reversibly_what_dagster_would_misread(name):
    key = partition_key("lib", name, 3)
    assert unquote(key) == f"lib/{name}@v3"
    assert not any(reserved in key for reserved in ("...", "|", ",", "[", "]", "\n", "\t"))
