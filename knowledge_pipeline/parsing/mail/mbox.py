"""Parses a mailbox as one document, with a page for each message. Ingestion treats it as a folder instead."""

from knowledge_pipeline.document import Page, ParsedDocument
from knowledge_pipeline.parsing.mailboxes import messages_of
from knowledge_pipeline.parsing.request import ParseRequest


def parse_mailbox(request: ParseRequest) -> ParsedDocument:
    pages = []
    with request.path.open("rb") as file:
        for number, (name, *_, read) in enumerate(messages_of(file, request.limits), 1):
            request.embedded.page = number
            pages.append(Page(number, tuple(request.embedded.file(name, read()))))
    return ParsedDocument(tuple(pages))
