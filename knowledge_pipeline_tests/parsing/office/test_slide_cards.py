"""Cards are read one by one, and a chart as its labels show it."""

import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches, Pt

from knowledge_pipeline_tests.parsing.office.files import outline, parse, saved


@pytest.fixture
def deck():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = "Title"
    return deck


def read(deck, folder):
    return outline(parse(folder, "a.pptx", saved(deck)))[1:]


@pytest.mark.parametrize(
    ("rows", "sizes", "has_panels", "order"),
    [
        ("94% 12% / a b", (18, 18), False, "94% a 12% b"),
        ("a b / $4M 61", (14, 32), False, "a $4M b 61"),
        ("1 2 / a b / 3 4 / c d", (18,) * 4, False, "1 a 2 b 3 c 4 d"),
        ("1 Zero / a b / x y / 3 4 / c d", (40, 18, 12, 40, 18), False, "1 a x Zero b y 3 c 4 d"),
        ("1 2 3 / a b c / x y", (40, 18, 12), False, "1 a x 2 b y 3 c"),
        ("a b / c d / e f", (18,) * 3, True, "a c e b d f"),
        ("Pros Cons / •a •b / •c •d / •e •f", (20, 16, 16, 16), False, "Pros •a •c •e Cons •b •d •f"),
        ("Who Role / a b / c d", (20, 16, 16), False, [[["Who", "Role"], ["a", "b"], ["c", "d"]]]),
        ("a 1 / b 2 / c 3", (18,) * 3, False, "a 1 b 2 c 3"),
    ],
)
def test_cards_are_read_downwards_and_a_grid_under_headings_is_a_table(deck, tmp_path, rows, sizes, has_panels, order):
    shapes = deck.slides[0].shapes
    for column in range(2 * has_panels):
        shapes.add_shape(1, *map(Inches, (0.9 + 4 * column, 1.9, 3.2, 3)))
    for number, (row, size) in enumerate(zip(rows.split("/"), sizes, strict=True)):
        for column, text in enumerate(row.split()):
            frame = shapes.add_textbox(*map(Inches, (1 + 4 * column, 2 + 0.7 * number, 3, 0.6))).text_frame
            frame.text, frame.paragraphs[0].runs[0].font.size = text, Pt(size)
    assert read(deck, tmp_path) == (order.split() if isinstance(order, str) else order)


def test_boxes_of_another_height_are_the_next_line_of_cards(deck, tmp_path):
    for column, texts in enumerate(("ab", "cd")):
        for text, top, height in zip(texts, (2, 3), (1, 0.5), strict=True):
            deck.slides[0].shapes.add_textbox(*map(Inches, (1 + 4 * column, top, 3, height))).text = text
    assert read(deck, tmp_path) == list("abcd")


def test_labels_stay_with_their_values_in_rows_of_any_height(deck, tmp_path):
    for texts, top, height in (("ab", 2, 0.5), ("cd", 3, 1)):
        for text, left, width, size in zip(texts, (1, 3), (1.5, 6), (20, 16), strict=True):
            frame = deck.slides[0].shapes.add_textbox(*map(Inches, (left, top, width, height))).text_frame
            frame.text, frame.paragraphs[0].runs[0].font.size = text, Pt(size)
    assert read(deck, tmp_path) == list("abcd")


def chart_on(deck, kind, values):
    data = CategoryChartData()
    data.categories = ["a", "b"]
    data.add_series("S", values)
    return deck.slides[0].shapes.add_chart(kind, *map(Inches, (1, 2, 6, 4)), data).chart


def test_a_pie_gives_the_shares_that_it_shows(deck, tmp_path):
    labels = chart_on(deck, XL_CHART_TYPE.DOUGHNUT, [1, 2]).series[0].data_labels
    labels.show_percentage, labels.number_format = True, "0.0%"
    assert read(deck, tmp_path) == [[["", "S", "S (share)"], ["a", "1", "33.3%"], ["b", "2", "66.7%"]]]


def test_values_have_the_format_of_their_labels_and_keep_what_was_typed(deck, tmp_path):
    [series] = chart_on(deck, XL_CHART_TYPE.COLUMN_CLUSTERED, [1_200_000, 2_500_000]).series
    series.data_labels.show_value, series.data_labels.number_format = True, '$0.0,,"M"'
    series.points[1].data_label.text_frame.text = "Record"
    assert read(deck, tmp_path) == [[["", "S", "S (label)"], ["a", "$1.2M", ""], ["b", "$2.5M", "Record"]]]


@pytest.mark.parametrize(("kind", "shown"), [(XL_CHART_TYPE.LINE, "12.5%"), (XL_CHART_TYPE.BAR_STACKED_100, "0.125")])
def test_values_on_an_axis_of_percentages_are_percentages_unless_it_shows_shares(deck, tmp_path, kind, shown):
    chart_on(deck, kind, [0.125, 0.2]).value_axis.tick_labels.number_format = "0%"
    assert read(deck, tmp_path)[0][1] == ["a", shown]


def test_a_chart_with_no_saved_values_leaves_a_note(deck, tmp_path):
    chart_on(deck, XL_CHART_TYPE.LINE, [None, None])
    assert [note.code for note in parse(tmp_path, "a.pptx", saved(deck)).notes] == ["embedded_objects"]
