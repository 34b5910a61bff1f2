"""Files that are not OOXML, or that are something else under an Office suffix."""

import http.server
import shutil
import threading

import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.office.libreoffice import convert, libreoffice
from knowledge_pipeline.parsing.office.preview import convert_to_pdf, locate_blocks
from knowledge_pipeline.parsing.office.xlsx.binary import strings_of_xlsb
from knowledge_pipeline_tests.parsing.office.files import outline, parse, saved, workbook, zipped

needs_libreoffice = pytest.mark.skipif(libreoffice() is None, reason="LibreOffice is not installed")
STOCK = [["Item", "Count"], ["Rope", "4"], ["Buoy", "7"]]
ODF = "urn:oasis:names:tc:opendocument:xmlns"
RTF = rb"{\rtf1\ansi\ansicpg936 {\outlinelevel0 Tides\par}\pard The fee is {\strike 600}450. \u28526?\u27728?\par}"


def odt(body, manifest=""):
    names = " ".join(f'xmlns:{name}="{ODF}:{name}:1.0"' for name in ("office", "text", "manifest"))
    names += f' xmlns:draw="{ODF}:drawing:1.0" xmlns:xlink="http://www.w3.org/1999/xlink"'
    kind, entry = (
        "application/vnd.oasis.opendocument.text",
        '<manifest:file-entry manifest:full-path="{}" manifest:media-type="{}"/>',
    )
    entries = entry.format("/", kind) + entry.format("content.xml", "text/xml") + manifest
    text = f"<office:body><office:text>{body}</office:text></office:body>"
    return zipped(
        {
            "mimetype": kind,
            "META-INF/manifest.xml": f"<manifest:manifest {names}>{entries}</manifest:manifest>",
            "content.xml": f"<office:document-content {names}>{text}</office:document-content>",
        }
    )


@pytest.mark.slow
@needs_libreoffice
def test_rtf_under_the_suffix_of_word_97_is_read_and_previewed(tmp_path):
    parsed = parse(tmp_path, "a.doc", RTF)
    assert outline(parsed) == ["# Tides", "The fee is ~~600~~450. 潮汐"]
    assert locate_blocks(parsed, convert_to_pdf(tmp_path / "original", "a.doc", ".docx", 300)).keys() == {0, 1}


@pytest.mark.slow
@needs_libreoffice
def test_an_old_workbook_reads_as_a_new_one_unless_it_is_misnamed_or_cut_short(tmp_path):
    (tmp_path / "new.xlsx").write_bytes(saved(workbook(STOCK)))
    old = convert(libreoffice(), tmp_path / "new.xlsx", "xls", 300)[1].read_bytes()
    assert outline(parse(tmp_path, "a.xls", old)) == ["# Sheet", STOCK]
    assert outline(under_wps := parse(tmp_path, "a.et", old)) == ["# Sheet", STOCK]
    assert 1 in locate_blocks(under_wps, convert_to_pdf(tmp_path / "original", "a.et", ".xlsx", 300))
    with pytest.raises(IngestError, match=r"really a \.xls file"):
        parse(tmp_path, "a.doc", old)
    with pytest.raises(IngestError, match="cut short"):
        parse(tmp_path, "a.xls", old[: len(old) // 2])


@pytest.mark.slow
@needs_libreoffice
def test_a_conversion_follows_no_link(tmp_path):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return super().parse_request()

    (tmp_path / "private.txt").write_text("Another file's words")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        picture = f'<draw:frame><draw:image xlink:href="http://127.0.0.1:{server.server_port}/a.png"/></draw:frame>'
        source = f'<text:section-source xlink:href="{(tmp_path / "private.txt").as_uri()}" text:filter-name="Text"/>'
        body = f'<text:h text:outline-level="1">Tides</text:h><text:p>{picture}</text:p>'
        body += f'<text:section text:name="s">{source}<text:p>Saved words</text:p></text:section>'
        parsed = parse(tmp_path, "a.odt", odt(body))
        server.shutdown()
    assert (outline(parsed), requests) == (["# Tides", "Saved words"], [])


def test_without_libreoffice_the_error_says_how_to_get_it_and_is_retried(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(IngestError, match="apt install libreoffice") as refusal:
        parse(tmp_path, "a.rtf", RTF)
    assert (refusal.value.code, refusal.value.retryable) == ("missing_dependency", True)


def test_a_locked_opendocument_file_needs_a_password(tmp_path):
    with pytest.raises(IngestError, match="needs a password"):
        parse(tmp_path, "a.odt", odt("", "<manifest:encryption-data/>"))


TABLE = "<table>" + "".join(f"<tr><td>{item}<td>{count}" for item, count in STOCK)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.xls", TABLE),
        ("a.xlsx", f"<!-- export -->\n<html>{TABLE}".encode("utf-16")),
        (
            "a.doc",
            f'Content-Type: multipart/related; boundary="b"\n\n--b\nContent-Type: text/html\n\n{TABLE}\n--b--',
        ),
        ("a.xls", "Item\tCount\r\nRope\t4\r\nBuoy\t7\r\n"),
        ("a.xlsm", saved(workbook(STOCK))),
        ("a.xls", saved(workbook(STOCK))),
    ],
    ids=range(6),
)
def test_an_export_or_a_variant_is_read_as_what_it_is(tmp_path, name, data):
    assert outline(parse(tmp_path, name, data))[-1] == STOCK


def test_the_text_of_a_binary_workbook_is_saved_if_its_sheets_cannot_be_read(tmp_path):
    def record(text):
        body = b"\0" + len(text).to_bytes(4, "little") + text.encode("utf-16-le")
        return bytes([0x13, len(body)]) + body

    (tmp_path / "a.xlsb").write_bytes(zipped({"xl/sharedStrings.bin": record("Rope") + record("浮标")}))
    parsed = strings_of_xlsb(tmp_path / "a.xlsb")
    assert (outline(parsed), parsed.notes[0].code) == (["Rope", "浮标"], "partial")
