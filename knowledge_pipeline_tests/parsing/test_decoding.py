import pytest

from knowledge_pipeline.parsing.decoding import decode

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
