"""What ranks a chunk besides its own words: its document, its page, the places and phrases that a query names."""

from dataclasses import replace

import pymupdf
import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.search import Question, search_library
from knowledge_pipeline.document import Contents, Section
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline.settings import EmbeddingProfile
from knowledge_pipeline.store.search.citations import Copy
from knowledge_pipeline_tests.installation import kp_here, put, rows, work_off
from knowledge_pipeline_tests.parsing.pdf.sheets import STOCK, picture, table

FILLER = "Routine item {0} was inspected by the duty officer, who found nothing unusual and signed sheet {0} at once."


@pytest.fixture(autouse=True)
def configured(store, embedding_server):
    configure_library(store, "default", {"embedding_profile": embedding_server.profile(), "ocr": False})


def ask(store, query, **question):
    return search_library(store, "default", Question(query=query, **question)).hits


def pdf(*pages, labels=None):
    """A page is its text, or None for a picture with no text."""
    document = pymupdf.open()
    for text in pages:
        page = document.new_page()
        picture(page) if text is None else page.insert_textbox((72, 150, 520, 700), text)
    if labels:
        document.set_page_labels(labels)
    return document.tobytes()


def report(company, staff):
    return (
        f"# {company} yearly review\n\n{company} is a shipping firm. This is the review of {company}.\n\n"
        f"# People\n\nAt the end of the year the firm had {staff} employees on its payroll, most of them at sea.\n\n"
        f"# Fleet\n\nThe firm ran nine vessels between the islands, and ordered another two from the yard."
    )


def test_naming_a_document_chooses_it_and_does_not_lift_its_title(store):
    configure_library(store, "default", {"embedding_profile": EmbeddingProfile()})  # one that knows meanings
    put(store, {"Norvik_2031.md": report("Norvik", 410), "Norvik_2032.md": report("Norvik", 455)})
    put(store, {"SeaLark_2031.md": report("It", 90), "a7f3.md": report("Brisling", 33)})
    for query, staff in {
        "How many employees did Norvik have in FY2032?": 455,
        "Norvik 2031 employees": 410,
        "Sea Lark employees": 90,
        "How many employees has Brisling?": 33,
    }.items():
        assert f"had {staff} employees" in ask(store, query)[0].content


def test_a_new_tag_names_its_document_at_once_and_encodes_nothing(store, embedding_server):
    put(store, {"a.md": report("It", 1), "b.md": report("It", 2)})
    for tagged, other in (("a.md", "b.md"), ("b.md", "a.md")):
        embedding_server.texts.clear()
        for name, tags in ((tagged, {"client": "Okapi"}), (other, {})):
            upload = Upload.of_bytes(name, report("It", 1 + (name == "b.md")).encode())
            admit(store, "default", [replace(upload, metadata=tags)])
        assert (work_off(store), embedding_server.texts) == ([], [])
        assert ask(store, "Okapi employees")[0].document_name == tagged


def test_a_purge_leaves_no_identity(store):
    put(store, {"a.md": report("Norvik", 1)})
    left = "SELECT FROM kp.identity_terms"
    assert rows(store, left)
    Library(store, "default").delete("a.md", purge=True)
    assert (rows(store, left), find_flaws(store)) == ([], [])


def test_a_chunk_gains_from_the_rest_of_its_page(store):
    def page(subject, fee):
        lead = " ".join(f"Rule {n} for {subject} is posted at the gate, where all {subject} stop." for n in range(7))
        return f"{lead}\n\n\nThe fee is {fee} crowns a day, and it is paid at the office before leaving the harbour."

    put(store, {"a.pdf": pdf(page("trawlers", 30), page("yachts", 70))})
    for subject, fee in (("trawlers", 30), ("yachts", 70)):
        fees = [hit.content for hit in ask(store, f"fee for {subject}") if "The fee is" in hit.content]
        assert f"is {fee} crowns" in fees[0]


def test_a_reference_list_ranks_below_the_body(store):
    configure_library(store, "default", {"embedding_profile": EmbeddingProfile()})
    body = "Dredging of the outer channel takes place each spring, when the silt has settled after the winter storms."
    cited = "\n\n".join(
        f"[{n}] A. Berg and C. Dahl. Dredging. Journal of Dredging, 12({n}):1-9, 2019." for n in range(4)
    )
    put(store, {"a.md": f"# Works\n\n{body} {FILLER.format(1)}\n\n# References\n\n{cited}"})
    assert body in ask(store, "spring dredging")[0].content
    assert body in ask(store, "dredging")[0].content


def test_the_row_that_has_all_of_a_query_beats_a_piece_that_has_its_words_apart(store):
    def roster(*pairs):
        return "| Pilot | Port |\n|---|---|\n" + "".join(f"| {pilot} | {port} |\n" for pilot, port in pairs)

    others = [("Ines", "Cadiz"), ("Ravi", "Kochi"), ("Tove", "Visby")]
    apart = roster(("Amara", "Lagos"), ("Bjorn", "Bergen"), *others[:2])
    put(store, {"a.md": apart, "b.md": roster(("Amara", "Bergen"), *others, ("Yuki", "Kobe"))})
    assert ask(store, "Amara Bergen", mode="sparse")[0].document_name == "a.md"
    assert ask(store, "Amara Bergen")[0].document_name == "b.md"


