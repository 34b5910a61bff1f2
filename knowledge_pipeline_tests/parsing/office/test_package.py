"""What holds for DOCX, XLSX and PPTX alike: strict files, bad files and limits."""

import re
import subprocess
import sys

import pptx
import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.office.files import (
    edited,
    outline,
    para,
    parse,
    saved,
    table,
    unzipped,
    word_file,
    workbook,
    zipped,
)

OLE_HEADER = bytes.fromhex("d0cf11e0a1b11ae1").ljust(512, b"\0")


@pytest.fixture(scope="module")
def files():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Tide"
    return {"a.docx": word_file(para("Tide")), "a.xlsx": saved(workbook([["Tide"]])), "a.pptx": saved(deck)}


@pytest.fixture(params=["a.docx", "a.xlsx", "a.pptx"])
def name(request):
    return request.param


def refusal(tmp_path, name, data, **limits):
    with pytest.raises(IngestError) as caught:
        parse(tmp_path, name, data, **limits)
    assert caught.value.message.startswith(name)
    assert not caught.value.retryable
    return f"{caught.value.code}: {caught.value.message}"


def nested_tables(depth):
    content = para("Core")
    for _ in range(depth):
        content = table(["x", content])
    return word_file(content)


def test_strict_ooxml_reads_as_transitional_does(tmp_path, files, name):
    transitional = re.compile(rb"http://schemas.openxmlformats.org/(\w+ml|officeDocument)/2006/")
    parts = {
        part: transitional.sub(rb"http://purl.oclc.org/ooxml/\1/", xml) for part, xml in unzipped(files[name]).items()
    }
    assert b"purl.oclc.org" in parts["_rels/.rels"]
    assert parse(tmp_path, name, zipped(parts)) == parse(tmp_path, name, files[name])


def test_a_bad_file_is_refused_with_its_cause(tmp_path, files, name):
    assert "cut short" in refusal(tmp_path, name, files[name][:-40])
    assert refusal(tmp_path, name, b"").startswith("empty")
    assert refusal(tmp_path, name, b"Only words").startswith("corrupt")
    assert "another kind" in refusal(tmp_path, name, zipped({"notes.txt": "x"}))
    assert refusal(tmp_path, name, OLE_HEADER + "EncryptedPackage".encode("utf-16-le")).startswith("password")
    assert refusal(tmp_path, name, OLE_HEADER).startswith("corrupt")


def test_a_file_of_another_office_format_is_told_its_suffix(tmp_path, files):
    assert "end in .docx" in refusal(tmp_path, "a.xlsx", files["a.docx"])


def test_a_file_that_unpacks_too_large_is_refused(tmp_path, files, name):
    data = zipped(unzipped(files[name]) | {"padding.bin": bytes(2**20)})
    assert "KP_MAX_UNPACKED_MB" in refusal(tmp_path, name, data, max_unpacked_mb=1)


def test_one_string_in_many_cells_counts_for_each(tmp_path):
    data = saved(workbook([["x" * 30_000] * 40]))
    assert "KP_MAX_UNPACKED_MB" in refusal(tmp_path, "a.xlsx", data, max_unpacked_mb=1)


def test_tables_nest_as_deep_as_the_limit_and_no_deeper(tmp_path):
    assert "Core" in str(outline(parse(tmp_path, "a.docx", nested_tables(200))))
    assert "KP_MAX_DEPTH" in refusal(tmp_path, "a.docx", nested_tables(201))
    assert "levels of nesting" in refusal(tmp_path, "a.docx", nested_tables(1_000))


def test_an_entity_is_never_fetched_or_expanded(tmp_path):
    private = tmp_path / "private.txt"
    private.write_text("swordfish")
    entities = f'<!DOCTYPE d [<!ENTITY file SYSTEM "{private.as_uri()}"><!ENTITY word "swordfish">]><w:document '
    data = edited(word_file(para("Open &file; &word;")), "word/document.xml", "<w:document ", entities)
    assert outline(parse(tmp_path, "a.docx", data)) == ["Open"]


def test_importing_the_parsers_loads_no_xml_library():
    modules = ", ".join(
        f"knowledge_pipeline.parsing.{name}" for name in ("office.docx", "office.xlsx", "office.pptx", "text.delimited")
    )
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'lxml' not in sys.modules"], check=True)
