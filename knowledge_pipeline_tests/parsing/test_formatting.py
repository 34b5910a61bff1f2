"""Formatting that changes what a text says is kept, in every format that has it."""

import docx
import pptx
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from knowledge_pipeline_tests.parsing.office.files import outline, para, parse, run, saved, word_file, workbook
from knowledge_pipeline_tests.parsing.text_files import read

# Each run is its text, and "struck", "raised", a font's name or None.
RUNS = [("Price ", None), ("6", "struck"), ("00", "struck"), ("450, gap 5 ", None), ("m", "Symbol"), ("m, done ", None)]
RUNS += [("ü", "Wingdings"), (" of 62.", None), ("3", "raised")]
SHOWN = "Price ~~600~~450, gap 5 μm, done ✓ of 62.³"


def in_word():
    marks = {"struck": "<w:strike/>", "raised": '<w:vertAlign w:val="superscript"/>', None: ""}
    return word_file(para("".join(run(text, marks.get(how, f'<w:rFonts w:ascii="{how}"/>')) for text, how in RUNS)))


def in_powerpoint():
    deck = pptx.Presentation()
    line = deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_textbox(0, 0, 99, 99).text_frame.paragraphs[0]
    for text, how in RUNS:
        piece = line.add_run()
        piece.text = text
        if how in ("struck", "raised"):
            piece.font._rPr.set(*(("strike", "sngStrike") if how == "struck" else ("baseline", "30000")))
        else:
            piece.font.name = how
    return saved(deck)


def in_excel():
    fonts = {"struck": InlineFont(strike=True), "raised": InlineFont(vertAlign="superscript")}
    pieces = (TextBlock(fonts.get(how, InlineFont(rFont=how)), text) for text, how in RUNS)
    return saved(workbook([[CellRichText(*pieces)]]))


def in_tags():
    tags = {"struck": "<s>{}</s>", "raised": '<sup><a href="#n">{}</a></sup>', None: "{}"}
    return "<p>" + "".join(tags.get(how, f'<font face="{how}">{{}}</font>').format(text) for text, how in RUNS)


def in_a_style_sheet():
    sheet = ".struck {text-decoration: line-through} p .raised {vertical-align: super} .Symbol {font-family: Symbol}"
    spans = "".join(f'<span class="{how}">{text}</span>' for text, how in RUNS)
    return f"<style><!-- {sheet} .Wingdings {{font-family: 'Wingdings', serif}} --></style><p>{spans}"


@pytest.mark.parametrize(
    ("marks", "shown"), [("1,2", "¹,²"), ("3–5, 7", "³⁻⁵, ⁷"), ("2a,*", "²a,*"), ("1)", "¹)"), ("[1,2]", "[1,2]")]
)
def test_a_list_of_raised_marks_in_word_does_not_join_the_number_before_it(tmp_path, marks, shown):
    raised = f'<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>{marks}</w:t></w:r>'
    data = word_file(f"<w:p><w:r><w:t>in 2019</w:t></w:r>{raised}</w:p>")
    assert outline(parse(tmp_path, "a.docx", data)) == [f"in 2019{shown}"]


@pytest.mark.parametrize(("size", "shown"), [(14, "in 2019³"), (22, "in 20193")])
def test_smaller_type_that_is_lifted_above_the_line_is_raised(tmp_path, size, shown):
    data = word_file(para(run("in 2019", "") + run("3", f'<w:position w:val="8"/><w:sz w:val="{size}"/>')))
    assert outline(parse(tmp_path, "a.docx", data)) == [shown]


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("a.docx", in_word),
        ("a.pptx", in_powerpoint),
        ("a.xlsx", in_excel),
        ("a.html", in_tags),
        ("a.html", in_a_style_sheet),
    ],
)
def test_struck_out_text_raised_marks_and_symbol_fonts_read_as_they_show(tmp_path, name, build):
    assert outline(parse(tmp_path, name, build()))[-1] == SHOWN


def test_a_cells_own_font_counts_too(tmp_path):
    book = workbook([["Item", "Price", "Done"], ["Rope", 600, "ü"]])
    book.active["B2"].font, book.active["C2"].font = Font(strike=True), Font(name="Wingdings")
    assert outline(parse(tmp_path, "a.xlsx", saved(book)))[-1][1] == ["Rope", "~~600~~", "✓"]


# A cell is its text, its first row and column, and how many of each it covers.
CELLS = [
    ("Site", 0, 0, 2, 1),
    ("Gate", 0, 1, 2, 1),
    ("Summer", 0, 2, 1, 2),
    ("Adults", 1, 2, 1, 1),
    ("Children", 1, 3, 1, 1),
]
CELLS += [("Castle", 2, 0, 2, 1), ("North", 2, 1, 1, 1), ("910", 2, 2, 1, 1), ("75", 2, 3, 2, 1)]
CELLS += [("South", 3, 1, 1, 1), ("40", 3, 2, 1, 1)]


def filled(table):
    for text, row, column, down, across in CELLS:
        if down * across > 1:
            table.cell(row, column).merge(table.cell(row + down - 1, column + across - 1))
        table.cell(row, column).text = text


def word_table():
    document = docx.Document()
    filled(document.add_table(4, 4))
    return saved(document)


def slide_table():
    deck = pptx.Presentation()
    filled(deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_table(4, 4, 0, 0, 999, 999).table)
    return saved(deck)


def html_table():
    cell = '<td rowspan="{3}" colspan="{4}">{0}'.format
    return "<table>" + "".join("<tr>" + "".join(cell(*each) for each in CELLS if each[1] == row) for row in range(4))


@pytest.mark.parametrize(("name", "build"), [("a.docx", word_table), ("a.pptx", slide_table), ("a.html", html_table)])
def test_two_header_rows_name_each_column_and_a_cell_merged_down_is_in_each_row(tmp_path, name, build):
    assert outline(parse(tmp_path, name, build())) == [
        [
            ["Site", "Gate", "Summer / Adults", "Summer / Children"],
            ["Castle", "North", "910", "75"],
            ["Castle", "South", "40", "75"],
        ]
    ]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<mfrac><mn>3</mn> <mn>4</mn></mfrac>", "3/4"),
        ("<mn>2</mn><mfrac><mn>1</mn><mn>2</mn></mfrac>", "2 1/2"),
        ("<msup><mn>10</mn><mrow><mo>-</mo><mn>6</mn></mrow></msup><mi>m</mi>", "10^(-6) m"),
        ("<msqrt><mi>x</mi><mo>+</mo><mn>1</mn></msqrt>", "√(x+1)"),
        ("<mroot><mn>27</mn><mn>3</mn></mroot>", "(27)^(1/3)"),
        ("<semantics><msub><mi>a</mi><mn>1</mn></msub><annotation>a_{1}</annotation></semantics>", "a_1"),
    ],
)
def test_mathml_keeps_its_structure(markup, text):
    assert read("a.html", f"<p>Take <math>{markup}</math>.") == [f"Take {text}."]


def test_what_a_pages_style_sheet_hides_is_left_out_unless_a_click_or_a_later_rule_shows_it():
    sheet = """.old, #draft > p, .tab-pane {display: none} .old.kept {display: block} p::after {display: none}
        @media print {.web {display: none}} @media screen {.paper {visibility: hidden}} p:nonsense( {"""
    body = """<p class=old>a<div id=draft><p>b</div><p class=paper>c<p class="old kept">One<p class=web>Two
        <div class=tab-pane>Three</div><p class=old style="display: block">Four"""
    assert read("a.html", f"<style>{sheet}</style>{body}") == ["One", "Two", "Three", "Four"]
