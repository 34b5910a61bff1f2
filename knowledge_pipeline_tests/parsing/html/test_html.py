import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.text_files import parsed, read

LINKS = "".join(f'<li><a href="/{word}">{word}</a>' for word in ("Home", "Shop", "About"))
PROSE = "A sentence about pumps. " * 30


@pytest.mark.parametrize(
    ("markup", "blocks"),
    [
        (
            "<style>p{}</style><script>a<b</script><h1>Menu</h1><p>Fish &amp; un<b>broken</b>",
            [(1, "Menu"), "Fish & unbroken"],
        ),
        ("<div>one<div>two</div>three<br>four<br><br>five</div>", ["one", "two", "three\nfour", "five"]),
        ("<p>仓库每周\n   一盘点 and\n more&nbsp;words", ["仓库每周一盘点 and more words"]),
        ("<ol start=3 type=I><li><p>a<ul><li>b</ul><li>c</ol>", ["III. a", "  - b", "IV. c"]),
        ("<pre>\n if a &lt; b:<br>  <b>go</b>()</pre>", [("code", " if a < b:\n  go()")]),
        ("<pre><div>one</div><div>two</div></pre>", [("code", "one\ntwo")]),
        ("<p>10<sup>3</sup> m<sup>2</sup> <del>9</del> 7", ["10^3 m² ~~9~~ 7"]),
        ('<h2>Setup<a class="headerlink" href="#s">¶</a></h2>', [(2, "Setup")]),
        ('<p><math alttext="a^2"><mi>a</mi><mn>2</mn></math><img alt="a pump"><img alt="x.png">', ["a^2 a pump"]),
        (
            "<form><h1>Order</h1><label>Name</label><input value=Ann><input type=hidden value=x></form>",
            [(1, "Order"), "Name Ann"],
        ),
        ("<html><body>one</body></html><p>two", ["one", "two"]),
        ("<h1>Title<p>text", [(1, "Title"), "text"]),
        ('<?xml version="1.0" encoding="UTF-8"?><html><head><script src="a.js"/></head><p>text', ["text"]),
        ("<p><b>Risks</b><p>Many.<p><b>Note:</b><p>Few.", [(2, "Risks"), "Many.", "Note:", "Few."]),
        ("<title>Pumps</title><svg><title>icon</title></svg><p>text", [(1, "Pumps"), "text"]),
        ("<title>Pumps | Acme</title><h1>Pumps</h1>", [(1, "Pumps")]),
    ],
)
def test_a_page_reads_as_it_is_shown(markup, blocks):
    assert read("a.html", markup) == blocks


@pytest.mark.parametrize(
    "menu", ["<nav>Home | Shop</nav>", f'<ul class="top-menu">{LINKS}</ul>', f"<footer><ul>{LINKS}</ul></footer>"]
)
def test_navigation_is_dropped(menu):
    assert read("a.html", f"{menu}<p>text") == ["text"]


@pytest.mark.parametrize(
    ("markup", "kept"),
    [
        ('<div class="menu"><p>Cod and chips</div>', "Cod and chips"),
        (f"<ul>{LINKS}</ul>", "- Shop"),
        (f"<header><h2>Pumps</h2><ul>{LINKS}</ul></header>", (2, "Pumps")),
        ("<footer>Call 555-0100</footer>", "Call 555-0100"),
        (f"<nav><ul>{LINKS}</ul><p>{PROSE}", PROSE.strip()),
        (f"<nav><ul>{LINKS}</ul><main>Short.</main>", "Short."),
        ('<div role="tabpanel" hidden>Second tab</div>', "Second tab"),
        (f'<div style="display:none">{PROSE}</div>', PROSE.strip()),
    ],
)
def test_content_that_resembles_navigation_or_waits_to_be_shown_is_kept(markup, kept):
    assert kept in read("a.html", f"<p>Top</p>{markup}")


def test_hidden_text_is_left_out_with_a_note():
    document = parsed("a.html", '<p>a<span hidden>one</span>b<div style="DISPLAY: none"><p>two</div>')
    assert [block.text for block in document.blocks()] == ["ab"]
    assert [note.code for note in document.notes] == ["hidden_text"]


