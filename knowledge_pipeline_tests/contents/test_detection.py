import pymupdf
import pytest

from knowledge_pipeline.contents import detect_contents, read_contents
from knowledge_pipeline.document import Section
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.chm.files import chm, hhc

PROSE = "The gauge on the suction side shows the pressure at all times."
ROWS = [("1 Pumps", 1), ("1.1 Priming", 2), ("2 Valves", 3), ("Index", 4)]
BODY = [["1 Pumps", PROSE], [PROSE, "1.1 Priming", PROSE], ["2 Valves", PROSE], ["Index", PROSE]]
SECTIONS = (
    Section("1 Pumps", 1, 2),
    Section("1.1 Priming", 2, 2, 2),
    Section("2 Valves", 3, 3),
    Section("Index", 4, 4),
)
TOPICS = ["Oil", "Water", "Steam", "Air", "Gas", "Sand", "Salt", "Ice", "Tar", "Wax", "Ash", "Lime"]


@pytest.fixture
def book(tmp_path):
    def write(*pages, bookmarks=(), first_numbered=None, **options):
        """A line is text, or (title, page number), or that with the left and right ends of the line."""
        pdf = pymupdf.open()
        for number, lines in enumerate(pages, 1):
            page = pdf.new_page()
            tops = {}
            for line in lines:
                title, folio, left, right = (line, "", 72, 520) if isinstance(line, str) else (*line, 72, 520)[:4]
                tops[right] = tops.get(right, 100) + 16
                font = "helv" if title.isascii() else "china-s"
                page.insert_text((left, tops[right]), title, fontname=font)
                page.insert_text((right - pymupdf.get_text_length(str(folio)), tops[right]), str(folio))
            if first_numbered and number >= first_numbered:
                page.insert_text((290, 810), f"- {number - first_numbered + 1} -")
        pdf.set_toc(bookmarks)
        pdf.save(tmp_path / "original", **options)
        return tmp_path / "original", "book.pdf"

    return write


def dotted(rows):
    return [f"{title} {'. ' * 20}{page}" for title, page in rows]


@pytest.mark.parametrize("contents", [dotted(ROWS), ["Contents", *ROWS]], ids=["leaders", "heading"])
def test_printed_contents_give_sections_and_the_offset(book, contents):
    found = read_contents(*book(["A Manual"], contents, [], *BODY))
    assert (found.sections, found.page_offset) == (SECTIONS, 3)


def test_chinese_numbering_gives_the_levels(book):
    rows = [("一、编程规约", 1), ("（一）命名风格", 1), ("二、异常日志", 2)]
    found = read_contents(*book(["目 录", *rows], ["一、编程规约", "（一）命名风格"], ["二、异常日志"]))
    assert [(section.level, section.page_from) for section in found.sections] == [(1, 1), (2, 1), (1, 2)]


def test_wrapped_titles_indents_parts_and_roman_pages_are_read(book):
    long = "What to do when the pump has stood dry through a long winter and"
    contents = ["Contents", ("Preface", "ii"), "Part I Basics", ("Pumps", 1, 90, 520), (long, "", 108, 520)]
    contents += [("will not start", 2, 108, 520), ("Valves", 3, 90, 520), ("Figure 1 A pump", 1)]
    found = read_contents(*book(contents, ["Preface"], ["Pumps"], [long, "will not start"], ["Valves"]))
    assert [(section.title, section.level, section.page_from) for section in found.sections] == [
        ("Preface", 1, 0),
        ("Part I Basics", 1, 1),
        ("Pumps", 2, 1),
        (f"{long} will not start", 3, 2),
        ("Valves", 2, 3),
    ]


def test_contents_in_two_columns_are_read_a_column_at_a_time(book):
    rows = [(title, n, *((72, 280) if n <= 6 else (312, 520))) for n, title in enumerate(TOPICS, 1)]
    found = read_contents(*book([("Contents", "", 72, 280), *rows], *([title] for title in TOPICS)))
    assert found.sections == tuple(Section(title, n, n) for n, title in enumerate(TOPICS, 1))


def test_titles_are_followed_past_an_unnumbered_plate(book):
    found = read_contents(*book(dotted(ROWS), *BODY[:3], [], BODY[3]))
    assert [section.page_from + found.page_offset for section in found.sections] == [2, 3, 4, 6]


def test_contents_without_page_numbers_are_located_by_their_titles(book):
    found = read_contents(
        *book(["Table of Contents", "1 Pumps", "1.1 Priming", "2 Valves"], *BODY[:3], first_numbered=2)
    )
    assert (found.sections, found.page_offset) == (SECTIONS[:3], 1)


