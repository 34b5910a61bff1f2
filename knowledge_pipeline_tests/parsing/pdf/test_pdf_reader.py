import random
import subprocess
import sys

import psutil
import pymupdf
import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.pdf import parallel, reader
from knowledge_pipeline.settings import Limits
from knowledge_pipeline_tests.parsing.pdf.sheets import PROSE, STOCK, flow, parse_path, picture, table, texts, write


@pytest.fixture
def book(pdf):
    for name in ("Berths", "Fees", "Pilots"):
        page = pdf.page()
        write(page, name, y=120, size=16)
        flow(page, f"{name} first. {PROSE * 2}", (72, 140, 520, 190))
        table(page, STOCK)
    return pdf


@pytest.fixture
def laid_out(monkeypatch):
    """The numbers of the pages that are laid out from now on."""
    numbers, layout = [], reader._layout
    monkeypatch.setattr(reader, "_layout", lambda page, *rest: numbers.append(page.number + 1) or layout(page, *rest))
    return numbers


def _refusal(path, **options):
    with pytest.raises(IngestError) as caught:
        parse_path(path, **options)
    assert not caught.value.retryable
    assert path.name in caught.value.message
    return caught.value


def test_the_dispatch_table_loads_no_pdf_or_image_library():
    code = "import sys, knowledge_pipeline.parsing.formats; assert not {'pymupdf', 'PIL'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_locked_file_says_so(book):
    error = _refusal(book.save(encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="open", owner_pw="own"))
    assert error.code == "password"


def test_a_file_with_only_an_owner_password_is_read(book, engine):
    plain = book.parse()
    path = book.save(encryption=pymupdf.PDF_ENCRYPT_AES_256, owner_pw="own", permissions=0)
    assert texts(parse_path(path, pdf_engine=engine)) == texts(plain)


def test_too_many_pages_are_refused_before_any_is_read(book, laid_out):
    assert _refusal(book.save(), limits=Limits(max_pages=2)).code == "too_many_pages"
    assert laid_out == []


def test_blank_pages_alone_are_empty(pdf):
    pdf.page()
    assert _refusal(pdf.save()).code == "parsed_empty"


@pytest.mark.parametrize("share", [0.01, 0.4, 0.8])
def test_a_truncated_file_is_refused(book, share):
    content = book.save().read_bytes()
    book.path.write_bytes(content[: int(share * len(content))])
    error = _refusal(book.path)
    assert error.code == "corrupt"
    assert "cut short" in error.message


def test_a_wrong_index_or_trailing_bytes_lose_nothing(book):
    whole = book.parse()
    book.path.write_bytes(b"\n" * 30 + book.path.read_bytes().replace(b"startxref\n", b"startxref\n9") + b"\0" * 5000)
    assert parse_path(book.path) == whole


@pytest.mark.parametrize(("key", "value"), [("Filter", "/FlateDecode"), ("Contents", "9999 0 R")])
def test_a_damaged_page_is_named_and_the_others_are_read(book, engine, capfd, key, value):
    page = book.document[1]
    stream = page.get_contents()[0]
    book.document.update_stream(stream, b"not deflated at all", compress=False)
    book.document.xref_set_key(stream if key == "Filter" else page.xref, key, value)
    parsed = book.parse(pdf_engine=engine)
    assert [note.code for note in parsed.notes] == ["partial"]
    assert "page 2 " in parsed.notes[0].message
    assert {"Berths", "Pilots"} <= set(texts(parsed))
    assert book.parse(pdf_engine=engine, layouts=parsed.layouts).notes == parsed.notes
    assert capfd.readouterr().out == ""


def test_random_damage_never_loses_text_in_silence_and_prints_nothing(book, capfd):
    whole = texts(book.parse())
    content, chance, outcomes = book.save(deflate=True).read_bytes(), random.Random(7), set()
    for _ in range(60):
        damaged, start = bytearray(content), chance.randrange(len(content))
        damaged[start : start + 40] = chance.randbytes(40)
        book.path.write_bytes(damaged)
        try:
            parsed = parse_path(book.path)
        except IngestError as error:
            outcomes.add(error.code)
        else:
            outcomes.add(parsed.notes[0].code if parsed.notes else "whole" if texts(parsed) == whole else "lost")
    assert outcomes == {"whole", "partial", "corrupt"}
    assert capfd.readouterr().out == ""


