"""Reads the files of a portfolio, and those attached to a PDF or to one of its pages."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pymupdf

from knowledge_pipeline.document import PARTIAL, Note, ParsedDocument
from knowledge_pipeline.parsing.embedded import Embedded
from knowledge_pipeline.parsing.pdf.file import MUPDF_ERRORS

DAMAGED = Note(PARTIAL, "an attached file is damaged, and was left out")


def with_attachments(parsed: ParsedDocument, pdf: pymupdf.Document, embedded: Embedded) -> ParsedDocument:
    """Add each file's blocks to the page that it is pinned to, or else to the last page."""
    pages, seen = list(parsed.pages), set[tuple[str, int]]()
    for number, load in _attached(pdf):
        embedded.page = number
        try:
            name, data = load()
        except MUPDF_ERRORS:
            embedded.note(DAMAGED)
            continue
        if (name, hash(data)) not in seen:  # a pinned file may be in the document's list too
            seen.add((name, hash(data)))
            page = pages[number - 1]
            pages[number - 1] = replace(page, blocks=(*page.blocks, *embedded.attachment(name, data)))
    return replace(parsed, pages=tuple(pages))


def _attached(pdf: pymupdf.Document) -> Iterator[tuple[int, Callable[[], tuple[str, bytes]]]]:
    """Yield each file's page, and a function that loads its name and its content."""
    for index in range(pdf.page_count):
        with suppress(*MUPDF_ERRORS):  # a damaged page has its own note
            pinned = [
                xref for xref, kind, _ in pdf.page_annot_xrefs(index) if kind == pymupdf.PDF_ANNOT_FILE_ATTACHMENT
            ]
            yield from ((index + 1, partial(_pinned, pdf, index, xref)) for xref in pinned)
    with suppress(*MUPDF_ERRORS):
        yield from ((pdf.page_count, partial(_listed, pdf, number)) for number in range(pdf.embfile_count()))


def _pinned(pdf: pymupdf.Document, index: int, xref: int) -> tuple[str, bytes]:
    page = pdf[index]
    annotation = page.load_annot(xref)
    return annotation.file_info["filename"], annotation.get_file()


def _listed(pdf: pymupdf.Document, number: int) -> tuple[str, bytes]:
    info = pdf.embfile_info(number)
    return info["ufilename"] or info["filename"] or info["name"], pdf.embfile_get(number)
