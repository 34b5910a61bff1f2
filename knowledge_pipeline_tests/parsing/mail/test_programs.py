"""Messages as Outlook, Gmail, Apple Mail, Thunderbird and Foxmail write them."""

import base64
import io
import quopri
import struct
from datetime import UTC, datetime

import pytest
from asn1crypto import cms
from PIL import Image

from knowledge_pipeline.document import Block, BlockKind
from knowledge_pipeline.editions.threads import is_brief
from knowledge_pipeline.parsing.pictures import PictureReader
from knowledge_pipeline.quality import mask_document
from knowledge_pipeline_tests.parsing.mail.test_mail import outlook_message
from knowledge_pipeline_tests.parsing.office.files import outline, parse, zipped

HEAD = b"From: Ann Reed <ann@example.org>\nSubject: Rent\n"


def part(kind, content, *headers):
    content = content.encode() if isinstance(content, str) else content
    return "\n".join([f"Content-Type: {kind}", *headers, "", ""]).encode() + content


def binary(kind, content, *headers):
    return part(kind, base64.encodebytes(content), "Content-Transfer-Encoding: base64", *headers)


def multi(subtype, *parts):
    line = f"\n--{subtype}".encode()
    return part(
        f'multipart/{subtype}; boundary="{subtype}"', b"".join(line + b"\n" + each for each in parts) + line + b"--"
    )


def html(markup):
    return part("text/html; charset=utf-8", markup)


def plain(text, parameters=""):
    return part(f"text/plain; charset=utf-8{parameters}", text)


@pytest.fixture
def body(tmp_path):
    return lambda content, **settings: outline(parse(tmp_path, "a.eml", HEAD + content, **settings))[2:]


WROTE = "On Mon, 2 Feb 2026 at 09:12, Bo <bo@example.org> wrote:"
ESCAPED = WROTE.replace("<", "&lt;")
SENT = "From: Bo\nSent: Monday, February 2, 2026 9:12 AM\nTo: Ann\nSubject: Rent"
FOXMAIL = ["发件人： 王五", "发送时间： 2026-02-02 09:12", "收件人： 张三", "主题： 租金"]
POLISH = "Od: Bo\nWysłano: poniedziałek, 2 lutego 2026 09:12\nDo: Ann\nTemat: Czynsz"
MARKED_SENT = "> " + SENT.replace("\n", "\n> ")
IN_COLOURS = "<p>" + SENT.replace("\n", "<br>")
IN_COLOURS += "<p>880? <span style='color:#C00000'>No, <b>850</b>.</span><p><font color=blue>By May.</font>"
REPLIES = {
    "gmail": (
        html(
            f"Yes.<div class=gmail_quote><div>{ESCAPED}</div><blockquote class=gmail_quote>880?</blockquote></div>Ann"
        ),
        ["Yes.", WROTE, "> 880?", "Ann"],
    ),
    "gmail's indent": (html('<blockquote style="margin:0 0 0 40px;border:none">Mine.</blockquote>'), ["Mine."]),
    "apple": (
        html("Yes.<blockquote type=cite>880?<blockquote type=cite><h2>Offer</h2></blockquote></blockquote>"),
        ["Yes.", "> 880?", "> > Offer"],
    ),
    "yahoo": (html(f"Yes.<div><div>{ESCAPED}</div><div>880?</div></div>"), ["Yes.", WROTE, "> 880?"]),
    "outlook": (
        html(f"Yes.<hr><div>{SENT.replace(chr(10), '<br>')}</div><table><tr><th>a<th>b<tr><td>1<td>2</table>"),
        ["Yes.", SENT, [["> a", "b"], ["1", "2"]]],
    ),
    "outlook's text": (
        plain(f"Yes.\n\n-----Original Message-----\n{SENT}\n\n880?"),
        ["Yes.", f"-----Original Message-----\n{SENT}", "> 880?"],
    ),
    "foxmail": (
        html(
            "好的。<hr>" + "".join(f"<div>{line}</div>" for line in FOXMAIL) + "<div><b>报价</b></div><div>八百。</div>"
        ),
        ["好的。", *FOXMAIL, "> 报价", "> 八百。"],
    ),
    "thunderbird": (
        plain(f"{WROTE}\n> Is it \n> 880?\n>> It \n>> rose.\nIt \nis.", "; format=flowed"),
        [WROTE, "> Is it 880?", "> > It rose.", "It is."],
    ),
    "outlook in Polish": (plain(f"Tak.\n\n{POLISH}\n\n880?"), ["Tak.", POLISH, "> 880?"]),
    "answers after the sender's name": (
        plain(f"Below.\n\n{SENT}\n\n880? [Ann Reed] No, 850.\n\n[Bo] When?\n[AR] May.\n\n{SENT}\n\n[Ann] Old."),
        ["Below.", SENT, "> 880?", "[Ann Reed] No, 850.", "> [Bo] When?", "[AR] May.", MARKED_SENT, "> [Ann] Old."],
    ),
    "answers in a colour that the sender names": (
        html(f"<p>My answers are in red.{IN_COLOURS}"),
        ["My answers are in red.", SENT, "> 880?", "No, 850.", "> By May."],
    ),
    "colours that nobody explains": (html(f"<p>Yes.{IN_COLOURS}"), ["Yes.", SENT, "> 880? No, 850.", "> By May."]),
    "a journey": (
        plain("From: Leeds\nTo: York\nDate: 4 May\n\nBook it."),
        ["From: Leeds\nTo: York\nDate: 4 May", "Book it."],
    ),
}