def _font_of_second_page(document):
    document[1].insert_font("extra", fontbuffer=pymupdf.Font("tiro").buffer)
    write(document[1], "Added later", y=500, font="extra")


EDITS = {
    "text": lambda document: write(document[1], "Added later", y=500),
    "font": _font_of_second_page,
    "rotation": lambda document: document[1].set_rotation(90),
    "crop": lambda document: document[1].set_cropbox(pymupdf.Rect(10, 10, 560, 700)),
    "annotation": lambda document: document[1].add_freetext_annot((72, 500, 300, 530), "Checked"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_only_an_edited_page_is_laid_out_again_and_the_result_is_the_same(book, laid_out, edit):
    before = book.parse()
    EDITS[edit](book.document)
    laid_out.clear()
    after = parse_path(book.save(garbage=4, deflate=True), layouts=before.layouts)
    assert laid_out == [2]
    fresh = parse_path(book.path)
    assert after == fresh != before
    assert after.layouts == fresh.layouts


def test_pages_that_only_moved_are_reused(book, laid_out):
    before = book.parse()
    book.document.select([2, 0])
    laid_out.clear()
    assert book.parse(layouts=before.layouts) == book.parse()
    assert laid_out == [1, 2]  # by the parse from nothing


def test_a_change_inside_a_form_or_a_font_is_noticed(pdf, book, laid_out):
    source = pymupdf.open(stream=book.document.tobytes())
    page = pdf.page()
    page.show_pdf_page(page.rect, source, 0)
    before = pdf.parse()
    font = pdf.document[3].get_fonts()[0][0]
    pdf.document.xref_set_key(font, "Encoding", "<</Differences[66/P]>>")
    laid_out.clear()
    assert pdf.parse(layouts=before.layouts).pages[3].blocks[0].text == "Perths"
    assert laid_out == [4]


def test_another_engine_reuses_nothing(book, laid_out):
    book.parse(pdf_engine="pdfplumber", layouts=book.parse().layouts)
    assert laid_out == [1, 2, 3] * 2


@pytest.fixture
def long_book(book, monkeypatch):
    """Long enough to be shared out, with a damaged second page and a scan at the end."""
    monkeypatch.setattr(parallel, "FEWEST_PAGES_EACH", 2)
    stream = book.document[1].get_contents()[0]
    book.document.update_stream(stream, b"not deflated at all", compress=False)
    book.document.xref_set_key(stream, "Filter", "/FlateDecode")
    picture(book.page())
    return book


def test_pages_that_other_processes_lay_out_read_the_same(long_book, engine, laid_out):
    others = set(psutil.Process().children())
    shared = long_book.parse(pdf_engine=engine, cores=2)
    assert (set(laid_out) - {2}, set(psutil.Process().children())) == (set(), others)
    alone = long_book.parse(pdf_engine=engine)
    assert (shared, shared.layouts) == (alone, alone.layouts)
    assert (shared.scan_pages, shared.notes[0].code) == ((4,), "partial")


def test_scans_are_read_in_other_processes_even_while_no_core_is_idle(pdf, laid_out, monkeypatch):
    monkeypatch.setattr(parallel, "FEWEST_PICTURES_EACH", 1)
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    lines = ["Pilots board at the outer buoy", "Tugs wait at the east quay"]
    for line in lines:
        write(typed := pymupdf.open().new_page(width=300, height=90), line, x=20, y=45)
        page = pdf.document.new_page(width=300, height=90)
        page.insert_image(page.rect, pixmap=typed.get_pixmap(dpi=150))
    assert (texts(pdf.parse(ocr=True, cores=0)), laid_out) == (lines, [])


def test_the_pages_of_a_process_that_fails_are_not_lost(long_book, laid_out):
    shared = long_book.parse(cores=2, limits=Limits(parse_memory_mb=1))
    assert laid_out == [1, 2, 3, 4]
    assert shared == long_book.parse()
