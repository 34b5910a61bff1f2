import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.oxml.ns import qn
from pptx.util import Inches, Pt

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.office.files import outline, parse, saved, unzipped, zipped

TITLE_AND_CONTENT, BLANK = 1, 6


@pytest.fixture
def deck():
    return pptx.Presentation()


def add_slide(deck, layout=BLANK):
    return deck.slides.add_slide(deck.slide_layouts[layout])


def add_text(shapes, text, left=0, top=0, width=3, height=1):
    box = shapes.add_textbox(*map(Inches, (left, top, width, height)))
    box.text = text
    return box


def read(tmp_path, deck, **limits):
    return outline(parse(tmp_path, "a.pptx", saved(deck), **limits))


def test_a_slide_is_its_title_its_inherited_bullets_and_its_notes(tmp_path, deck):
    slide = add_slide(deck, TITLE_AND_CONTENT)
    add_text(slide.shapes, "Footnote", top=7)
    slide.shapes.title.text = "Harbour\vplan"
    slide.placeholders[1].text = "Dredge\nBy May"
    slide.placeholders[1].text_frame.paragraphs[1].level = 1
    slide.notes_slide.notes_text_frame.text = "Speak slowly"
    assert read(tmp_path, deck) == ["# Harbour plan", "- Dredge\n  - By May", "Footnote", "Notes: Speak slowly"]


def test_shapes_are_read_by_their_place_with_each_column_under_its_caption(tmp_path, deck):
    shapes = add_slide(deck).shapes
    add_text(shapes, "Summary", 0, 6, width=9)
    add_text(shapes, "Slow", 5, 2, height=3)
    add_text(shapes, "Cons", 5, 0.95)
    add_text(shapes.add_group_shape().shapes.add_group_shape().shapes, "Cheap", 0, 2, height=3)
    add_text(shapes, "Pros", 0, 1)
    assert read(tmp_path, deck) == ["Pros", "Cheap", "Cons", "Slow", "Summary"]


def test_the_largest_text_at_the_top_is_the_title_of_a_slide_that_has_none(tmp_path, deck):
    shapes = add_slide(deck).shapes
    add_text(shapes, "Body", top=2)
    add_text(shapes, "Tides").text_frame.paragraphs[0].runs[0].font.size = Pt(32)
    assert read(tmp_path, deck) == ["# Tides", "Body"]


def test_tables_and_chart_data_are_tables(tmp_path, deck):
    shapes = add_slide(deck).shapes
    table = shapes.add_table(2, 2, 0, 0, Inches(4), Inches(1)).table
    table.cell(1, 0).merge(table.cell(1, 1))
    for cell, text in zip(table.iter_cells(), ["Pier", "Berths", "Shut", "covered"], strict=True):
        cell.text = text
    properties = table.cell(0, 1).text_frame.paragraphs[0]._p.get_or_add_pPr()
    properties.append(properties.makeelement(qn("a:buChar"), char="•"))
    data = CategoryChartData(number_format="0%")
    data.categories = ["May", "June"]
    data.add_series("Full", [0.5, 0.75])
    chart = shapes.add_chart(XL_CHART_TYPE.PIE, 0, Inches(3), Inches(4), Inches(3), data).chart
    chart.chart_title.text_frame.text = "Use"
    assert read(tmp_path, deck) == [
        [["Pier", "Berths"], ["Shut", ""]],
        "Use",
        [["", "Full"], ["May", "50%"], ["June", "75%"]],
    ]


def test_pages_follow_the_shown_order_and_survive_a_hidden_or_a_missing_slide(tmp_path, deck):
    for text in "ABC":
        add_text(add_slide(deck).shapes, text)
    deck.slides[2].element.set("show", "0")
    order = deck.element.sldIdLst
    order.append(order[0])
    parts = unzipped(saved(deck))
    del parts[next(name for name, content in parts.items() if b"<a:t>B<" in content)]
    parsed = parse(tmp_path, "a.pptx", zipped(parts), include_hidden=True)
    assert [[block.text for block in page.blocks] for page in parsed.pages] == [[], ["C"], ["A"]]
    assert [note.code for note in parsed.notes] == ["partial"]


def test_too_many_slides_or_levels_of_groups_are_refused(tmp_path, deck):
    add_slide(deck)
    add_text(add_slide(deck).shapes.add_group_shape().shapes.add_group_shape().shapes, "Deep")
    with pytest.raises(IngestError, match="KP_MAX_PAGES"):
        read(tmp_path, deck, max_pages=1)
    with pytest.raises(IngestError, match="KP_MAX_DEPTH"):
        read(tmp_path, deck, max_depth=1)
