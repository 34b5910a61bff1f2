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
        ("cp1252", "Dose: ½ tablet at 20 °C, ¼ at night, price £5"),
        ("cp1252", "Müller;Größe;Straße\nJörg;12;Weg\n"),
        (
            "gbk",
            "编号,姓名,金额,日期\n" + "".join(f"{n},A,{n * 37.21:.2f},2024-03-{n % 28 + 1:02}\n" for n in range(60)),
        ),
        ("big5", "倉庫每週一盤點，盤點期間暫停出庫。"),
        ("cp932", "倉庫は毎週月曜日に棚卸しします。"),
        ("cp932", "名前,年齢,住所\n山田花子,41,京都\n鈴木一郎,28,札幌\n"),
        ("cp1251", "Склад закрыт по понедельникам."),
        ("cp1250", "Magazyn jest zamknięty w poniedziałki, proszę dzwonić."),
    ],
    ids=range(9),
)
def test_the_code_pages_in_use_today_are_read(encoding, text):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("stray", [b"\xff", b"\x92", b"\xe9"])
@pytest.mark.parametrize("text", [NOTICE, "Le café est fermé.\nPrière de téléphoner.", "It’s “fine”.\nShe said so."])
@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.md", "a.html"])
def test_a_stray_byte_in_utf8_is_refused_with_its_line(name, text, stray):
    with pytest.raises(IngestError, match=f"{name} mixes UTF-8 with another encoding, first on line 2") as refusal:
        read(name, text.encode().replace(b"\n", b"\n" + stray))
    assert refusal.value.code == "bad_encoding"


def test_an_encoding_that_chardet_has_no_confidence_in_is_refused():
    with pytest.raises(IngestError, match="encoding that cannot be told"):
        decode("Склад закрыт по понедельникам.".encode("cp866"))