@pytest.mark.parametrize("tag", ["<font>", "<div>", "<ul><li>"])
def test_thousands_of_unclosed_tags_lose_nothing(tag):
    text = str(read("a.html", "".join(f"{tag} w{number}x" for number in range(3_000))))
    assert text.count("x") == 3_000


@pytest.mark.parametrize(
    ("rows", "blocks"),
    [
        ("<caption>Fish</caption><tr><th>Dish<th>Price<tr><td>Cod<td>9", ["Fish", [["Dish", "Price"], ["Cod", "9"]]]),
        (
            "<tr><th rowspan=2>Site<th colspan=2>2024<tr><th>Q1<th>Q2<tr><td rowspan=2>North<td>1<td>2<tr><td>3<td>4",
            [[["Site", "2024 / Q1", "2024 / Q2"], ["North", "1", "2"], ["North", "3", "4"]]],
        ),
        ("<tr><td>a<td> <td>b<tr><td><td><td><tr><td>1<td><td>2<td>3", [[["a", "b", ""], ["1", "2", "3"]]]),
        ("<tr><td>Item<td colspan=2>Cost<tr><td>Oil<td><td>4", [[["Item", "Cost"], ["Oil", "4"]]]),
        ("<tr><th>a<th>b<tr><td colspan=99999>all", [[["a", "b"], ["all", ""]]]),
        ("<form><tr><td>a<td>b</tr></form><font><tr><td>1<td>2</font>", [[["a", "b"], ["1", "2"]]]),
        (
            "<tr><th>Call<th>Kinds<tr><td>Quack<td><table><tr><td>a<td>1<tr><td>b<td>2</table>",
            [[["Call", "Kinds"], ["Quack", "a, 1;\nb, 2"]]],
        ),
        ("<tr><td>•<td>A point", ["• A point"]),
        (
            "<tr><td>Logo<td>Acme<tr><td>Side<td><h1>Pumps</h1><table><tr><td>a<td>b<tr><td>1<td>2</table>",
            ["Logo Acme", "Side", (1, "Pumps"), [["a", "b"], ["1", "2"]]],
        ),
    ],
)
def test_data_tables_are_grids_and_layout_tables_are_text(rows, blocks):
    assert read("a.html", f"<table>{rows}</table>") == blocks


SPAN = st.integers(0, 4)


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from(["td", "th"]), SPAN, SPAN), min_size=1, max_size=4), min_size=1, max_size=6
    )
)
def test_no_cell_is_lost_whatever_it_spans(rows):
    words = [[f"w{row}{column}x" for column in range(len(cells))] for row, cells in enumerate(rows)]
    markup = "".join(
        "<tr>" + "".join(f"<{tag} colspan={c} rowspan={r}>{word}" for (tag, c, r), word in zip(*row, strict=True))
        for row in zip(rows, words, strict=True)
    )
    text = str(read("a.html", f"<table>{markup}</table>"))
    assert all(word in text for row in words for word in row)


@pytest.mark.parametrize(
    ("markup", "setting"),
    [
        ("<table><tr><td>x" * 201, "KP_MAX_DEPTH"),
        ("<table><tr>" + "<td colspan=1000>x" * 50 + "<tr><td>a<td>b" * 200, "KP_MAX_CELLS"),
    ],
    ids=["depth", "cells"],
)
def test_a_page_past_a_limit_is_refused(markup, setting):
    with pytest.raises(IngestError, match=setting):
        read("a.html", markup)


def test_no_entity_or_frame_is_loaded(tmp_path):
    other = tmp_path / "other.txt"
    other.write_text("elsewhere")
    markup = (
        f'<!DOCTYPE html [<!ENTITY e SYSTEM "{other.as_uri()}">]><p>own &e;<iframe src="{other.as_uri()}"></iframe>'
    )
    assert "own &e;" in read("a.html", markup)


@pytest.mark.parametrize("markup", ["", "<title>App</title><script>start()</script>"])
def test_a_page_without_text_is_empty(markup):
    with pytest.raises(IngestError, match="is empty"):
        read("a.html", markup)