@pytest.mark.parametrize(("content", "blocks"), REPLIES.values(), ids=REPLIES)
def test_words_that_are_not_the_senders_are_marked(body, content, blocks):
    assert body(content) == blocks


def test_every_piece_of_a_long_quotation_has_the_mark(body):
    prose = "The rent for the north yard is due in May. " * 40
    pieces = body(html(f"<blockquote>{prose}</blockquote>"))
    assert len(pieces) > 4
    assert " ".join(piece[2:] for piece in pieces if piece.startswith("> The")) == prose.strip()


def test_spaces_that_a_server_added_after_a_soft_line_break_are_dropped(body):
    assert body(part("text/plain", "4 Ma= \ny", "Content-Transfer-Encoding: quoted-printable")) == ["4 May"]


def test_a_number_that_goes_on_in_the_next_line_of_a_quotation_is_masked(tmp_path):
    parsed = parse(tmp_path, "a.eml", HEAD + html("<blockquote>Card 4111 1111<br>1111 1111</blockquote>"))
    assert outline(mask_document(parsed))[2:] == ["> Card [BANK_CARD]"]


def test_thanks_above_a_quoted_table_add_nothing_to_the_thread(tmp_path):
    quoted = f"<blockquote><p>{ESCAPED}<table><tr><th>a<th>b<tr><td>1<td>2</table></blockquote>"
    assert is_brief(parse(tmp_path, "a.eml", HEAD + html(f"Thanks!{quoted}")))


@pytest.mark.parametrize(
    "signature",
    [
        "<p>Best regards,<p><b>Annie</b><p>This message is confidential.",
        "<p><b>Ann Reed</b><p>Please consider the environment.",
        "<p><b>Acme Ltd</b><p>Buyer<p>0113 496 0000",
        "<p>Ann<p><b>Head of Buying</b><p>Acme Ltd.",
        "<div class=gmail_signature><h3>Acme Ltd</h3>Leeds</div>",
        "<p>此致<p><b>张三</b><p>采购部。",
    ],
)
def test_a_signature_is_no_heading_and_a_bold_title_is_one(body, signature):
    blocks = body(html(f"<p>Hello,<p><b>Budget</b><p>It rose.{signature}"))
    assert [block for block in blocks if block.startswith("#")] == ["### Budget"]


def word(data, charset="gb2312"):
    return f"=?{charset}?B?{base64.b64encode(data).decode()}?=".encode()


NAME = "王堃的通知"
GBK = NAME.encode("gbk")


@pytest.mark.parametrize(
    "written",
    [
        word(GBK),
        word(GBK[:3], "GBK") + b"\n " + word(GBK[3:], "GBK"),
        word(NAME.encode()[:4], "utf-8") + word(NAME.encode()[4:], "utf-8"),
        b"=?gb2312?Q?" + quopri.encodestring(GBK) + b"?=",
        GBK,
        NAME.encode(),
    ],
    ids=range(6),
)
def test_subjects_senders_and_file_names_are_read_in_gbk(tmp_path, written):
    file = part("text/plain", "Terms", "Content-Disposition: attachment; filename=@").replace(
        b"@", b'"%b.txt"' % written
    )
    data = b"Subject: Re: %b ok\nFrom: %b <a@example.org>\n" % (written, written)
    parsed = parse(tmp_path, "a.eml", data + multi("mixed", part("text/plain; charset=gb2312", "Hi"), file))
    assert outline(parsed) == [f"# Re: {NAME} ok", f"From: {NAME} <a@example.org>", "Hi", f"# {NAME}.txt", "Terms"]


