"""YAML, XML, logs and the like may hold secrets, so they are taken only where they are asked for."""

from email.message import EmailMessage

import pytest

from knowledge_pipeline.api.ingest import backfill, ingest, offers_of, upload
from knowledge_pipeline.api.sources import follow, sync_folders, sync_sources
from knowledge_pipeline.ingest.intake.sources.inbox import sweep_inbox
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline_tests.installation import put, work_off, write
from knowledge_pipeline_tests.parsing.office.files import zipped

DATA = {"app.yaml": "key: a", "web.xml": "<a>b</a>", "run.log": "c", "d.jsonl": "{}", "e.ipynb": "{}"}
FILES = {f"conf/{name}": text for name, text in DATA.items()} | {"guide.rst": "Start the pump."}


def names(library):
    return sorted(info.name.rpartition("/")[2] for info in library.documents() if info.status != "rejected")


@pytest.mark.parametrize("way", ["folder", "--sync", "source", "inbox", "archive"])
def test_they_are_left_out_with_the_reason_until_the_library_takes_them(store, quick_library, tmp_path, way):
    write(folder := store.settings.data_dir / "inbox" / "default" if way == "inbox" else tmp_path / "drive", FILES)
    if way == "source":
        follow(store, "default", str(folder), SourceOptions(include=("conf/", "*")))
    take = {
        "folder": lambda: ingest(store, "default", offers_of(store, [folder])),
        "--sync": lambda: sync_folders(store, "default", [folder]),
        "source": lambda: sync_sources(store, "default"),
        "inbox": lambda: list(sweep_inbox(store)),
        "archive": lambda: upload(store, "default", [Upload.of_bytes("a.zip", zipped(FILES))]),
    }[way]
    assert str(take()).count("may hold secrets") == len(DATA)
    assert names(quick_library) == ["guide.rst"]
    configure_library(store, "default", {"include_data_files": True})
    take()
    assert names(quick_library) == sorted([*DATA, "guide.rst"])


def test_a_name_or_a_pattern_for_the_suffix_asks_for_them(store, quick_library, tmp_path):
    write(folder := tmp_path / "drive", FILES | {"a.zip": zipped({"in.yml": "key: b", "in.log": "c"})})
    follow(store, "default", str(folder), SourceOptions(include=("*", "*.y*ml")))
    sync_sources(store, "default")
    ingest(store, "default", offers_of(store, [folder / "conf" / "web.xml"]))
    assert names(quick_library) == ["app.yaml", "guide.rst", "in.yml", "web.xml"]


def test_the_setting_reaches_attachments_with_a_backfill(store, quick_library):
    mail = EmailMessage()
    mail["Subject"] = "Settings"
    mail.add_attachment("password: hunter", filename="app.yaml")
    put(store, {"a.eml": mail.as_bytes()})
    assert "hunter" not in str(quick_library.search("hunter settings", mode="sparse"))
    configure_library(store, "default", {"include_data_files": True})
    backfill(store, "default")
    work_off(store)
    assert "password: hunter" in str(quick_library.search("hunter", mode="sparse"))
