"""Reads a PDF page by page: reuses the layouts that it can, and contains a fault to its page."""

from dataclasses import replace
from functools import partial

import pymupdf

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.formats import BY_SUFFIX
from knowledge_pipeline.parsing.pdf.bookmarks import Bookmark
from knowledge_pipeline.parsing.pdf.digest import PageDigests
from knowledge_pipeline.parsing.pdf.document import assemble
from knowledge_pipeline.parsing.pdf.engines import ENGINES
from knowledge_pipeline.parsing.pdf.engines.drawing import InkReader
from knowledge_pipeline.parsing.pdf.faults import unreadable_pages
from knowledge_pipeline.parsing.pdf.file import check_whole, draw_page, lost_content, open_pdf
from knowledge_pipeline.parsing.pdf.layout import PageLayout
from knowledge_pipeline.parsing.pdf.page import lay_out
from knowledge_pipeline.parsing.pdf.scans import body_words, is_gibberish, is_scan
from knowledge_pipeline.parsing.pdf.tables.model import table_regions
from knowledge_pipeline.parsing.refusals import check_limit
from knowledge_pipeline.parsing.request import ParseRequest


def read_pdf(request: ParseRequest) -> ParsedDocument:
    with open_pdf(request.path) as pdf:
        check_limit(request.limits, "max_pages", pdf.page_count, "pages")
        check_whole(request.path)
        digests = PageDigests(
            pdf, str((BY_SUFFIX[".pdf"].version, pymupdf.__version__, request.pdf_engine, request.ocr))
        )
        layouts, saved, faults = [], dict[str, str](), dict[int, str]()
        with ENGINES[request.pdf_engine](request.path) as read_ink:
            for number in range(1, pdf.page_count + 1):
                layout = PageLayout()
                try:
                    page = pdf[number - 1]
                    digest = digests.of(page)
                    known = request.layouts.get(digest) or saved.get(digest)
                    layout = PageLayout.restored(known) if known else _layout(page, read_ink, request.ocr)
                    if lost_content():
                        faults[number] = "its content is damaged"
                    else:
                        saved[digest] = known or layout.saved()
                except (IngestError, MemoryError):
                    raise
                except Exception as error:  # noqa: BLE001 - one page must not cost the document
                    faults[number] = type(error).__name__
                layouts.append(layout)
        parsed = assemble(layouts, _bookmarks(pdf))
    return replace(parsed, notes=unreadable_pages(faults, parsed), layouts=saved)


def _layout(page: pymupdf.Page, read_ink: InkReader, ocr: bool) -> PageLayout:
    ink = read_ink(page)
    body = body_words(ink)
    gibberish = is_gibberish(body or ink.words)
    if not gibberish and not is_scan(page, ink, body):
        return PageLayout(lay_out(ink, partial(table_regions, page)))
    if ocr:
        from knowledge_pipeline.parsing.ocr import OCR_LONG_SIDE, read_picture

        return read_picture(draw_page(page, OCR_LONG_SIDE))
    # A title over a picture is worth keeping. A stamp in the margin is not.
    return PageLayout(lay_out(ink) if body and not gibberish else (), scan=True)


def _bookmarks(pdf: pymupdf.Document) -> list[Bookmark]:
    try:
        return [Bookmark(level, " ".join(title.split()), page) for level, title, page in pdf.get_toc()]
    except (pymupdf.mupdf.FzErrorBase, RuntimeError, ValueError):
        return []  # a broken outline only means that headings come from the type