def picture(width):
    Image.new("L", (width, 50)).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        multi(
            "related",
            html('<p>North<img src="cid:a%40b">South<table><tr><td><img src="cid:c"></table><p>Bye'),
            binary("application/octet-stream; name=c.png", picture(302), "Content-ID: <c>"),
            binary("image/png", picture(301), "Content-ID: <a@b>", "Content-Disposition: attachment; filename=a.png"),
        ),
        multi(
            "mixed",
            *(plain("North"), binary("image/png", picture(301), "Content-Disposition: inline; filename=a.png")),
            *(plain("South"), binary("image/png", picture(302)), plain("Bye")),
        ),
        html(
            "North<img src='data:image/png;base64,{}'>South<img src='data:image/png;base64,{}'>Bye".format(
                *(base64.b64encode(picture(width)).decode() for width in (301, 302))
            )
        ),
    ],
    ids=["by id", "apple", "as data"],
)
def test_a_picture_is_read_where_the_body_shows_it(body, monkeypatch, content):
    def read(_reader, data, _crop):
        return [Block(BlockKind.PARAGRAPH, f"width {Image.open(io.BytesIO(data)).width}")]

    monkeypatch.setattr(PictureReader, "read", read)
    assert body(content, ocr=True) == ["North", "width 301", "South", "width 302", "Bye"]


@pytest.mark.parametrize("empty", ["", "<html><head><title>a</title><style>p{}</style></head><p>&nbsp;<img src=a.gif>"])
def test_the_plain_text_is_read_if_the_html_is_empty(body, empty):
    assert body(multi("alternative", plain("880."), multi("related", html(empty)))) == ["880."]


@pytest.mark.parametrize(
    ("encoding", "encode"), [("base64", base64.encodebytes), ("quoted-printable", quopri.encodestring)]
)
def test_a_forwarded_message_may_be_encoded(body, encoding, encode):
    inner = encode(b"Subject: Offer\n" + plain("Büro 880."))
    forwarded = part("message/rfc822", inner, f"Content-Transfer-Encoding: {encoding}")
    assert body(multi("mixed", forwarded)) == ["# attachment.eml", "## attachment.eml › Offer", "Büro 880."]


ARMOUR = "-----BEGIN PGP MESSAGE-----\n\nhQEMA5xk\n-----END PGP MESSAGE-----"
ENVELOPE = cms.ContentInfo({"content_type": "enveloped_data"}).dump()


@pytest.mark.parametrize(
    "content",
    [
        multi("encrypted", part("application/pgp-encrypted", "Version: 1"), part("application/octet-stream", ARMOUR)),
        plain(ARMOUR),
        binary("application/pkcs7-mime; smime-type=enveloped-data", ENVELOPE),
        multi("mixed", binary("application/x-microsoft-rpmsg-message; name=message_v4.rpmsg", b"v\xe8\x04`")),
    ],
    ids=range(4),
)
def test_an_encrypted_message_says_that_its_body_is_missing(tmp_path, content):
    parsed = parse(tmp_path, "a.eml", HEAD + content)
    assert outline(parsed) == ["# Rent", "From: Ann Reed <ann@example.org>"]
    assert [(note.code, "encrypted" in note.message) for note in parsed.notes] == [("partial", True)]


def signed(content):
    inner = {"content_type": "data", "content": content}
    fields = {"version": "v1", "digest_algorithms": [], "encap_content_info": inner, "signer_infos": []}
    return cms.ContentInfo({"content_type": "signed_data", "content": fields}).dump()


def test_a_message_that_is_only_signed_is_read(body):
    assert body(binary("application/x-pkcs7-mime; name=smime.p7m", signed(plain("880.")))) == ["880."]


@pytest.mark.parametrize(
    ("kind", "data", "blocks"),
    [("SMIME.MultipartSigned", multi("signed", plain("880.")), ["880."]), ("SMIME", ENVELOPE, [])],
    ids=["signed", "encrypted"],
)
def test_outlook_keeps_a_sealed_message_in_an_attachment(tmp_path, kind, data, blocks):
    attached = "__attach_version1.0_#00000000"
    streams = {"__substg1.0_001A001F": f"IPM.Note.{kind}", "__substg1.0_0037001F": "Rent"}
    streams[f"{attached}/__properties_version1.0"] = bytes(8) + bytes.fromhex("03000537060000000100000000000000")
    streams[f"{attached}/__substg1.0_37010102"] = data
    parsed = parse(tmp_path, "a.msg", outlook_message(tmp_path / "a.msg", streams))
    assert outline(parsed) == ["# Rent", *blocks]
    assert [note.code for note in parsed.notes] == ["partial"] * (not blocks)