@pytest.mark.parametrize("mode", ["hybrid", "sparse", "dense"])
def test_copies_take_one_place_and_are_named_if_they_pass_the_filter(store, mode):
    text = "Kayaks are stored in the loft above the slipway."
    put(store, {"a.md": text, "b.txt": text.replace(" the loft", "\nthe loft"), "c.md": text, "d.md": "Kayaks float."})
    hits = {hit.document_name: hit.copies for hit in ask(store, "kayaks", mode=mode)}
    assert hits == {"a.md": (Copy("default", "b.txt"), Copy("default", "c.md")), "d.md": ()}
    (hit,) = ask(store, "kayaks", mode=mode, documents=["b.txt", "c.md"])
    assert (hit.document_name, hit.copies) == ("b.txt", (Copy("default", "c.md"),))
    assert "Also in: default/b.txt, default/c.md" in kp_here("search", "kayaks", "--mode", mode).stdout


@pytest.mark.parametrize("mode", ["hybrid", "sparse"])
def test_a_page_is_found_by_its_printed_or_physical_number(store, mode):
    labels = [{"startpage": 0, "style": "r"}, {"startpage": 2, "style": "D"}]
    topics = ("anchors", "buoys", "cranes", "docks", None, "ferries")
    put(
        store,
        {
            "a.pdf": pdf(
                *(topic and f"All about {topic}, as page 2 says. {FILLER.format(topic) * 3}" for topic in topics),
                labels=labels,
            )
        },
    )

    def found(query, count=1):
        return [(hit.page_from, hit.page_label) for hit in ask(store, query, mode=mode, top_k=count)]

    assert found("what is on page 2", 2) == [(4, "2"), (2, "ii")]
    assert found("page ii") == [(2, "ii")]
    assert found("page 6") == found("the last page") == found("第4页") == [(6, "4")]
    assert found("the cover") == [(1, "i")]
    scan = ask(store, "the photograph on page 5", mode=mode)[0]
    assert (scan.kind, scan.content, scan.boxes[0].page) == ("scan", "", 5)
    assert "page ii (2 in the file)" in kp_here("search", "buoys", "--mode", mode, "-k", "1").stdout


def test_a_mapped_file_keeps_its_kinds_and_cites_its_front_matter_by_a_usable_number(store):
    document = pymupdf.open(
        "pdf", pdf(*(f"On {topic}. {FILLER.format(topic) * 3}" for topic in ("gulls", "terns", "mooring")))
    )
    table(document[2], STOCK, y=300)
    contents = Contents((Section("Mooring", 1, 1, chunk_type="rule"),), page_offset=2)
    admit(store, "default", [replace(Upload.of_bytes("a.pdf", document.tobytes()), contents=contents)])
    work_off(store)
    assert [(hit.page_from, hit.page_label) for hit in ask(store, "gulls", top_k=1)] == [(-1, "1 of the file")]
    assert "page 1 of the file" in kp_here("search", "gulls").stdout
    assert [hit.page_label for hit in ask(store, "page 1", top_k=3)] == ["1", "1", "1 of the file"]
    assert [(hit.chunk_type, hit.kind) for hit in ask(store, "barley", chunk_types=["table"])] == [("rule", "table")]
    assert {hit.kind for hit in ask(store, "barley", chunk_types=["rule"])} == {"table", "text"}
    assert rows(store, "SELECT chunk_type FROM current_chunks WHERE kind = 'table'") == [{"chunk_type": "rule"}]


@pytest.mark.parametrize("mode", ["hybrid", "sparse"])
@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [
        (
            "Figure 3",
            "Figure 3: Depth of the channel at low tide",
            "As Figure 3 shows, and Figure 3 alone, it is deep.",
        ),
        ("第5条", "第五条 船舶进港前应当向调度室报告。", "违反第5条的，按第5条处理。"),
        (
            'rules for the "fuel dock"',
            "Boats queue at the Fuel\ndock at dawn.",
            "Rules: dock first, fuel later. Dock rules.",
        ),
        ('"to be or not"', "The sign says to be or not to be.", "Nothing is to be left here."),
        ("“安全生产”", "本月检查了各码头的安全生产情况。", "生产安全，安全的生产。"),
        ('"a.c (new)"', "Use the a.c (new) socket by the door.", "Use the abc new a c socket."),
        ("maintenence schedual", "The maintenance plan is on the wall.", "The menu is on the wall."),
        ("lighthouse", "The light house is closed.", "The house is closed."),
    ],
)
def test_captions_phrases_and_mistyped_words_lead_to_their_text(store, query, right, wrong, mode):
    put(store, {"x.md": wrong, "y.md": right, "z.md": FILLER.format(1)})
    assert ask(store, query, mode=mode)[0].document_name == "y.md"


def test_a_hit_says_that_a_newer_version_failed(store):
    put(store, {"a.pdf": pdf("The quay is closed on Sundays.")})
    assert ask(store, "quay")[0].newer_version is None
    put(store, {"a.pdf": b"%PDF-1.7 and then nothing"})
    hit = ask(store, "quay")[0]
    assert (hit.version, hit.newer_version, hit.newer_status) == (1, 2, "failed")
    assert "A newer version exists: v2 is failed" in kp_here("search", "quay").stdout


def test_an_empty_search_names_the_pages_that_nothing_read(store):
    put(store, {"a.pdf": pdf("The quay is closed on Sundays.", None)})
    note = search_library(store, "default", Question(query="zeppelin", mode="sparse")).note
    assert note.startswith("nothing matches the query; 1 unread pages of default")
    assert "ocr=true" in note
