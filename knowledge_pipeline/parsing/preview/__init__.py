"""Office previews: a PDF made by LibreOffice, and the place of each parsed block on its pages."""

from knowledge_pipeline.parsing.preview.conversion import convert_to_pdf, libreoffice
from knowledge_pipeline.parsing.preview.locating import locate_blocks

__all__ = ["convert_to_pdf", "libreoffice", "locate_blocks"]
