"""A document's own text stays text when our Markdown is rendered."""

import json
from email.message import EmailMessage
from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument, Table
from knowledge_pipeline.parsing.to_markdown import as_markdown
from knowledge_pipeline_tests.parsing.office.files import para, parse, saved, word_file, workbook

RENDERER = MarkdownIt("commonmark").enable("table")
RENDERER.validateLink = lambda url: True  # as a careless one does
LIVE = {"link_open", "image", "html_inline", "html_block"}
SAMPLES = (
    "![i](http://127.0.0.1/i.png)",
    "[k](javascript:x)",
    "<img src=x> <http://127.0.0.1/> <1@example.org>",
    r"\<b>x\</b> and \[k](y)",
    "``a`<b>`",
    "[k]: http://127.0.0.1/",
    "2*3*4 _a_ &lt;",
)


def tokens(markdown):
    return [each for token in RENDERER.parse(markdown) for each in (token, *(token.children or ()))]


def shown(markdown):
    return "".join(token.content for token in tokens(markdown) if token.type in ("text", "code_inline"))


def written(*blocks):
    return as_markdown(ParsedDocument((Page(1, blocks),)))


def mail(text):
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.org", text
    message.set_content(text)
    return message.as_bytes()


FILES = {
    "a.txt": lambda text: f"{text}\n\nSee [k] and [it][k].",
    "a.csv": lambda text: f'name,note\nAnn,"{text}"\nBo,none',
    "a.xlsx": lambda text: saved(workbook([["name", "note"], ["Ann", text], ["Bo", "none"]])),
    "a.docx": lambda text: word_file(para(escape(text))),
    "a.html": lambda text: f"<title>{escape(text)}</title><p>See [k].</p>",
    "a.eml": mail,
    "chat.json": lambda text: json.dumps([{"role": "user", "content": text}, {"role": "assistant", "content": "[k]"}]),
}


@pytest.mark.parametrize("name", FILES)
def test_markup_that_a_file_holds_as_text_is_shown_as_text(tmp_path, name):
    for text in SAMPLES:
        markdown = as_markdown(parse(tmp_path, name, FILES[name](text)))
        assert not LIVE & {token.type for token in tokens(markdown.removeprefix("<!-- sheet 1 -->"))}, markdown
        assert text in shown(markdown)


PIECES = [*"\\`<>[]()!*_#&;:|=-$~ \n\n\r\ta1", "](x)", "]: x", "<b>", "<!--", "&lt;", "- ", "1. ", "```", "a@b.c", "--"]


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=14).map("".join).filter(str.strip))
def test_no_text_makes_a_link_html_or_a_block_of_its_own(text):
    table = Block(BlockKind.TABLE, table=Table(("x", "y"), ((text, text),)))
    blocks = Block(BlockKind.HEADING, text, 1), table, Block(BlockKind.PARAGRAPH, text)
    kinds = [token.type for token in tokens(written(*blocks, Block(BlockKind.PARAGRAPH, "[a] [1]")))]
    assert not {*LIVE, "fence", "blockquote_open", "hr"} & set(kinds)
    assert [kinds.count(f"{kind}_open") for kind in ("heading", "table", "td")] == [1, 1, 2]
    if "`" not in text and "$" not in text:
        assert shown(written(blocks[0])) == " ".join(text.split())


@pytest.mark.parametrize(
    "text",
    [
        "See [1] and a_b_c: 3 < 4 * 5 & C:\\Users",
        "- item `<b>` and ~~600~~ 450",
        r"$a_{i} * \{b\}_j$",
        "1. Name: ______",
    ],
)
def test_what_is_harmless_is_not_escaped(text):
    assert written(Block(BlockKind.PARAGRAPH, text)) == f"{text}\n"
