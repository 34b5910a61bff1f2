"""Parses an Excel file from its XML."""

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.request import ParseRequest


def parse_xlsx(request: ParseRequest) -> ParsedDocument:
    from knowledge_pipeline.parsing.office.ooxml.loader import open_package
    from knowledge_pipeline.parsing.office.xlsx.binary import strings_of_xlsb
    from knowledge_pipeline.parsing.office.xlsx.workbook import read_workbook

    with open_package(request, ".xlsx") as package:
        parsed = package.with_properties(ParsedDocument(read_workbook(package)))
    return parsed if any(parsed.blocks()) else strings_of_xlsb(request.path) or parsed
