"""Reads a PDF page by page: reuses the layouts that it can, and contains a fault to its page."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pymupdf

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.errors import check_limit
from knowledge_pipeline.parsing.pdf.bookmarks import Bookmark
from knowledge_pipeline.parsing.pdf.digest import PageDigests
from knowledge_pipeline.parsing.pdf.document import assemble
from knowledge_pipeline.parsing.pdf.engines import ENGINES
from knowledge_pipeline.parsing.pdf.engines.drawing import InkReader
from knowledge_pipeline.parsing.pdf.faults import unreadable_pages
from knowledge_pipeline.parsing.pdf.file import check_whole, draw_page, lost_content, open_pdf
from knowledge_pipeline.parsing.pdf.layout import PDF_VERSION, PageLayout
from knowledge_pipeline.parsing.pdf.page import lay_out
from knowledge_pipeline.parsing.pdf.parallel import shared_out
from knowledge_pipeline.parsing.pdf.scans import body_words, is_gibberish, is_scan
from knowledge_pipeline.parsing.pdf.tables.model import table_regions
from knowledge_pipeline.parsing.request import ParseRequest


def read_pdf(request: ParseRequest) -> ParsedDocument:
    faults: dict[int, str] = {}
    with open_pdf(request.path) as pdf:
        check_limit(request.limits, "max_pages", pdf.page_count, "pages")
        check_whole(request.path)
        digests = _digests(pdf, request, faults)
        known = {**request.layouts, **_laid_out_apart(digests, request)}
        layouts, saved = [PageLayout()] * pdf.page_count, dict[str, str]()
        with ENGINES[request.pdf_engine](request.path) as read_ink:
            for number, digest in digests.items():
                found = known.get(digest) or saved.get(digest)
                with _contained(number, faults):
                    layouts[number - 1] = (
                        PageLayout.restored(found) if found else _layout(pdf[number - 1], read_ink, request.ocr)
                    )
                if number not in faults:
                    saved[digest] = found or layouts[number - 1].saved()
        parsed = assemble(layouts, _bookmarks(pdf))
    return replace(parsed, notes=unreadable_pages(dict(sorted(faults.items())), parsed), layouts=saved)


@contextmanager
def _contained(number: int, faults: dict[int, str]) -> Iterator[None]:
    try:
        yield
        if lost_content():
            faults[number] = "its content is damaged"
    except (IngestError, MemoryError):
        raise
    except Exception as error:  # noqa: BLE001 - one page must not cost the document
        faults[number] = type(error).__name__
        lost_content()  # its warnings are not the next page's


def _digests(pdf: pymupdf.Document, request: ParseRequest, faults: dict[int, str]) -> dict[int, str]:
    salt = PDF_VERSION, pymupdf.__version__, request.pdf_engine, request.ocr
    digester, digests = PageDigests(pdf, str(salt)), {}
    for number in range(1, pdf.page_count + 1):
        with _contained(number, faults):
            digests[number] = digester.of(pdf[number - 1])
    return digests


def _laid_out_apart(digests: Mapping[int, str], request: ParseRequest) -> dict[str, str]:
    new = {digest: number for number, digest in digests.items() if digest not in request.layouts}
    found = shared_out(partial(_sound_layouts, replace(request, layouts={})), list(new.values()), request)
    return {digests[number]: layout for number, layout in found.items()}


def _sound_layouts(request: ParseRequest, numbers: Sequence[int]) -> dict[int, str]:
    """Damaged pages are left to the parser itself, which reports them. So is OCR, which has threads of its own."""
    layouts, faults = {}, dict[int, str]()
    with open_pdf(request.path) as pdf, ENGINES[request.pdf_engine](request.path) as read_ink:
        for number in numbers:
            with _contained(number, faults):
                layouts[number] = _layout(pdf[number - 1], read_ink, ocr=False)
    return {n: layout.saved() for n, layout in layouts.items() if n not in faults and not (request.ocr and layout.scan)}


def _layout(page: pymupdf.Page, read_ink: InkReader, ocr: bool) -> PageLayout:
    ink = read_ink(page)
    body = body_words(ink)
    gibberish = is_gibberish(body or ink.words)
    if not gibberish and not is_scan(page, ink, body):
        return PageLayout(lay_out(ink, partial(table_regions, page)))
    if ocr:
        from knowledge_pipeline.parsing.pdf.ocr import OCR_LONG_SIDE, read_picture

        return read_picture(draw_page(page, OCR_LONG_SIDE), () if gibberish else lay_out(ink))
    # A title over a picture is worth keeping. A stamp in the margin is not.
    return PageLayout(lay_out(ink) if body and not gibberish else (), scan=True)


def _bookmarks(pdf: pymupdf.Document) -> list[Bookmark]:
    try:
        return [Bookmark(level, " ".join(title.split()), page) for level, title, page in pdf.get_toc()]
    except (pymupdf.mupdf.FzErrorBase, RuntimeError, ValueError):
        return []  # a broken outline only means that headings come from the type
