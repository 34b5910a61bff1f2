import docx
import pytest

from knowledge_pipeline.quality import mask_document
from knowledge_pipeline_tests.parsing.office.files import parse, saved, workbook
from knowledge_pipeline_tests.parsing.pdf.sheets import PROSE, Pdf, flow, write


@pytest.mark.parametrize(
    ("stated", "title"),
    [
        ("Dues for  2031", "Dues for 2031"),
        *(
            (noise, "Harbour Dues and Charges")
            for noise in ("", "Untitled-1", "Microsoft Word - v2", "a.indd", "04-17")
        ),
    ],
)
def test_a_pdf_has_its_stated_title_or_else_the_largest_words_of_its_first_page(tmp_path, stated, title):
    pdf = Pdf(tmp_path)
    write(page := pdf.page(), ["Harbour Dues", "and Charges"], size=24, step=30)
    flow(page, PROSE * 3, (72, 250, 500, 400))
    pdf.document.set_metadata({"title": stated, "subject": "Write to ada@example.org"})
    parsed = pdf.parse()
    assert (parsed.title, parsed.subject) == (title, "Write to ada@example.org")
    assert mask_document(parsed).subject == "Write to [EMAIL]"


def test_an_office_file_has_the_title_and_subject_of_its_properties(tmp_path):
    word = docx.Document()
    word.add_heading("Scope")
    word.core_properties.title, word.core_properties.subject = "Harbour dues", "Tariff"
    parsed = parse(tmp_path, "a.docx", saved(word))
    assert (parsed.title, parsed.subject) == ("Harbour dues", "Tariff")
    assert parse(tmp_path, "a.xlsx", saved(workbook([["Port"], ["Oslo"]]))).title == ""


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("a.html", "<title>Dues - Harbour office</title><h1>Dues</h1><p>Pay.", "Dues - Harbour office"),
        ("a.md", "## Draft\n\n# Harbour dues\n\nPay.", "Harbour dues"),
        ("a.md", "# 1. Scope\n\nPay.", ""),
        ("a.txt", "Pay at the office.", ""),
    ],
)
def test_other_files_have_their_opening_heading_unless_it_is_a_numbered_section(tmp_path, name, text, title):
    assert parse(tmp_path, name, text).title == title
