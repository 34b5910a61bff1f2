from email.message import EmailMessage

import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.quality import mask_document
from knowledge_pipeline_tests.parsing.office.files import outline, para, parse, word_file, zipped

HEADERS = "From: 张三 <zhang@example.org>\nTo: ann@example.org\nDate: 2024-03-01T09:05:00+08:00"


def message(subject="发货通知"):
    mail = EmailMessage()
    mail["Subject"], mail["From"], mail["To"] = subject, "张三 <zhang@example.org>", "ann@example.org"
    mail["Date"] = "Fri, 01 Mar 2024 09:05:00 +0800"
    mail.set_content("Plain words")
    return mail


def test_a_message_is_its_headers_its_richest_body_and_its_attachments(tmp_path):
    mail, earlier = message(), message("Order")
    mail.add_alternative("<table><tr><th>Item<th>Count<tr><td>Rope<td>4</table>", subtype="html")
    mail.add_attachment(word_file(para("Terms apply")), "application", "octet-stream", filename="条款.docx")
    earlier.add_attachment("仓库", charset="gb2312", filename="a.txt")
    mail.add_attachment(earlier)
    mail.add_attachment(b"\0\1", "application", "octet-stream", filename="ann@example.org.dwg")
    parsed = parse(tmp_path, "a.eml", mail.as_bytes())
    assert outline(parsed) == [
        *("# 发货通知", HEADERS, [["Item", "Count"], ["Rope", "4"]], "# 条款.docx", "Terms apply"),
        *("# attachment.eml", "## attachment.eml › Order", HEADERS, "Plain words", "## attachment.eml › a.txt", "仓库"),
    ]
    assert list(map(str, parsed.notes)) == [
        "embedded_objects: an inner .dwg file was left out: it is not of a supported format"
    ]
    assert mask_document(parsed).metadata == {
        "subject": "发货通知",
        "from": "张三 <[EMAIL]>",
        "to": "[EMAIL]",
        "date": "2024-03-01T09:05:00+08:00",
    }


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("Subject: a\nContent-Type: text/plain; charset=gb2312\n\n朱镕基的讲话".encode("gbk"), "朱镕基的讲话"),
        ("Subject: a\nContent-Type: text/plain; charset=us-ascii\n\nLe café".encode(), "Le café"),
        ("Subject: a\nContent-Type: text/plain; charset=utf-8\n\nLe café".encode("utf-16"), "Le café"),
        (b"Subject: a\r\nContent-Type: text/plain; format=flowed; delsp=yes\r\n\r\nBreak \r\nwater", "Breakwater"),
    ],
    ids=range(4),
)
def test_a_body_is_read_however_it_was_saved(tmp_path, data, text):
    assert outline(parse(tmp_path, "a.eml", data))[-1] == text


@pytest.mark.parametrize("name", ["a.eml", "a.msg", "a.mhtml", "a.epub"])
def test_another_kind_of_file_is_corrupt(tmp_path, name):
    with pytest.raises(IngestError) as refusal:
        parse(tmp_path, name, "Only some words.")
    assert refusal.value.code == "corrupt"


def outlook_message(path, streams):
    """Write the few streams that make a message, with the OLE writer of extract-msg."""
    from extract_msg import OleWriter

    writer = OleWriter()
    writer.addEntry("__properties_version1.0", bytes(32))
    for name in ("0002", "0003", "0004"):
        writer.addEntry(f"__nameid_version1.0/__substg1.0_{name}0102", b"")
    for name, content in {"__substg1.0_001A001F": "IPM.Note", **streams}.items():
        writer.addEntry(name, content.encode("utf-16-le") if isinstance(content, str) else content)
    writer.write(str(path))
    return path.read_bytes()


def test_an_outlook_message_reads_like_any_other(tmp_path):
    attached = "__attach_version1.0_#00000000"
    by_value = bytes(8) + bytes.fromhex("03000537060000000100000000000000")
    streams = {
        "__substg1.0_0037001F": "发货通知",
        "__substg1.0_0C1A001F": "张三",
        "__substg1.0_1000001F": "Plain words",
        f"{attached}/__properties_version1.0": by_value,
        f"{attached}/__substg1.0_3707001F": "terms.docx",
        f"{attached}/__substg1.0_37010102": word_file(para("Terms apply")),
    }
    parsed = parse(tmp_path, "a.msg", outlook_message(tmp_path / "a.msg", streams))
    assert outline(parsed) == ["# 发货通知", "From: 张三", "Plain words", "# terms.docx", "Terms apply"]


def test_the_files_of_an_attached_archive_are_attachments(tmp_path):
    mail = message()
    mail.add_attachment(
        zipped({"docs/a.txt": "Terms apply", "__MACOSX/._a.txt": "x"}), "application", "zip", filename="a.zip"
    )
    assert outline(parse(tmp_path, "a.eml", mail.as_bytes()))[-3:] == [
        "# a.zip",
        "## a.zip › docs/a.txt",
        "Terms apply",
    ]


@pytest.mark.parametrize(
    ("headers", "thread"),
    [
        ("Message-Id: <3@x>\nIn-Reply-To: <2@x> (Ann's mail)\nReferences: <1@x>\n <2@x>\n", ("3@x", "2@x", "1@x")),
        ("Message-ID: <[broken]@[>\n", ("[broken]@[",)),
        ("In-Reply-To: <2@x>\n", ("", "2@x")),
        ("", ()),
    ],
)
def test_a_thread_is_the_own_id_and_then_those_referred_to(tmp_path, headers, thread):
    assert parse(tmp_path, "a.eml", f"{headers}Subject: Tides\n\nLow water".encode()).thread == thread


def test_an_outlook_message_has_its_thread(tmp_path):
    texts = {"0037": "Tides", "1035": "<3@x>", "1042": "<2@x>", "1039": "<1@x> <2@x>"}
    streams = {f"__substg1.0_{code}001F": text for code, text in texts.items()}
    assert parse(tmp_path, "a.msg", outlook_message(tmp_path / "a.msg", streams)).thread == ("3@x", "2@x", "1@x")
