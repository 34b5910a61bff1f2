import pytest

from knowledge_pipeline.document import PageKind, ParsedDocument
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.dispatch import parse_file, parse_isolated
from knowledge_pipeline.parsing.formats import FORMATS, IMAGE_SUFFIXES, Format, all_suffixes, format_of
from knowledge_pipeline.parsing.image import parse_image
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import Limits

IMAGES = ".jpg .jpeg .png .webp .bmp .tif .tiff .gif .heic .heif"
DOCUMENTS = """.pdf .csv .tsv .md .markdown .txt .json .html .htm .mhtml .mht .epub .chm .eml .msg
    .mbox .ics .vtt .srt .xhtml .mdx .rst .tex .ipynb .jsonl .ndjson .xml .yaml .yml .log
    .docx .docm .dotx .dotm .doc .dot .rtf .odt .ott .xlsx .xlsm .xltx .xltm .xls .xlt .xlsb .ods .ots
    .pptx .pptm .ppsx .ppsm .potx .potm .ppt .pps .pot .odp .otp .wps .wpt .et .ett .dps .dpt"""


def test_the_derived_sets_equal_the_table():
    listed = [suffix for row in FORMATS for suffix in row.suffixes]
    assert sorted(listed) == sorted(all_suffixes()) == sorted(f"{DOCUMENTS} {IMAGES}".split())
    read_as_images = {suffix for row in FORMATS if row.parser is parse_image for suffix in row.suffixes}
    assert set(IMAGE_SUFFIXES) == read_as_images == set(IMAGES.split())


def test_a_suffix_may_be_in_any_letter_case():
    assert format_of("a/Report.v2.PdF").name == "PDF"


def gives_a_list(request: ParseRequest) -> list:
    return []


def takes_bytes(data: bytes) -> ParsedDocument:
    return ParsedDocument(())


@pytest.mark.parametrize("parser", [gives_a_list, takes_bytes, lambda request: None])
def test_a_parser_of_the_wrong_shape_is_refused_at_registration(parser):
    with pytest.raises(TypeError, match="must be"):
        Format("Odd", (".odd",), parser, "text", PageKind.DOCUMENT)


@pytest.mark.parametrize("name", ["log.txt", "log.csv", "log.md", "log.html"])
def test_terminal_colours_leave_nothing_behind(tmp_path, name):
    (tmp_path / name).write_text("build \x1b[1;32mpassed\x1b[0m")
    (block,) = parse_file(name, ParseRequest(tmp_path / name)).blocks()
    assert "".join(block.texts()) == "build passed"


def test_a_mistake_in_our_own_code_is_no_corrupt_file_and_is_logged_without_the_text(tmp_path, caplog):
    (tmp_path / "a").write_text("confidential")
    request = ParseRequest(tmp_path / "a", Limits.model_construct(max_depth="confidential"))  # makes our code fail
    with pytest.raises(IngestError, match=r"a\.md met an unexpected TypeError in the Markdown parser") as failure:
        parse_isolated("a.md", request)
    assert failure.value.code == "internal"
    assert "in parse_markdown" in caplog.text
    assert "confidential" not in caplog.text
