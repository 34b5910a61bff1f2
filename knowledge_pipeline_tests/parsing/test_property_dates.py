import pymupdf
import pytest

from knowledge_pipeline_tests.parsing.office.files import parse, zipped
from knowledge_pipeline_tests.parsing.test_epub import BOOK


@pytest.mark.parametrize(
    ("producer", "created", "expected"),
    [
        ("Microsoft Word", "D:20240301093000+01'00'", "2024-03-01"),
        ("Microsoft: Print To PDF", "D:20240301093000", ""),
        ("ScanSnap Manager", "D:20240301093000", ""),
        ("pdfTeX", "D:19700101000000", ""),
        ("pdfTeX", "soon", ""),
    ],
)
def test_a_pdf_has_the_day_of_its_creation_unless_it_is_a_copy(tmp_path, producer, created, expected):
    pdf = pymupdf.open()
    pdf.new_page().insert_text((72, 72), "Tides come twice a day.")
    pdf.set_metadata({"producer": producer, "creationDate": created, "modDate": "D:20260101000000"})
    assert parse(tmp_path, "a.pdf", pdf.tobytes()).date == expected


@pytest.mark.parametrize("suffix", ["docx", "pptx"])
def test_an_office_file_has_the_day_of_its_last_save_but_not_that_of_a_template(tmp_path, suffix):
    import docx
    import pptx

    if suffix == "docx":
        (file := docx.Document()).add_paragraph("Tides")
    else:
        file = pptx.Presentation()
        file.slides.add_slide(file.slide_layouts[0]).shapes.title.text = "Tides"

    def saved_date():
        file.save(tmp_path / "saved")
        return parse(tmp_path, f"a.{suffix}", (tmp_path / "saved").read_bytes()).date

    assert saved_date() == ""
    file.core_properties.modified = file.core_properties.modified.replace(2024, 3, 1)
    assert saved_date() == "2024-03-01"


def test_a_web_page_and_a_book_have_the_date_of_their_metadata(tmp_path):
    page = '<meta name="Date" content="2020-01-01"><meta property="article:modified_time" content="2024-03-01T09:00Z">'
    book = BOOK | {"book/a.opf": BOOK["book/a.opf"].replace("<title>", "<date>2019-08</date><title>")}
    assert parse(tmp_path, "a.html", f"{page}<p>Tides".encode()).date == "2024-03-01"
    assert parse(tmp_path, "a.epub", zipped(book)).date == "2019-08"
