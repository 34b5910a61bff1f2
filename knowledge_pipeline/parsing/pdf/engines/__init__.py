"""Reads a page's ink with PyMuPDF or pdfplumber. Every later step is the same for both."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from knowledge_pipeline.parsing.pdf.engines.drawing import InkReader
from knowledge_pipeline.parsing.pdf.engines.mupdf import open_with_pymupdf
from knowledge_pipeline.parsing.pdf.engines.plumber import open_with_pdfplumber
from knowledge_pipeline.settings import PdfEngine

ENGINES: Mapping[PdfEngine, Callable[[Path], AbstractContextManager[InkReader]]] = {
    "pymupdf": open_with_pymupdf,
    "pdfplumber": open_with_pdfplumber,
}
