"""Parses a Word file from its XML."""

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.request import ParseRequest


def parse_docx(request: ParseRequest) -> ParsedDocument:
    from knowledge_pipeline.parsing.office.docx.document import read_document
    from knowledge_pipeline.parsing.office.ooxml.loader import open_package

    with open_package(request, ".docx") as package:
        return package.with_properties(ParsedDocument(read_document(package)))
