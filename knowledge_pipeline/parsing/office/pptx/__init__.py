"""Parses a PowerPoint file from its XML."""

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.request import ParseRequest


def parse_pptx(request: ParseRequest) -> ParsedDocument:
    from knowledge_pipeline.parsing.office.ooxml.loader import open_package
    from knowledge_pipeline.parsing.office.pptx.presentation import read_presentation

    with open_package(request, ".pptx") as package:
        return read_presentation(package, request.ocr)
