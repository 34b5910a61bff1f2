import json
import shutil
from pathlib import Path

import pytest

from knowledge_pipeline.errors import IngestError, NotFoundError, UsageError
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.ingest.versions.deletion import delete_library, purge_document
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline.reports import export
from knowledge_pipeline.reports.export import export_library
from knowledge_pipeline.reports.refresh import refresh_export_and_report
from knowledge_pipeline.reports.report import write_report
from knowledge_pipeline_tests.installation import kp, offer, prose, put, rows, work_off, write

pytestmark = pytest.mark.usefixtures("quick_library")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def manifest(folder):
    return {entry["document_name"]: entry for entry in json.loads((folder / "parsed/manifest.json").read_text())}


def chunks(folder):
    return [json.loads(line) for line in (folder / "parsed/chunks.jsonl").read_text().splitlines()]


def originals(folder):
    return {name: (folder / entry["source_file"]).read_text() for name, entry in manifest(folder).items()}


@pytest.mark.slow
def test_the_command_writes_what_search_holds_with_the_originals(store, out):
    documents = {"人事/休假.md": "# 年假\n\n" + prose("leave"), "t.csv": "item,note\npump,one\u2028two\n"}
    put(store, documents)
    offer(store, {"waiting.md": prose("tank"), "t.csv": "item\nnot indexed yet\n"})

    done = kp("export", out, "--json")

    stored = rows(store, "SELECT *, chunk_id::text FROM current_chunks ORDER BY document_name = 't.csv', chunk_index")
    exported = sorted(chunks(out), key=lambda chunk: chunk["document_name"] == "t.csv")
    same = ("document_id", "chunk_index", "content", "page_from", "page_to", "section_title", "table_json", "boxes")
    assert [[chunk[key] for key in same] for chunk in exported] == [[row[key] for key in same] for row in stored]
    assert [(c["id"], c["embedding_ref"]) for c in exported] == [(row["chunk_id"],) * 2 for row in stored]
    assert exported[0]["metadata"].items() >= {"parse_quality": "good", "chunk_type": "text"}.items()
    assert originals(out) == documents
    assert manifest(out)["t.csv"].items() >= {"version": 1, "chunk_count": 1, "embedding_model": "bag-of-words"}.items()
    assert (done.status, done.lines[0]["documents"], done.lines[0]["chunks"]) == (0, 2, len(stored))


def test_a_second_export_copies_what_changed_and_drops_what_was_deleted(store, quick_library, out):
    put(store, {"same.md": "Stays.", "edited.md": "Before.", "old/gone.md": "Goes."})
    export_library(store, "default", out)
    before = (out / "source/same.md").stat()
    put(store, {"edited.md": "After!!"})
    quick_library.delete("old/gone.md")

    done = export_library(store, "default", out)

    assert (done.copied, done.removed) == (1, 1)
    assert originals(out) == {"same.md": "Stays.", "edited.md": "After!!"}
    assert {chunk["content"] for chunk in chunks(out)} == {"Stays.", "After!!"}
    assert (out / "source/same.md").stat().st_ino == before.st_ino
    assert not (out / "source/old").exists()
    copy = shutil.copytree(out, out.with_name("copy"), copy_function=shutil.copyfile)
    assert export_library(store, "default", copy).copied == 0


def test_awkward_names_each_get_a_file_inside_source(store, out, tmp_path):
    names = ["../../up.md", f"{tmp_path}/root.md", "a.md", "A.md", "a.md/b.md", "长" * 300 + ".md", "a\nb.md"]
    documents = {name: f"Text {number}." for number, name in enumerate(names)}
    put(store, documents)

    export_library(store, "default", out)

    assert originals(out) == documents
    assert len(files(out / "source")) == len(documents)
    assert all(out / "source" in path.parents for path in tmp_path.rglob("*.md"))
    assert export_library(store, "default", out).copied == 0


def test_a_users_files_are_never_replaced_or_removed(store, quick_library, out, tmp_path):
    theirs = {"notes.txt": b"1", "parsed/mine.json": b"2", "source/a.md": b"Ingested from here.", "source/x/y.md": b"3"}
    write(out, theirs)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (out / "source/link").symlink_to(elsewhere)
    (out / "source/empty.md").mkdir()
    documents = {"a.md": "Ingested from here.", "x/z.md": "Z.", "link/c.md": "C.", "empty.md": "E."}
    put(store, documents)
    export_library(store, "default", out)
    assert originals(out) == documents
    assert not files(elsewhere)

    (out / "source/x/z.md").write_text("Y.")
    for name in documents:
        quick_library.delete(name)
    export_library(store, "default", out)

    assert files(out).items() >= theirs.items()
    assert files(out / "source").keys() == {"a.md", "x/y.md", "x/z.md"}
    assert (manifest(out), chunks(out)) == ({}, [])


