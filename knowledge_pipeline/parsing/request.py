"""What a parser is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from knowledge_pipeline.settings import Limits, PdfEngine


@dataclass(frozen=True, slots=True)
class ParseRequest:
    """`path` may be a blob's, so its own name and suffix mean nothing."""

    path: Path
    limits: Limits = field(default_factory=Limits)
    pdf_engine: PdfEngine = "pymupdf"
    ocr: bool = False
    # `ParsedDocument.layouts` of the document's previous version.
    layouts: Mapping[str, str] = field(default_factory=dict)
    cores: int = 1  # that have nothing else to do. The result does not depend on it
