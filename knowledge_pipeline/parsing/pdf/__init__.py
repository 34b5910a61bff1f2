"""PDF files to pages of blocks."""

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.request import ParseRequest


def parse_pdf(request: ParseRequest) -> ParsedDocument:
    from knowledge_pipeline.parsing.pdf.reader import read_pdf

    return read_pdf(request)