INVITATION = """BEGIN:VCALENDAR\nMETHOD:{}\nBEGIN:VEVENT\nSUMMARY:Rent\nDESCRIPTION:Bring figures.
DTSTART;TZID=China Standard Time:20260317T110000\nDTEND;TZID=China Standard Time:20260317T120000
LOCATION:Juniper room\nEND:VEVENT\nEND:VCALENDAR"""
FACTS = "When: 2026-03-17 11:00 to 12:00 UTC+08:00\nWhere: Juniper room"


def test_an_invitation_gives_its_time_and_place_once(body):
    request = INVITATION.format("REQUEST")
    both = multi("alternative", plain("Bring figures."), part("text/calendar", request))
    file = binary("application/ics; name=invite.ics", request.encode(), "Content-Disposition: attachment")
    assert body(multi("mixed", both, file)) == [FACTS, "Bring figures."]
    assert body(part("text/calendar", INVITATION.format("CANCEL"))) == [f"Status: cancelled\n{FACTS}", "Bring figures."]


def attribute(level, name, data):
    return struct.pack("<BII", level, name, len(data)) + data + struct.pack("<H", sum(data) % 65536)


def sized(data):
    return struct.pack("<II", 1, len(data)) + data + bytes(-len(data) % 4)


def winmail(*attributes):
    return b"\x78\x9f\x3e\x22\1\0" + attribute(1, 0x69007, struct.pack("<II", 936, 0)) + b"".join(attributes)


def packed_file(name, data, *properties):
    stated = attribute(2, 0x69005, struct.pack("<I", len(properties)) + b"".join(properties))
    return attribute(2, 0x69002, bytes(14)) + attribute(2, 0x18010, name + b"\0") + attribute(2, 0x6800F, data) + stated


def test_winmail_gives_its_body_its_meeting_and_its_files(body):
    ticks = int((datetime(2026, 5, 19, 11, tzinfo=UTC).timestamp() + 11_644_473_600) * 10**7)
    start = struct.pack("<HH16sIIQ", 0x40, 0x8000, bytes(16), 0, 0x820D, ticks)
    markup = struct.pack("<HH", 0x102, 0x1013) + sized(b"<p>Rich <s>words</s>")
    long_name = struct.pack("<HH", 0x1F, 0x3707) + sized("Lease terms.txt\0".encode("utf-16-le"))
    data = winmail(
        attribute(1, 0x69003, struct.pack("<I", 2) + start + markup),
        packed_file("租约.txt".encode("gbk"), b"One"),
        packed_file(b"LEASET~1.TXT", b"Two", long_name),
    )
    assert body(multi("mixed", plain("Rich words"), binary("application/ms-tnef; name=ATT00001.dat", data))) == [
        *("When: 2026-05-19 11:00 UTC", "Rich ~~words~~", "# 租约.txt", "One", "# Lease terms.txt", "Two")
    ]


def test_a_winmail_that_is_cut_short_leaves_a_note(tmp_path):
    data = winmail(packed_file(b"a.txt", b"One " * 50))[:-60]
    parsed = parse(tmp_path, "a.eml", HEAD + multi("mixed", plain("Hi"), binary("application/ms-tnef", data)))
    assert "Hi" in outline(parsed)
    assert [note.code for note in parsed.notes] == ["partial"]


def test_a_bounce_gives_its_reason(body):
    status = part("message/delivery-status", "Reporting-MTA: dns; example.org\n\nStatus: 5.1.1\n")
    assert "Status: 5.1.1" in str(body(multi("report", plain("Not delivered."), status)))


def test_attached_data_files_are_left_out_with_a_note(tmp_path):
    archive = binary("application/zip; name=a.zip", zipped({"app.yaml": "key: hunter2"}))
    parsed = parse(tmp_path, "a.eml", HEAD + multi("mixed", archive, binary("text/xml; name=a.xml", b"<a>hunter2</a>")))
    assert "hunter2" not in str(outline(parsed))
    assert ["include_data_files" in note.message for note in parsed.notes] == [True, True]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_mailbox_may_have_any_line_ends(tmp_path, end):
    data = b"".join(b"From a@b Mon Feb  2 09:12:00 2026\nSubject: %b\n\nText\n\n" % each for each in (b"A", b"B"))
    assert outline(parse(tmp_path, "a.mbox", data.replace(b"\n", end))) == ["# A", "Text", "# B", "Text"]


def test_a_space_after_the_name_of_a_transfer_encoding_changes_nothing(body):
    assert body(binary("text/plain", b"Paid.").replace(b"base64", b"base64 ")) == ["Paid."]
