"""Reads a PDF page by page: reuses the layouts that it can, and contains a fault to its page."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pymupdf
from pymupdf.utils import construct_label

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.characters import one_line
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
from knowledge_pipeline.parsing.pdf.scans import body_words, figure_frames, is_gibberish, is_scan
from knowledge_pipeline.parsing.pdf.tables.model import table_regions
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.titles import stated

LARGEST_PAGE_NUMBER = 100_000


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
        parsed = assemble(layouts, _bookmarks(pdf), _declared_labels(pdf))
        properties = pdf.metadata or {}
        title, subject = stated(properties.get("title")) or parsed.title, properties.get("subject") or ""
        parsed = replace(parsed, title=title, subject=subject)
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
    needs_ocr = {n for n, layout in layouts.items() if request.ocr and (layout.scan or layout.figures)}
    return {n: layout.saved() for n, layout in layouts.items() if n not in faults and n not in needs_ocr}


def _layout(page: pymupdf.Page, read_ink: InkReader, ocr: bool) -> PageLayout:
    ink = read_ink(page)
    body = body_words(ink)
    gibberish = is_gibberish(body or ink.words)
    if not gibberish and not is_scan(page, ink, body):
        typed, frames = lay_out(ink, partial(table_regions, page)), figure_frames(page, body)
        if not (frames and ocr):
            return PageLayout(typed, figures=bool(frames))
        from knowledge_pipeline.parsing.pdf.ocr import OCR_LONG_SIDE, read_figures

        return PageLayout([*typed, *read_figures(draw_page(page, OCR_LONG_SIDE), typed, frames)], figures=True)
    if ocr:
        from knowledge_pipeline.parsing.pdf.ocr import OCR_LONG_SIDE, read_picture

        return read_picture(draw_page(page, OCR_LONG_SIDE), () if gibberish else lay_out(ink))
    # A title over a picture is worth keeping. A stamp in the margin is not.
    return PageLayout(lay_out(ink) if body and not gibberish else (), scan=True)


def _declared_labels(pdf: pymupdf.Document) -> list[str]:
    """Return each page's label from the file's own rules, or nothing if it has no sound rules."""
    try:
        rules = {rule["startpage"]: rule for rule in pdf.get_page_labels()}
    except (pymupdf.mupdf.FzErrorBase, RuntimeError, ValueError):
        return []
    labels, rule = [], None
    for index in range(pdf.page_count if rules else 0):
        rule = rules.get(index, rule)
        if rule and 0 <= (number := rule["firstpagenum"] + index - rule["startpage"]) < LARGEST_PAGE_NUMBER:
            style = rule.get("style", "")
            labels.append(one_line(construct_label(style, rule["prefix"], number - (style in ("a", "A")))))
        else:
            labels.append("")
    return labels


def _bookmarks(pdf: pymupdf.Document) -> list[Bookmark]:
    try:
        return [Bookmark(level, " ".join(title.split()), page) for level, title, page in pdf.get_toc()]
    except (pymupdf.mupdf.FzErrorBase, RuntimeError, ValueError):
        return []  # a broken outline only means that headings come from the type
