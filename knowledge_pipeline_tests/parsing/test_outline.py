"""Numbered clauses give a text its sections, and the same ones in every format."""

from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.chunking import chunk_document
from knowledge_pipeline.document import Page, ParsedDocument
from knowledge_pipeline.parsing.characters import letters_of
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.office.libreoffice import libreoffice
from knowledge_pipeline.parsing.outline import with_outline
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.plain import text_blocks
from knowledge_pipeline.settings import ChunkSettings, Limits
from knowledge_pipeline_tests.parsing.contracts import contract, save_all
from knowledge_pipeline_tests.parsing.office.files import outline, parse

SEEDS = range(12)  # each look in each language, twice
BODY = "The Supplier shall deliver the goods to the address that the Client has given in its order."


def chunks_of(parsed):
    return chunk_document(parsed, ChunkSettings()).chunks


@pytest.fixture(scope="module")
def contracts(tmp_path_factory):
    if libreoffice() is None:
        pytest.skip("LibreOffice is not installed")
    folder = tmp_path_factory.mktemp("contracts")
    save_all(SEEDS, folder)
    return lambda name: parse_file(name, ParseRequest(folder / name, Limits(), ocr=False))


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_contract_has_the_same_headings_and_chunks_in_every_format(contracts, seed):
    titles = ["".join(line.text.split()) for line in contract(seed).lines if line.level]
    expected = [(chunk.section_title, chunk.indexed_text) for chunk in chunks_of(contracts(f"{seed}.docx"))]
    for suffix in ("docx", "pdf", "html", "md", "lines.txt", "tabbed.txt", "wrapped.txt"):
        parsed = contracts(f"{seed}.{suffix}")
        assert ["".join(block.text.split()) for block in parsed.blocks() if block.level] == titles, suffix
        assert [(chunk.section_title, chunk.indexed_text) for chunk in chunks_of(parsed)] == expected, suffix


@pytest.mark.slow
def test_a_paragraph_that_a_page_break_parts_is_whole_again(contracts):
    broken = 0
    for seed in SEEDS:
        parsed = contracts(f"{seed}.pdf")
        broken += sum(block.continues for block in parsed.blocks())
        assert all(chunk.content[-1] in ".;:。；：" for chunk in chunks_of(parsed))
    assert broken


@pytest.fixture(params=["a.txt", "a.html"])
def read(request, tmp_path):
    form = "{}\n" if request.param == "a.txt" else "<meta charset=utf-8><p>{}</p>"
    return lambda *lines: parse(tmp_path, request.param, "".join(map(form.format, lines)))


def headings(parsed):
    return [line for line in outline(parsed) if line.startswith("#")]


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("1\tINTRODUCTION", "1.1\tApplication"),
        ("Part 5\tApprovals", "Part 5.46.\tWithdrawal of an Approval"),
        ("ARTICLE IV", "Section 4.01. Defined Terms."),
        ("Schedule 2 - Prices", "A.1 Day Rates"),
        ("第三章 费用", "第十二条 付 款"),
        ("二、费用", "（一）支付方式"),
    ],
)
def test_numbered_titles_nest_by_their_numbers(read, outer, inner):
    expected = [" ".join(title.split()) for title in (f"# {outer}", f"## {inner}")]
    assert headings(read(outer, inner, BODY)) == expected


def test_clauses_that_only_line_breaks_part_have_their_headings(tmp_path):
    lines = ["第1条 国民待遇", "各成员方应给予同等待遇。", "第2条 目标", "保护应当促进技术革新。"]
    parsed = parse(tmp_path, "a.html", f"<meta charset=utf-8><p>{'<br>'.join(lines)}</p>")
    assert outline(parsed) == [f"# {lines[0]}", lines[1], f"# {lines[2]}", lines[3]]


def test_the_numbered_titles_of_an_attachment_begin_with_its_name(tmp_path):
    message = EmailMessage()
    message["Subject"] = "Terms"
    message.add_attachment(f"1. Scope\n{BODY}\n2. Fees\n{BODY}", filename="terms.txt")
    assert headings(parse(tmp_path, "a.eml", message.as_bytes()))[-1] == "## terms.txt › 2. Fees"


def test_a_title_in_the_first_line_of_its_clause_is_a_heading(read):
    titles = ["1. Late Payment.", "2. Delivery.", "第三条【交货】"]
    others = ["3. It is due.", "4. See Mr. Li.", "9. Statistics Canada."]
    parsed = read(*(f"{opening} {BODY}" for opening in (*titles, *others)))
    assert [heading.lstrip("# ") for heading in headings(parsed)] == titles


@pytest.mark.parametrize(
    "lines",
    [
        ("10 Downing Street", BODY),
        ("1 Scope", "1.1 Terms", "2 Fees", "2.1 Rates", "2.2 Taxes", BODY),
        ("1. Scope .......... 3", BODY, "2. Fees 7", BODY),
        ("1. Open the lid.", "2. Pour the oil", BODY),
        ("2.5 million people live there", BODY, "2.6 million did before", BODY),
    ],
)
def test_addresses_contents_steps_and_amounts_are_no_headings(read, lines):
    assert headings(read(*lines)) == []


def test_a_clause_without_a_title_ends_the_section_of_the_one_before(read):
    parsed = read("4 Payment", "4.1 Late payment", BODY, f"4.2 {BODY}")
    assert [chunk.section_title for chunk in chunks_of(parsed)] == ["4.1 Late payment", "4 Payment"]


def test_clauses_without_any_title_are_named_by_their_numbers(read):
    parsed = read(*(f"第{number}条 {'甲方应当按时支付全部费用。' * 25}" for number in "一二三"))
    assert [chunk.section_title for chunk in chunks_of(parsed)] == ["第一条", "第二条", "第三条"]


def test_cuts_fall_before_clauses_and_not_between_their_items(read):
    lines = []
    for n in range(1, 30):
        items = (f"({letter})\tdeliver lot {n}{letter} to the address given in the order;" for letter in "abc")
        lines += [f"7.{n}\tThe Supplier must", *items, "unless the Client objects."]
    chunks = chunks_of(read(*lines))
    assert all(chunk.content.startswith("7.") and chunk.content.endswith("objects.") for chunk in chunks)


PIECES = [*"\n\n\n \t.。:#【】", *str.split("1,1.,2.,1.1,1.2,第一条,一、,Article 2,(a),Late Fees,It is due", ",")]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_numbering_keeps_every_word_in_its_order(text):
    chunks = chunks_of(ParsedDocument(with_outline([Page(1, text_blocks(text))])))
    assert letters_of("".join(chunk.content for chunk in chunks)) == letters_of(text)
