import json

import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline_tests.parsing.text_files import read

NOTICE = "仓库每周一盘点，盘点期间暂停出库。\n如有急件，请联系值班人员。"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "gbk", "gb18030"])
def test_text_reads_the_same_however_windows_saved_it(encoding):
    assert decode(NOTICE.replace("\n", "\r\n").encode(encoding)) == NOTICE


def test_the_encoding_is_judged_by_the_whole_file():
    text = "plain words\n" * 20_000 + NOTICE
    assert decode(text.encode()) == text


@pytest.mark.parametrize(
    ("declared", "saved_as", "text"),
    [("iso-8859-1", "cp1252", "café “open”"), ("gb2312", "gbk", "朱镕基的讲话"), ("gb2312", "utf-8", NOTICE)],
)
def test_a_page_is_read_in_the_charset_that_its_declaration_stands_for(declared, saved_as, text):
    assert text in decode(f'<meta charset="{declared}"><p>{text}'.encode(saved_as))


def test_ascii_is_not_taken_for_a_seven_bit_chinese_encoding():
    assert decode(b"a ~{ab~} x") == "a ~{ab~} x"


@pytest.mark.parametrize(("name", "save"), [("a.md", str), ("a.html", str), ("a.json", json.dumps)])
def test_split_accents_hard_spaces_and_terminal_colours_read_as_plain_text(name, save):
    assert read(name, save("le\xa0cafe\u0301 \x1b[32mouvert\x1b[0m")) == ["le café ouvert"]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "½ tablet"),
        ("cp1252", "Add ¼ cup of sugar and ¾ cup of milk, then bake at 180 °C."),
        ("cp1252", "Le café est fermé à côté de l'hôtel."),
        ("big5", "倉庫每週一盤點，盤點期間暫停出庫。"),
        ("cp932", "倉庫は毎週月曜日に棚卸しします。"),
        ("cp1251", "Склад закрыт по понедельникам."),
        ("cp1250", "Magazyn jest zamknięty w poniedziałki, proszę dzwonić."),
    ],
    ids=range(7),
)
def test_the_code_pages_in_use_today_are_read(encoding, text):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("stray", [b"\xff", b"\x92", b"\xe9"])
@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.md", "a.html", "a.json"])
def test_chinese_utf8_with_a_stray_byte_is_refused(name, stray):
    with pytest.raises(IngestError, match=f"{name} mixes encodings") as refusal:
        read(name, NOTICE.encode().replace(b"\n", b"\n" + stray))
    assert refusal.value.code == "bad_encoding"


def test_a_file_in_doubt_is_refused_unless_its_container_states_the_encoding():
    text = "Склад закрыт по понедельникам."
    assert decode(text.encode("cp866"), "cp866") == text
    with pytest.raises(IngestError, match="cannot be told"):
        decode(text.encode("cp866"))
