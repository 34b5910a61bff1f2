"""The dispatch table: the one list of formats. Admission, the image set and the manual all derive from it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from knowledge_pipeline.document import PageKind, ParsedDocument
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.chm import parse_chm
from knowledge_pipeline.parsing.html import parse_html
from knowledge_pipeline.parsing.image import parse_image
from knowledge_pipeline.parsing.office.docx import parse_docx
from knowledge_pipeline.parsing.office.pptx import parse_pptx
from knowledge_pipeline.parsing.office.xlsx import parse_xlsx
from knowledge_pipeline.parsing.pdf import parse_pdf
from knowledge_pipeline.parsing.pdf.layout import PDF_VERSION
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.delimited import parse_delimited
from knowledge_pipeline.parsing.text.json_blocks import parse_json
from knowledge_pipeline.parsing.text.markdown import parse_markdown
from knowledge_pipeline.parsing.text.plain import parse_text

Parser = Callable[[ParseRequest], ParsedDocument]
Container = Literal["pdf", "office", "text", "chm", "image"]


@dataclass(frozen=True, slots=True)
class Format:
    """`container` is what the file's header should show. Raise `version` when a parser's output changes."""

    name: str
    suffixes: tuple[str, ...]
    parser: Parser
    container: Container
    page_kind: PageKind
    version: int = 1

    def __post_init__(self) -> None:
        signature = inspect.signature(self.parser, eval_str=True)
        takes = [parameter.annotation for parameter in signature.parameters.values()]
        if takes != [ParseRequest] or signature.return_annotation is not ParsedDocument:
            raise TypeError(f"the {self.name} parser must be (ParseRequest) -> ParsedDocument, not {signature}")


IMAGES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
FORMATS = (
    Format("PDF", (".pdf",), parse_pdf, "pdf", PageKind.PAGE, PDF_VERSION),
    Format("Word", (".docx",), parse_docx, "office", PageKind.DOCUMENT),
    Format("Excel", (".xlsx",), parse_xlsx, "office", PageKind.SHEET),
    Format("CSV", (".csv", ".tsv"), parse_delimited, "text", PageKind.SHEET),
    Format("PowerPoint", (".pptx",), parse_pptx, "office", PageKind.SLIDE),
    Format("Markdown", (".md", ".markdown"), parse_markdown, "text", PageKind.DOCUMENT),
    Format("Text", (".txt",), parse_text, "text", PageKind.DOCUMENT),
    Format("JSON", (".json",), parse_json, "text", PageKind.DOCUMENT),
    Format("HTML", (".html", ".htm"), parse_html, "text", PageKind.DOCUMENT),
    Format("CHM", (".chm",), parse_chm, "chm", PageKind.TOPIC),
    Format("Image", IMAGES, parse_image, "image", PageKind.PAGE, PDF_VERSION),
)
BY_SUFFIX = {suffix: row for row in FORMATS for suffix in row.suffixes}
SUFFIXES = frozenset(BY_SUFFIX)
IMAGE_SUFFIXES = frozenset(suffix for suffix, row in BY_SUFFIX.items() if row.container == "image")
OFFICE_SUFFIXES = frozenset(suffix for suffix, row in BY_SUFFIX.items() if row.container == "office")
SAVE_AS = {".doc": ".docx", ".xls": ".xlsx", ".ppt": ".pptx"}


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def format_of(name: str) -> Format:
    suffix = suffix_of(name)
    if suffix in BY_SUFFIX:
        return BY_SUFFIX[suffix]
    if suffix in SAVE_AS:
        reason = f"is in an old Office format; save it as {SAVE_AS[suffix]} and ingest that"
    else:
        reason = f"is not of a supported format; these are: {' '.join(BY_SUFFIX)}"
    raise IngestError(ErrorCode.UNSUPPORTED, f"{name} {reason}")
