"""A confirmed table of contents through the whole pipeline: over new versions, and on the topics of a help file."""

from dataclasses import replace

from knowledge_pipeline.contents import contents_from_json, read_contents
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline_tests.installation import pdf_of, prose, put, work_off
from knowledge_pipeline_tests.parsing.chm.files import chm, hhc

COVER, PUMPS, VALVES, TANKS = (
    "Plant manual",
    *(f"{name}s\n\n{prose(name.lower(), 1)}" for name in ("Pump", "Valve", "Tank")),
)
SECTIONS = [
    {"title": "Pumps", "page_from": 1, "chunk_type": "concept"},
    {"title": "Tanks", "page_from": 2, "chunk_type": "rule"},
    {"title": "Valves", "page_from": 3, "chunk_type": "procedure"},
]


def confirm(store, name, data, contents):
    admit(store, "default", [replace(Upload.of_bytes(name, data), contents=contents)])
    work_off(store)


def procedures(library):
    hits = library.search("log", mode="sparse", chunk_types=["procedure"])
    return {(hit.version, hit.section_title, hit.page_from, hit.boxes[0].page) for hit in hits}


def test_confirmed_contents_carry_over_to_each_new_version(store, quick_library):
    contents = contents_from_json({"page_offset": 1, "sections": SECTIONS})
    confirm(store, "manual.pdf", pdf_of(COVER, PUMPS, TANKS, VALVES), contents)
    assert procedures(quick_library) == {(1, "Valves", 3, 4)}

    put(store, {"manual.pdf": b"%PDF-1.7\ncut short"})
    put(store, {"manual.pdf": pdf_of(COVER, PUMPS, prose("seal", 1), TANKS, VALVES)})
    assert (procedures(quick_library), quick_library.documents()[0].notes) == ({(3, "Valves", 4, 5)}, ())

    put(store, {"manual.pdf": pdf_of(COVER, PUMPS, VALVES)})
    quick_library.configure(chunk_size=400)
    request_refresh(store, "default")
    work_off(store)
    assert procedures(quick_library) == {(4, "Valves", 2, 3)}
    [note] = quick_library.documents()[0].notes
    assert note.startswith("missing_sections: this version lacks “Tanks” of")

    quick_library.delete("manual.pdf")
    put(store, {"manual.pdf": pdf_of(VALVES)})
    assert procedures(quick_library) == set()


def test_the_first_words_of_a_topic_cite_its_own_title(store, quick_library, tmp_path):
    topic = "<h1>Print method</h1><p>Sends topics to the spooler.<h2>Syntax</h2><p>Print()<h2>Remarks</h2><p>None."
    data = chm({"toc.hhc": hhc(("Methods", "m.htm"), [("Print", "p.htm")]), "m.htm": "All of them.", "p.htm": topic})
    (tmp_path / "a.chm").write_bytes(data)
    confirm(store, "a.chm", data, read_contents(tmp_path / "a.chm", "a.chm"))
    assert [hit.section_title for hit in quick_library.search("spooler", mode="sparse")] == ["Print"]
