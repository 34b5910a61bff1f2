"""Makes a PDF preview of an Office file with LibreOffice, and finds each parsed block on its pages."""

from knowledge_pipeline.parsing.office.libreoffice import libreoffice
from knowledge_pipeline.parsing.office.preview.boxes import locate_blocks
from knowledge_pipeline.parsing.office.preview.conversion import convert_to_pdf

__all__ = ["convert_to_pdf", "libreoffice", "locate_blocks"]
