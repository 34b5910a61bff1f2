"""The one list of formats: the built-in table, followed by the parsers that plug-ins add."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from knowledge_pipeline.document import PageKind, ParsedDocument
from knowledge_pipeline.entry_points import PARSERS, Plugin, installed
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.archives import is_archive
from knowledge_pipeline.parsing.chm import parse_chm
from knowledge_pipeline.parsing.epub import parse_epub
from knowledge_pipeline.parsing.html import parse_html, parse_xhtml
from knowledge_pipeline.parsing.html.mhtml import parse_mhtml
from knowledge_pipeline.parsing.image import parse_image
from knowledge_pipeline.parsing.mail.eml import parse_eml
from knowledge_pipeline.parsing.mail.mbox import parse_mailbox
from knowledge_pipeline.parsing.mail.msg import parse_msg
from knowledge_pipeline.parsing.office.docx import parse_docx
from knowledge_pipeline.parsing.office.pptx import parse_pptx
from knowledge_pipeline.parsing.office.xlsx import parse_xlsx
from knowledge_pipeline.parsing.pdf import parse_pdf
from knowledge_pipeline.parsing.pdf.layout import PDF_VERSION
from knowledge_pipeline.parsing.plugin import parse_with_plugin
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.calendars import parse_calendar
from knowledge_pipeline.parsing.text.delimited import parse_delimited
from knowledge_pipeline.parsing.text.json_blocks import parse_json
from knowledge_pipeline.parsing.text.latex import parse_latex
from knowledge_pipeline.parsing.text.logs import parse_log
from knowledge_pipeline.parsing.text.markdown import parse_markdown, parse_mdx
from knowledge_pipeline.parsing.text.notebooks import parse_notebook
from knowledge_pipeline.parsing.text.plain import parse_text
from knowledge_pipeline.parsing.text.rst import parse_rst
from knowledge_pipeline.parsing.text.subtitles import parse_subtitles
from knowledge_pipeline.parsing.text.xml_documents import parse_xml
from knowledge_pipeline.parsing.text.yaml_values import parse_yaml

Parser = Callable[[ParseRequest], ParsedDocument]
Container = Literal["pdf", "office", "text", "chm", "image", "zip", "ole"]


@dataclass(frozen=True, slots=True)
class Format:
    """A row of the table. Raise `version` when the parser's output changes.

    `container` is the kind of file header to expect, and `settings` names the library settings that the parser reads.
    A plug-in has no `container` or `page_kind` here: any header passes, and its result gives the kind of page.
    """

    name: str
    suffixes: tuple[str, ...]
    parser: Parser
    container: Container | None
    page_kind: PageKind | None
    version: int | str = 1
    settings: tuple[str, ...] = ()
    is_data: bool = False  # such files may hold secrets, so they are taken only on request

    def __post_init__(self) -> None:
        signature = inspect.signature(self.parser, eval_str=True)
        takes = [parameter.annotation for parameter in signature.parameters.values()]
        if takes != [ParseRequest] or signature.return_annotation is not ParsedDocument:
            raise TypeError(f"the {self.name} parser must be (ParseRequest) -> ParsedDocument, not {signature}")
        if self.container not in ("pdf", "image"):  # any other format may be text, or contain a text file
            object.__setattr__(self, "settings", tuple(dict.fromkeys((*self.settings, "encoding"))))


IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".heic", ".heif")
# The Office parsers go by a file's content, and have LibreOffice convert what is not OOXML.
WORD = (".docx", ".docm", ".dotx", ".dotm", ".doc", ".dot", ".rtf", ".odt", ".ott", ".wps", ".wpt")
EXCEL = (".xlsx", ".xlsm", ".xltx", ".xltm", ".xls", ".xlt", ".xlsb", ".ods", ".ots", ".et", ".ett")
POWERPOINT: tuple[str, ...] = (".pptx", ".pptm", ".ppsx", ".ppsm", ".potx", ".potm", ".ppt", ".pps", ".pot")
POWERPOINT += (".odp", ".otp", ".dps", ".dpt")
# A format that can contain other files reads these settings. An inner PDF always uses the default engine.
CONTAINER_SETTINGS = ("include_data_files", "include_hidden", "ocr")
FORMATS = (
    Format("PDF", (".pdf",), parse_pdf, "pdf", PageKind.PAGE, PDF_VERSION, ("pdf_engine", *CONTAINER_SETTINGS)),
    Format("Word", WORD, parse_docx, "office", PageKind.DOCUMENT, 6, CONTAINER_SETTINGS),
    Format("Excel", EXCEL, parse_xlsx, "office", PageKind.SHEET, 6, CONTAINER_SETTINGS),
    Format("CSV", (".csv", ".tsv"), parse_delimited, "text", PageKind.SHEET, 4),
    Format("PowerPoint", POWERPOINT, parse_pptx, "office", PageKind.SLIDE, 6, CONTAINER_SETTINGS),
    Format("Markdown", (".md", ".markdown"), parse_markdown, "text", PageKind.DOCUMENT, 6),
    Format("Text", (".txt",), parse_text, "text", PageKind.DOCUMENT, 4),
    Format("JSON", (".json",), parse_json, "text", PageKind.DOCUMENT, 4),
    Format("HTML", (".html", ".htm"), parse_html, "text", PageKind.DOCUMENT, 6, ("include_hidden",)),
    Format("MHTML", (".mhtml", ".mht"), parse_mhtml, "text", PageKind.DOCUMENT, 3, ("include_hidden", "ocr")),
    Format("EPUB", (".epub",), parse_epub, "zip", PageKind.TOPIC, 3, ("include_hidden", "ocr")),
    Format("CHM", (".chm",), parse_chm, "chm", PageKind.TOPIC, 6, ("ocr",)),
    Format("E-mail", (".eml",), parse_eml, "text", PageKind.DOCUMENT, 3, CONTAINER_SETTINGS),
    Format("Outlook", (".msg",), parse_msg, "ole", PageKind.DOCUMENT, 3, CONTAINER_SETTINGS),
    Format("Mailbox", (".mbox",), parse_mailbox, "text", PageKind.TOPIC, 1, CONTAINER_SETTINGS),
    Format("Calendar", (".ics",), parse_calendar, "text", PageKind.DOCUMENT),
    Format("Subtitles", (".vtt", ".srt"), parse_subtitles, "text", PageKind.DOCUMENT),
    Format("XHTML", (".xhtml",), parse_xhtml, "text", PageKind.DOCUMENT, 1, ("include_hidden",)),
    Format("MDX", (".mdx",), parse_mdx, "text", PageKind.DOCUMENT),
    Format("reStructuredText", (".rst",), parse_rst, "text", PageKind.DOCUMENT),
    Format("LaTeX", (".tex",), parse_latex, "text", PageKind.DOCUMENT),
    Format("Jupyter", (".ipynb",), parse_notebook, "text", PageKind.DOCUMENT, 1, ("ocr",), is_data=True),
    Format("JSON Lines", (".jsonl", ".ndjson"), parse_json, "text", PageKind.DOCUMENT, is_data=True),
    Format("XML", (".xml",), parse_xml, "text", PageKind.DOCUMENT, 1, ("include_hidden",), is_data=True),
    Format("YAML", (".yaml", ".yml"), parse_yaml, "text", PageKind.DOCUMENT, is_data=True),
    Format("Log", (".log",), parse_log, "text", PageKind.DOCUMENT, is_data=True),
    Format("Image", IMAGE_SUFFIXES, parse_image, "image", PageKind.PAGE, PDF_VERSION, ("ocr",)),
)
BUILT_IN = {suffix: row for row in FORMATS for suffix in row.suffixes}
# A plug-in may replace the parsers for these suffixes only. It may know one kind of XML or log better.
OPEN_TO_PLUGINS = str.split(".ics .vtt .srt .xhtml .mdx .rst .tex .ipynb .jsonl .ndjson .xml .yaml .yml .log")
OPEN_TO_PLUGINS += str.split(".wps .wpt .et .ett .dps .dpt .gif .heic .heif")
RESERVED = BUILT_IN.keys() - OPEN_TO_PLUGINS
OFFICE_SUFFIXES = frozenset(suffix for suffix, row in BUILT_IN.items() if row.container == "office")
# Many programs export a web page or a text table under an Office suffix.
MISNAMED_EXPORTS = (
    (
        re.compile(
            rb"(?is)\W{0,9}(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*<(?:!doctype html|html|head|meta|body|style|table|div)\b"
        ),
        ".html",
    ),
    (re.compile(rb"(?is)\W{0,9}(?:MIME-Version|From|Content-Type):.*multipart/related"), ".mhtml"),
)
TEXT_TABLE = re.compile(rb"[^\x01-\x08\x0e-\x1f<{\n]*[\t,;][^\x01-\x08\x0e-\x1f\n]*\n")
HEAD_BYTES = 4_096


def all_formats() -> tuple[Format, ...]:
    """Return the built-in formats, then those of plug-ins."""
    added = (_plugin_format(suffix, plugin) for suffix, plugin in installed(PARSERS).items() if suffix not in RESERVED)
    return (*FORMATS, *added)


def all_suffixes() -> list[str]:
    return list(dict.fromkeys(suffix for row in all_formats() for suffix in row.suffixes))


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def find_format(name: str) -> Format | None:
    """Return the format that a file's name declares, if there is a parser for it."""
    suffix = suffix_of(name)
    plugin = None if suffix in RESERVED else installed(PARSERS).get(suffix)
    return _plugin_format(suffix, plugin) if plugin else BUILT_IN.get(suffix)


def format_of(name: str) -> Format:
    if found := find_format(name):
        return found
    reason = f"is not of a supported format; these are: {' '.join(all_suffixes())}"
    if is_archive(name):
        reason = "is an archive, which a library takes as a folder unless it is inside another; unpack it"
    raise IngestError(ErrorCode.UNSUPPORTED, f"{name} {reason}")


def is_data_file(name: str) -> bool:
    found = find_format(name)
    return found is not None and found.is_data


def parser_for(declared: Format, path: Path) -> Parser:
    """Return the format's parser, or another if a file with an Office suffix is really a web page or a text table."""
    if declared.container == "office":
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES).replace(b"\0", b"")  # UTF-16 then matches too
        for pattern, suffix in (*MISNAMED_EXPORTS, *[(TEXT_TABLE, ".csv")] * (declared.page_kind is PageKind.SHEET)):
            if pattern.match(head):
                return BUILT_IN[suffix].parser
    return declared.parser


def _plugin_format(suffix: str, plugin: Plugin) -> Format:
    def parse(request: ParseRequest) -> ParsedDocument:
        return parse_with_plugin(plugin, request)

    return Format(suffix[1:].upper(), (suffix,), parse, None, None, plugin.version, CONTAINER_SETTINGS)
