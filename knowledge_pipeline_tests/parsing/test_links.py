"""Every format keeps its links beside its text, and only safe ones stay live."""

import io
import re
from dataclasses import replace
from email.message import EmailMessage

import pytest
from markdown_it import MarkdownIt

from knowledge_pipeline.chunking import chunk_document
from knowledge_pipeline.parsing.to_markdown import as_markdown
from knowledge_pipeline.quality import count_pii, mask_chunks, mask_document
from knowledge_pipeline.settings import ChunkSettings
from knowledge_pipeline_tests.parsing.office.files import edited, parse, saved, unzipped, workbook

URL = "https://forms.example.org/badge?id=7"
HTML = f'<p>Not this form. Ask with <a href="{URL}">this <b>form</b></a>.</p>'
SHEET = "xl/worksheets/sheet1.xml"
SAVED = "Content-Type: text/html\nContent-Location: https://forms.example.org/a\n\n"
SHOWN = f"Not this form. Ask with [this form]({URL})."


def word(is_field=False):
    import docx
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    document = docx.Document()
    paragraph = document.add_paragraph("Not this form. Ask with ")
    words = "<w:r><w:t>this </w:t></w:r><w:r><w:t>form</w:t></w:r>"
    step = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    field = (
        f'{step("begin")}<w:r><w:instrText>HYPERLINK "{URL}"</w:instrText></w:r>{step("separate")}{words}{step("end")}'
    )
    link = document.part.relate_to(URL, docx.opc.constants.RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    inner = field if is_field else f'<w:hyperlink r:id="{link}">{words}</w:hyperlink>'
    paragraph._p.extend(list(parse_xml(f"<w:p {nsdecls('w', 'r')}>{inner}</w:p>")))
    paragraph.add_run(".")
    return saved(document)


def slides():
    import pptx

    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "About this form"
    paragraph = deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_textbox(0, 0, 9, 9).text_frame.paragraphs[0]
    for text in ("Not this form. Ask with ", "this form", "."):
        run = paragraph.add_run()
        run.text, run.hyperlink.address = text, URL if text == "this form" else None
    return saved(deck)


def pdf(rotation=0):
    import pymupdf

    document = pymupdf.open()
    page = document.new_page()
    page.insert_text((72, 200), "Not this form. Ask with this form.")
    page.insert_link({"kind": pymupdf.LINK_URI, "from": page.search_for("this form")[1], "uri": URL})
    page.set_rotation(rotation)
    return document.tobytes()


def mail(attached=False):
    message = EmailMessage()
    message["Subject"] = "Badges"
    message.set_content("See this form." if attached else HTML, subtype="plain" if attached else "html")
    if attached:
        message.add_attachment(word(), "application", "octet-stream", filename="how.docx")
    return bytes(message)


FILES = {
    "page.html": HTML.encode,
    "page.md": SHOWN.encode,
    "page.mhtml": (SAVED + HTML.replace(URL, "badge?id=7")).encode,
    "link.docx": word,
    "field.docx": lambda: word(is_field=True),
    "deck.pptx": slides,
    "page.pdf": pdf,
    "turned.pdf": lambda: pdf(90),
    "body.eml": mail,
    "attached.eml": lambda: mail(attached=True),
}


def links_of(parsed):
    return [(link.text, link.url) for block in parsed.blocks() for link in block.links]


@pytest.mark.parametrize("name", FILES)
def test_a_link_is_kept_at_its_own_words_and_out_of_the_indexed_text(tmp_path, name):
    parsed = parse(tmp_path, name, FILES[name]())
    assert SHOWN in as_markdown(parsed)
    chunks = chunk_document(parsed, ChunkSettings()).chunks
    assert [(link.text, link.url) for chunk in chunks for link in chunk.links] == [("this form", URL)]
    assert not any("example.org" in chunk.indexed_text for chunk in chunks)


def test_a_cell_keeps_its_link_among_others_with_the_same_words(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    for row in [("Name", "Form"), *((f"Permit {n}", "Open") for n in range(300))]:
        book.active.append(row)
    book.active["B252"].hyperlink = URL
    book.save(data := io.BytesIO())
    rows = "".join(
        f"<tr><td>Permit {n}<td>" + (f'<a href="{URL}">Open</a>' if n == 250 else "Open") for n in range(300)
    )
    for name, content in {"a.xlsx": data.getvalue(), "a.html": f"<table><tr><th>Name<th>Form{rows}".encode()}.items():
        parsed = parse(tmp_path, name, content)
        assert f"| Permit 250 | [Open]({URL}) |" in as_markdown(parsed)
        [chunk] = [chunk for chunk in chunk_document(parsed, ChunkSettings()).chunks if chunk.links]
        assert "Permit 250 " in chunk.content


def test_each_piece_of_a_long_paragraph_has_its_own_links(tmp_path):
    text = " ".join(f"Pump {n} has its manual [here](https://example.org/{n})." for n in range(100))
    chunks = chunk_document(parse(tmp_path, "a.md", text.encode()), ChunkSettings()).chunks
    assert len(chunks) > 3
    for chunk in chunks:
        own = [f"https://example.org/{n}" for n in range(100) if f"Pump {n} has its manual here" in chunk.content]
        assert len(chunk.links) == chunk.content.count("here")  # an overlap may begin within a sentence
        assert [link.url for link in chunk.links][-len(own) :] == own


def test_only_web_and_mail_addresses_stay_live_and_a_menu_lends_none(tmp_path):
    targets = [
        "javascript:alert(1)",
        "java\tscript:alert(1)",
        "data:text/html,x",
        "file:///a",
        "#top",
        "mailto:a@b.org",
    ]
    links = " ".join(f'<a href="{target}">word{n}</a>' for n, target in enumerate([*targets, "/form"]))
    menu = '<nav><a href="https://example.org/m">word0</a></nav><p hidden><a href="https://example.org/h">word1</a></p>'
    head = '<link rel="canonical" href="https://example.org/wiki/a">'
    parsed = parse(tmp_path, "a.html", f"{head}{menu}<p>See {links}</p>".encode())
    assert links_of(parsed) == [("word5", "mailto:a@b.org"), ("word6", "https://example.org/form")]
    assert parsed.url == "https://example.org/wiki/a"


@pytest.mark.parametrize("before", ["Wow!", "a\\", "[x", "`", "*a", "$a", "<"])
def test_text_around_a_link_cannot_make_other_markup(tmp_path, before):
    link = '<a href="https://example.org/a) b|&quot;&gt;&lt;i&gt;">x](javascript:y) *z*</a>'
    parsed = parse(tmp_path, "a.html", f"<p>{before.replace('<', '&lt;')}{link}](javascript:z) b* ` c$</p>".encode())
    [line] = [token for token in MarkdownIt().parse(as_markdown(parsed)) if token.children]
    assert [token.type for token in line.children] == ["text", "link_open", "text", "link_close", "text"]
    assert line.children[1].attrs["href"] == "https://example.org/a)%20b%7C%22%3E%3Ci%3E"
    assert "".join(token.content for token in line.children) == next(parsed.blocks()).text


def test_a_link_with_personal_data_goes_when_a_document_is_masked(tmp_path):
    targets = [
        "mailto:ann@example.org",
        "https://example.org/?to=ann%40example.org",
        "https://example.org/u13812345678",
    ]
    text = " ".join(f"[Ann]({target})" for target in targets) + f" [13812345678]({URL}) has [the form]({URL})"
    parsed = replace(parse(tmp_path, "a.md", text.encode()), url=targets[2])
    masked = mask_document(parsed)
    assert (as_markdown(masked), masked.url) == (f"Ann Ann Ann \\[PHONE] has [the form]({URL})\n", "")
    assert count_pii(parsed) == {"email": 2, "phone": 3}
    for chunks in (
        chunk_document(masked, ChunkSettings()).chunks,
        mask_chunks(chunk_document(parsed, ChunkSettings()).chunks),
    ):
        assert [link.text for link in chunks[0].links] == ["the form"]


def test_a_formula_that_makes_a_link_keeps_it(tmp_path):
    formula = f'<c r="B2" t="str"><f>HYPERLINK("{URL}","Open")</f><v>Open</v></c>'
    data = saved(workbook([("Name", "Form"), ("Badge", 7)]))
    cell = re.search('<c r="B2".*?</c>', unzipped(data)[SHEET].decode())[0]
    assert links_of(parse(tmp_path, "a.xlsx", edited(data, SHEET, cell, formula))) == [("Open", URL)]