def test_a_folder_with_another_manifest_or_library_is_refused_untouched(store, out, tmp_path):
    write(out, {"parsed/manifest.json": "theirs"})
    with pytest.raises(UsageError, match="no export wrote it"):
        export_library(store, "default", out)
    assert files(out) == {"parsed/manifest.json": b"theirs"}

    ensure_library(store, "other")
    export_library(store, "other", tmp_path / "other")
    with pytest.raises(UsageError, match="the library other"):
        export_library(store, "default", tmp_path / "other")
    with pytest.raises(NotFoundError):
        export_library(store, "absent", tmp_path / "absent")
    assert not (tmp_path / "absent").exists()
    with pytest.raises(IngestError, match="cannot write to"):
        export_library(store, "default", out / "parsed/manifest.json")


def test_an_export_is_of_one_moment_and_unseen_until_it_is_whole(store, quick_library, out, monkeypatch):
    put(store, {"a.md": "A one.", "b.md": "B one."})
    export_library(store, "default", out)
    put(store, {"a.md": "A two."})
    read_chunks, seen = export.chunk_rows, []

    def while_it_runs(db, document_id):
        seen.append((originals(out)["a.md"], chunks(out)[0]["content"]))
        if len(seen) == 1:
            quick_library.delete("b.md")
        return read_chunks(db, document_id)

    monkeypatch.setattr(export, "chunk_rows", while_it_runs)
    export_library(store, "default", out)

    assert seen == [("A one.", "A one.")] * 2
    assert [chunk["content"] for chunk in chunks(out)] == ["A two.", "B one."]


def test_a_crash_among_the_renames_leaves_no_manifest_and_no_stray_file(store, quick_library, out, monkeypatch):
    put(store, {"a.md": "A one."})
    export_library(store, "default", out)
    put(store, {"a.md": "A two.", "b.md": "B."})
    rename = Path.replace

    def crash_at_the_chunks(path, target):
        if path.name == "chunks.jsonl":
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", crash_at_the_chunks)
        with pytest.raises(KeyboardInterrupt):
            export_library(store, "default", out)
    assert not (out / "parsed/manifest.json").exists()

    quick_library.delete("b.md")
    export_library(store, "default", out)
    assert files(out / "source") == {"a.md": b"A two."}


def test_under_a_mask_no_chunk_holds_a_value_even_before_the_backfill(store, quick_library, out):
    text = "# 联系 13812345678\n\n请致电 13812345678。"
    put(store, {"a.md": text})
    quick_library.configure(pii_mask=True)

    [error] = export_library(store, "default", out).errors
    assert (error.code, chunks(out)) == ("awaiting_mask", [])

    request_refresh(store, "default")
    work_off(store)
    assert export_library(store, "default", out).errors == ()
    assert "[PHONE]" in chunks(out)[0]["content"]
    assert not any(b"13812345678" in data for data in files(out / "parsed").values())
    assert originals(out) == {"a.md": text}


def test_a_lost_original_costs_only_its_own_file(store, out):
    put(store, {"lost.md": "Lost.", "kept.md": "Kept."})
    store.blobs.remove(rows(store, "SELECT blob_sha FROM kp.documents WHERE name = 'lost.md'")[0]["blob_sha"])

    [error] = export_library(store, "default", out).errors

    assert (error.code, manifest(out)["lost.md"]["source_file"]) == ("blob_missing", None)
    assert (files(out / "source").keys(), len(chunks(out))) == ({"kept.md"}, 2)


def test_a_purge_and_a_librarys_deletion_reach_what_the_data_folder_keeps(store):
    put(store, {"zebra.md": "The zebra plan.", "other.md": "Something else."})
    kept = store.settings.data_dir / "libraries"
    refresh_export_and_report(store, "default")
    assert not list(kept.glob("*"))
    export_library(store, "default")
    write_report(store, "default")
    write(kept / "default", {".kp-export.staging/0": "The zebra plan, left by an export that was killed."})

    purge_document(store, "default", "zebra.md")
    refresh_export_and_report(store, "default")
    assert not any(b"zebra" in data for data in files(kept).values())
    assert manifest(kept / "default").keys() == {"other.md"}
    assert "other.md" in (kept / "default/report.csv").read_text()

    delete_library(store, "default")
    refresh_export_and_report(store, "default")
    assert not list(kept.iterdir())
