import re
from dataclasses import replace

import pytest

from knowledge_pipeline.document import PARTIAL, Chunk, Chunking, Note, PageKind
from knowledge_pipeline.quality import CHECK_OF, CHECKS, assess
from knowledge_pipeline_tests.chunking.documents import chunking, document, paged, sentences, table

CHINESE = "员工每年享有十五天带薪年假，申请休假须提前一周报主管批准。" * 5


def found(parsed, *chunks):
    return {f.check: f.severity for f in assess(parsed, Chunking(chunks, "recursive")).findings}


@pytest.mark.parametrize(
    "text", [" ".join(sentences(20)), CHINESE, "Größe, déjà vu, ação: «Él está aquí» — 25 °C ± 2 ········ 7. " * 5]
)
def test_ordinary_text_has_no_findings(text):
    parsed = document(text)
    assert assess(parsed, chunking(parsed)).findings == ()


@pytest.mark.parametrize(
    ("length", "findings"),
    [(99, {"too_short": "warning"}), (100, {}), (10_000_001, {"too_long": "warning"})],
)
def test_the_length_of_the_text_is_checked(length, findings):
    assert found(document("a" * length, "  ")) == findings


@pytest.mark.parametrize(("bad", "findings"), [(5, {}), (6, {"garbled": "warning"})])
def test_garbled_means_over_five_percent(bad, findings):
    assert found(document("\ufffd" * bad + "a" * (100 - bad))) == findings


@pytest.mark.parametrize(
    "text",
    [
        CHINESE.encode().decode("cp1252", errors="ignore"),
        CHINESE.encode().decode("gbk", errors="ignore"),
        CHINESE.encode("gbk").decode("latin-1"),
        "(cid:12)(cid:7) " * 20,
        "\ue001\ue002 " * 50,
    ],
    ids=["UTF-8 as 1252", "UTF-8 as GBK", "GBK as Latin-1", "glyph numbers", "private use"],
)
def test_misread_text_is_garbled(text):
    assert found(document(text)) == {"garbled": "warning"}


def test_a_scan_is_neither_empty_nor_too_short_and_the_parsers_notes_become_findings():
    notes = (Note("scanned_fallback", "no text"), Note(PARTIAL, "page 2 is unreadable"), Note("encoding", "GBK"))
    parsed = replace(paged(PageKind.PAGE, [], []), scan_pages=(1,), notes=notes)
    assert found(parsed) == {"scanned_fallback": "warning", "partial": "warning"}


@pytest.mark.parametrize(
    ("lengths", "findings"),
    [
        ((50, 150), {}),
        ((49, 60), {"chunk_too_short": "error"}),
        ((50, 152), {"chunks_uneven": "warning"}),
        ((5_000,), {}),
        ((5_001,), {"chunk_too_long": "warning"}),
    ],
)
def test_chunk_lengths_are_checked(lengths, findings):
    assert found(document(CHINESE), *(Chunk("a" * length, 1, 1) for length in lengths)) == findings


@pytest.mark.parametrize(("length", "findings"), [(25, {}), (24, {"chunk_too_short": "error"})])
def test_a_chinese_character_counts_double_towards_the_shortest_length(length, findings):
    assert found(document(CHINESE), Chunk(CHINESE[:length], 1, 1)) == findings


@pytest.mark.parametrize(
    ("first", "last", "is_odd"),
    [(1, 5, False), (1, 6, True), (3, 2, True), (0, 1, True), (8, 9, True)],
)
def test_a_page_range_is_odd_if_reversed_outside_the_document_or_wide(first, last, is_odd):
    parsed = paged(PageKind.PAGE, *[[CHINESE]] * 8)
    assert ("odd_page_range" in found(parsed, Chunk("a" * 50, first, last))) == is_odd


def test_characters_and_personal_data_are_counted_in_cells_too():
    quality = assess(document("Hi", table(["Tel"], ["13812345678"])), Chunking((), "recursive"))
    assert (quality.characters, quality.pii) == (16, {"phone": 1})


def test_each_finding_belongs_to_a_check_with_a_name_that_dagster_takes():
    assert set(CHECK_OF.values()) == set(CHECKS)
    assert all(re.fullmatch(r"[a-z_]+", name) for name in CHECKS)
