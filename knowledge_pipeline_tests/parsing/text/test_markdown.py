import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.text_files import read


def test_headings_of_both_styles_have_their_levels():
    assert read("a.md", "Guide\n=====\n\n### The `kp` *tool*\ntext") == [(1, "Guide"), (3, "The kp tool"), "text"]


def test_a_fence_stays_whole_and_its_hashes_are_no_headings():
    code = "# fetch <b>parts</b>\n\n  make && echo"
    assert read("a.md", f"- step\n\n  ~~~sh\n  {code.replace(chr(10), chr(10) + '  ')}\n  ~~~") == [
        "- step",
        ("code", code),
    ]


@pytest.mark.parametrize("fence", ["---", "+++"])
def test_front_matter_is_text_and_no_heading(fence):
    assert read("a.md", f"{fence}\ntitle: Leave\ntags: [hr]\n{fence}\n# Rules") == [
        "title: Leave\ntags: [hr]",
        (1, "Rules"),
    ]


def test_lists_keep_their_numbers_and_depth():
    assert read("a.md", "3. three\n   - inner\n4. four\n\n> quoted") == ["3. three", "  - inner", "4. four", "quoted"]


def test_a_table_keeps_cells_beyond_its_header():
    table = "| Flag | Use |\n|---|---|\n| a\\|b | one<br>two |\n| -x | `ls | wc` |\n| short |"
    assert read("a.md", table) == [[["Flag", "Use"], ["a|b", "one\ntwo"], ["-x", "ls | wc"], ["short", ""]]]


def test_raw_html_is_read_as_html():
    source = '<h2 align="center">Menu</h2>\n\n<!-- draft -->\n<table><tr><th>Dish<th>Price\n\n<tr><td>Cod<td>9</table>'
    assert read("a.md", source + "\n\n<script>track()</script>") == [(2, "Menu"), [["Dish", "Price"], ["Cod", "9"]]]


@pytest.mark.parametrize(
    "text",
    [
        "Returns List<String> or Map<A> for <your name>",
        "Put the <script> tag before <table> and go on",
        "<context>\nkept\n</context>".replace("\n", " "),
        "The box is 2*3*4 cm",
        r"Let $a_1 * b_{2} * \{c\}$ cost $5 or $6",
        "[^1]: 见附录",
        "[注]: 价格含税",
    ],
)
def test_text_that_looks_like_markup_is_kept(text):
    assert read("a.md", text) == [text]


def test_links_and_pictures_give_their_words():
    source = "See [the guide][g] and ![a pump](data:image/svg+xml;base64,AAAA) ![image.png](x.png)\n\n[g]: ./guide.md"
    assert read("a.md", source) == ["See the guide and a pump"]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("one\ntwo", "one two"),
        ("仓库每周\n一盘点", "仓库每周一盘点"),
        ("姓名：张三\n**年龄**：20", "姓名：张三\n年龄：20"),
    ],
)
def test_a_wrapped_line_is_joined_and_a_labelled_one_is_not(source, text):
    assert read("a.md", source) == [text]


def test_deep_nesting_is_read_up_to_the_limit_and_refused_beyond_it():
    assert read("a.md", ">" * 150 + " deep") == ["deep"]
    with pytest.raises(IngestError, match="KP_MAX_DEPTH"):
        read("a.md", "top\n\n" + ">" * 300 + " deep")
