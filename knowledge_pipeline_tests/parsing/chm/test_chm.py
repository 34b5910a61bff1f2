import sys

import pytest

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline_tests.parsing.chm.files import chm, hhc
from knowledge_pipeline_tests.parsing.text_files import parsed, shown

TWO_TOPICS = {"toc.hhc": hhc(("One", "a.htm"), ("Two", "b.htm")), "a.htm": "<p>first", "b.htm": "<p>second"}


def topics(files, **options):
    return [shown(page.blocks) for page in parsed("a.CHM", chm(files, **options)).pages]


def test_topics_follow_the_contents_and_the_unlisted_come_last():
    contents = hhc(
        ("Folder", None), [("Last", "z.htm"), ("Gone", "gone.htm"), ("Web", "http://a/b.htm")], ("First", "a.htm")
    )
    files = {
        "toc.hhc": contents,
        "a.htm": "a",
        "z.htm": "z",
        "p10.htm": "ten",
        "p2.htm": "<title>Two</title>two",
        "s.css": "p{}",
    }
    assert topics(files) == [[(1, "Last"), "z"], [(1, "First"), "a"], [(1, "Two"), "two"], ["ten"]]


@pytest.mark.parametrize(
    "link", ["Guide\\First%20Steps.htm#top", "ms-its:help.chm::/guide/first steps.htm", "./guide/first steps.htm?x=1"]
)
def test_a_link_finds_its_topic_however_it_is_spelled(link):
    assert topics({"toc.hhc": hhc(("Start", link)), "guide/first steps.htm": "text"}) == [[(1, "Start"), "text"]]


@pytest.mark.parametrize(("locale", "title"), [(0x804, "简介"), (0x409, "战斗规则和攻击的基本说明")])
def test_each_topic_and_the_contents_have_their_own_charset(locale, title):
    files = {
        "toc.hhc": hhc((title, f"{title}.htm")).encode("gbk"),
        f"{title}.htm": '<meta charset="gb2312"><p>每次攻击时掷一枚骰子'.encode("gbk"),
        "b.htm": '<meta charset="big5"><p>沼澤巨蜥棲息在南方'.encode("big5"),
        "c.htm": "<p>黄昏时分外出",
    }
    assert topics(files, locale=locale) == [
        [(1, title), "每次攻击时掷一枚骰子"],
        ["沼澤巨蜥棲息在南方"],
        ["黄昏时分外出"],
    ]


@pytest.mark.parametrize(
    ("topic", "blocks"),
    [
        ("<h1>Pumps</h1>text<h2>Oil</h2>", [(1, "2 Pumps"), "text", (3, "Oil")]),
        ("<h1>All about water</h1>text", [(1, "2 Pumps"), "All about water", "text"]),
        ('<p>2 Pumps<p style="display:none">unfolds', [(1, "2 Pumps"), "unfolds"]),
    ],
)
def test_the_contents_title_heads_a_topic_once(topic, blocks):
    assert topics({"toc.hhc": hhc(("2 Pumps", "a.htm")), "a.htm": topic}) == [blocks]


def test_a_topic_in_an_unknown_encoding_is_only_that_topic_lost():
    document = parsed(
        "a.chm", chm(TWO_TOPICS | {"a.htm": "<p>Склад закрыт по понедельникам.".encode("cp866")}, locale=0)
    )
    assert (shown(document.blocks()), document.notes[0].code) == ([(1, "Two"), "second"], "partial")


def test_a_listed_text_file_is_a_topic():
    assert topics({"toc.hhc": hhc(("Notes", "n.txt")), "n.txt": "a <b> c"}) == [[(1, "Notes"), "a <b> c"]]


def test_an_unreadable_topic_keeps_its_number_and_makes_the_document_partial():
    document = parsed("a.chm", chm(TWO_TOPICS, damaged=["a.htm"]))
    assert [shown(page.blocks) for page in document.pages] == [[], [(1, "Two"), "second"]]
    assert [str(note)[:16] for note in document.notes] == ["partial: topic 1"]


def test_unreadable_contents_leave_the_topics_readable():
    document = parsed("a.chm", chm(TWO_TOPICS, damaged=["toc.hhc"]))
    assert (shown(document.blocks()), document.notes[0].code) == (["first", "second"], "partial")


@pytest.mark.parametrize(
    ("data", "limits", "cause"),
    [
        (b"not a help file", {}, "header is damaged"),
        (chm(TWO_TOPICS)[:-5], {}, "cut short"),
        (chm(TWO_TOPICS, damaged=["a.htm", "b.htm"]), {}, "no topic can be unpacked"),
        (chm({"a.gif": "GIF"}), {}, "is empty"),
        (chm(TWO_TOPICS), {"max_topics": 1}, "KP_MAX_TOPICS"),
        (chm({"a.htm": "x" * 1_100_000}), {"max_unpacked_mb": 1}, "KP_MAX_UNPACKED_MB"),
    ],
    ids=range(6),
)
def test_a_refusal_names_the_cause(data, limits, cause):
    with pytest.raises(IngestError, match=cause):
        parsed("a.chm", data, **limits)


def test_a_directory_that_runs_in_a_circle_is_corrupt():
    data = bytearray(chm(TWO_TOPICS))
    following = data.index(b"PMGL") + 16
    data[following : following + 4] = bytes(4)
    with pytest.raises(IngestError, match="directory is damaged"):
        parsed("a.chm", bytes(data))


def test_without_pychm_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "chm", None)
    with pytest.raises(IngestError, match=r"`chm` extra .* run `pip install 'pychm>=[\d.]+'`") as refusal:
        parsed("a.chm", chm(TWO_TOPICS))
    assert refusal.value.code is ErrorCode.MISSING_DEPENDENCY


def test_a_topic_at_an_impossible_address_is_only_that_topic_lost():
    document = parsed("a.chm", chm(TWO_TOPICS, damaged=["a.htm"], damaged_start=1 << 63))
    assert (shown(document.blocks()), document.notes[0].code) == ([(1, "Two"), "second"], "partial")