def test_bookmarks_come_first_and_are_given_in_the_pages_own_numbers(book):
    path, name = book(dotted(ROWS), *BODY, bookmarks=[[1, "Pumps", 2], [1, "Valves", 4]], first_numbered=2)
    found = read_contents(path, name)
    assert (found.sections, found.page_offset) == ((Section("Pumps", 1, 2), Section("Valves", 3, 4)), 1)
    assert read_contents(path, name, use_bookmarks=False).sections == SECTIONS


def test_prose_and_tables_are_no_contents(book):
    stock = [(f"{title} 12 40", n) for n, title in enumerate(TOPICS, 1)]
    path, name = book([PROSE, "Printed in 2020", "Revised in 2021"], stock, *BODY)
    assert read_contents(path, name).sections == ()
    assert detect_contents(path, name).page_start is None


def test_detection_gives_the_text_and_takes_in_a_thin_page_between_two(book):
    found = detect_contents(*book(["A Manual"], dotted(ROWS[:3]), ["A picture"], dotted(ROWS[1:]), *BODY))
    assert (found.page_start, found.page_end, found.page_offset, found.is_structural) == (2, 4, 4, False)
    assert found.toc_text.startswith("1 Pumps ... 1\n1.1 Priming ... 2\n")


def test_detection_stops_at_ten_pages_but_reading_does_not(book):
    pages = [dotted((f"{title} {part}", n + (part == "c")) for part in "abc") for n, title in enumerate(TOPICS, 1)]
    path, name = book(*pages, *([f"{title} a", f"{title} b"] for title in TOPICS), [])
    assert detect_contents(path, name).page_end == 10
    assert read_contents(path, name).sections[-1].title == "Lime c"


def test_a_chosen_range_replaces_the_search(book):
    path, name = book(dotted(ROWS), *BODY)
    assert detect_contents(path, name, (2, 2)).toc_text == f"1 Pumps\n{PROSE}"
    with pytest.raises(IngestError, match=r"book\.pdf has no pages 5 to 6"):
        detect_contents(path, name, (5, 6))


def test_a_file_that_cannot_be_mapped_is_refused_by_name(book):
    path, name = book(BODY[0], encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="dummy")
    with pytest.raises(IngestError, match=r"book\.pdf needs a password"):
        read_contents(path, name)
    with pytest.raises(IngestError, match="only PDF and CHM"):
        read_contents(path, "book.docx")
    path.write_bytes(b"%PDF-1.7 cut")
    with pytest.raises(IngestError, match="corrupt"):
        detect_contents(path, name)


def test_the_tree_of_a_help_file_gives_sections_in_topic_numbers(tmp_path):
    rules = [("Combat", "c.htm"), ("Dice", "c.htm#dice"), ("Magic", "b.htm")]
    tree = hhc(("Rules", None), rules, ("Monsters", "a.htm"), [("See combat", "c.htm")])
    (tmp_path / "original").write_bytes(chm({"toc.hhc": tree, "a.htm": "a", "b.htm": "b", "c.htm": "c"}))
    found = detect_contents(tmp_path / "original", "help.chm")
    assert (found.is_structural, found.toc_text) == (True, "")
    assert found.sections == (
        Section("Rules", 1, 2),
        Section("Combat", 1, 1, 2),
        Section("Dice", 1, 1, 2),
        Section("Magic", 2, 2, 2),
        Section("Monsters", 3, 3),
    )


def test_without_page_numbers_like_titles_are_told_apart_by_their_numbers(book):
    titles = ["1 Display", "2 Display", "3 Display"]
    found = read_contents(*book(["Contents", *titles], *([f"Exhibit {n}", "Display"] for n in (1, 2, 3))))
    assert [section.page_from + found.page_offset for section in found.sections] == [2, 3, 4]


def test_chosen_pages_are_read_in_place_of_the_bookmarks(book):
    path, name = book(dotted(ROWS), *BODY, bookmarks=[[1, "Pumps", 2], [1, "Valves", 4]])
    assert read_contents(path, name, chosen=(1, 1)).sections == SECTIONS


def test_a_page_number_that_is_drawn_over_a_space_is_one_number(tmp_path):
    pdf = pymupdf.open()
    page = pdf.new_page()
    for row, title in enumerate(["Contents", *TOPICS[:4]]):
        line = f"{title} {'.' * 40} " if row else title
        page.insert_text((72, 100 + 20 * row), line)
        page.insert_text((71.6 + pymupdf.get_text_length(line[:-1]), 100 + 20 * row), f"1{row}" if row else "")
    for _ in range(15):
        pdf.new_page().insert_text((72, 100), PROSE)
    pdf.save(path := tmp_path / "manual.pdf")
    sections = read_contents(path, path.name).sections
    assert [(section.title, section.page_from) for section in sections] == list(
        zip(TOPICS, range(11, 15), strict=False)
    )
