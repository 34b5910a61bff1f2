import io
import json
import zipfile

import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.archives import open_archive
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.settings import Limits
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
    [
        ("koi8-r", "koi8-r", "Склад"),
        ("iso-8859-2", "iso8859-2", "środa"),
        ("iso-8859-15", "iso8859-15", "12 €"),
        ("iso-8859-1", "cp1252", "café “open”"),
        ("gb2312", "gbk", "朱镕基的讲话"),
        ("gb2312", "utf-8", NOTICE),
    ],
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


@pytest.mark.parametrize("line", ["Die Prüfung ist im März fällig.", "Magazyn jest zamknięty, proszę.", "It’s “open”."])
@pytest.mark.parametrize("declared", [None, "cp1252"])
def test_a_long_latin_text_with_a_stray_byte_is_refused_unless_it_is_said_to_be_utf8(line, declared):
    data = b"\x92" + f"\n{line}".encode() * 200
    with pytest.raises(IngestError, match="stray bytes"):
        decode(data, declared)
    assert decode(data, "utf-8") == "\ufffd" + f"\n{line}" * 200


@pytest.mark.parametrize(
    ("system", "encoding", "names"),
    [
        ("windows", "cp850", ["Prüfung März.txt"]),
        ("windows", "cp850", ["Größe.txt", "Übersicht.txt", "Présentation été.txt", "Informação.txt", "Søknad.txt"]),
        ("windows", "gbk", ["通知.txt"]),  # its bytes are valid UTF-8 too
        ("windows", "gbk", ["目录.txt", "陈喆简历.txt", "谢.txt", "A型/说明.txt"]),
        ("windows", "cp850", ["Reçu hôtel.txt"]),
        ("unix", "gbk", ["通知.txt", "报价说明.txt"]),
        ("unix", "cp850", ["Prüfung März.txt"]),
        ("unix", "utf-8", ["Prüfung.txt"]),
        ("unix", "utf-8", ["Pru\u0308fung.txt", "通知.txt", "Отчёт.txt", "Łódź.txt"]),
    ],
)
def test_an_archive_has_its_names_whichever_system_packed_it(system, encoding, names):
    written = {chr(ord("p") + at) * len(name.encode(encoding)): name.encode(encoding) for at, name in enumerate(names)}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for entry in map(zipfile.ZipInfo, written):
            entry.create_system = {"windows": 0, "unix": 3}[system]
            archive.writestr(entry, "a")
    data = file.getvalue()
    for placeholder, name in written.items():  # zipfile itself writes only UTF-8
        data = data.replace(placeholder.encode(), name)
    with open_archive("a.zip", io.BytesIO(data), Limits()) as members:
        assert [member.path for member in members] == names


def test_a_long_log_with_a_few_commands_to_the_terminal_is_read():
    assert read("a.log", "10:00:01 GET /a 200\n" * 60 + "\x1b[2K\x1b[31mERROR\x1b[0m full")[-1] == "ERROR full"
