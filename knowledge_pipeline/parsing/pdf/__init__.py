"""Reads PDF files into pages of blocks.

`reader` goes through the pages. An engine gives a page's ink: its words, rules and shading. `page` turns the ink into
a layout of paragraphs and tables, with the help of `ocr` for scans and pictures. `document` then decides what takes
several pages to decide, such as headings and running text.
"""

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.request import ParseRequest


def parse_pdf(request: ParseRequest) -> ParsedDocument:
    from knowledge_pipeline.parsing.pdf.reader import read_pdf

    return read_pdf(request)
