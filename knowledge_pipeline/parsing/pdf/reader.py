"""Reads a PDF page by page: reuses the layouts that it can, and contains a fault to its page."""

import gc
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial

import pymupdf
from pymupdf.utils import construct_label

from knowledge_pipeline.background import usable_cores
from knowledge_pipeline.document import Page, ParsedDocument
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.characters import one_line
from knowledge_pipeline.parsing.embedded import Embedded
from knowledge_pipeline.parsing.errors import check_limit
from knowledge_pipeline.parsing.pdf.annotations import comments, with_field_values
from knowledge_pipeline.parsing.pdf.attachments import with_attachments
from knowledge_pipeline.parsing.pdf.bookmarks import Bookmark
from knowledge_pipeline.parsing.pdf.digest import PageDigests
from knowledge_pipeline.parsing.pdf.document import assemble
from knowledge_pipeline.parsing.pdf.drawn_text import outlined_words
from knowledge_pipeline.parsing.pdf.engines import ENGINES
from knowledge_pipeline.parsing.pdf.engines.drawing import InkReader
from knowledge_pipeline.parsing.pdf.faults import unread_parts, unreadable_pages
from knowledge_pipeline.parsing.pdf.figures import readable_pictures, with_captioned_figures
from knowledge_pipeline.parsing.pdf.file import MUPDF_ERRORS, check_whole, draw_page, lost_content, open_pdf
from knowledge_pipeline.parsing.pdf.layout import OCR_LONG_SIDE, PDF_VERSION, PageLayout, box_of
from knowledge_pipeline.parsing.pdf.links import anchors_of
from knowledge_pipeline.parsing.pdf.order import inserted
from knowledge_pipeline.parsing.pdf.page import lay_out
from knowledge_pipeline.parsing.pdf.parallel import in_processes, process_count, share_cores
from knowledge_pipeline.parsing.pdf.scans import body_words, is_gibberish, is_scan, is_unmapped
from knowledge_pipeline.parsing.pdf.tables.model import table_regions
from knowledge_pipeline.parsing.pdf.words import Ink
from knowledge_pipeline.parsing.property_dates import pdf_date
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.titles import stated

LARGEST_PAGE_NUMBER = 100_000
SLIDE_CHARACTERS = 1_500
OBJECTS_BETWEEN_COLLECTIONS = 200_000
ICON_PIXELS = 40_000


def read_pdf(request: ParseRequest) -> ParsedDocument:
    faults: dict[int, str] = {}
    with _rare_collections(), open_pdf(request.path) as pdf:
        check_limit(request.limits, "max_pages", pdf.page_count, "pages")
        check_whole(request.path)
        digests = _digests(pdf, request, faults)
        known = {**request.layouts, **_layouts_from_processes(pdf, digests, request)}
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
                    with suppress(*MUPDF_ERRORS):  # a broken link costs no text
                        request.embedded.link(anchors_of(pdf[number - 1]), number)
                    lost_content()  # its warnings are not the next page's
        parsed = assemble(layouts, _bookmarks(pdf), _declared_labels(pdf))
        parsed = replace(parsed, pages=tuple(_marked_if_slide(page, pdf) for page in parsed.pages))
        properties = pdf.metadata or {}
        title, subject = stated(properties.get("title")) or parsed.title, properties.get("subject") or ""
        parsed = replace(parsed, title=title, subject=subject, date=pdf_date(properties))
        parsed = with_attachments(parsed, pdf, request.embedded)
    notes = (*unreadable_pages(dict(sorted(faults.items())), parsed), *unread_parts(layouts, request.ocr))
    return replace(parsed, notes=notes, layouts=saved)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Collect garbage seldom. Each character is several objects, and searching them took a fifth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _marked_if_slide(page: Page, pdf: pymupdf.Document) -> Page:
    """Mark a page as a slide if it is wider than it is high and has little text."""
    if not 0 < sum(len(block.content) for block in page.blocks) <= SLIDE_CHARACTERS:
        return page
    sheet = pdf[page.number - 1].rect
    return replace(page, is_slide=sheet.width > sheet.height)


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


def _layouts_from_processes(pdf: pymupdf.Document, digests: Mapping[int, str], request: ParseRequest) -> dict[str, str]:
    """Lay out the new pages in other processes, if they are many. Return their saved layouts by digest."""
    new = list({digest: number for number, digest in digests.items() if digest not in request.layouts}.values())
    count = process_count(len(new), _pages_with_pictures(pdf, new) if request.ocr else 0, request.cores)
    if count < 2:
        return {}
    share = replace(request, layouts={}, embedded=Embedded(), cores=math.ceil(usable_cores() / count))
    found = in_processes(partial(_undamaged_layouts, share), new, count, request.limits)
    return {digests[number]: layout for number, layout in found.items()}


def _pages_with_pictures(pdf: pymupdf.Document, numbers: Sequence[int]) -> int:
    """Estimate how many of the pages need OCR. A picture that recurs counts once."""
    pictures = set()
    for number in numbers:
        with suppress(*MUPDF_ERRORS):
            images = pdf.get_page_images(number - 1)
            pictures.add(frozenset(xref for xref, _, wide, high, *_ in images if wide * high > ICON_PIXELS))
    lost_content()  # a page's damage is reported when it is read
    return len(pictures - {frozenset()})


def _undamaged_layouts(request: ParseRequest, numbers: Sequence[int]) -> dict[int, str]:
    """Lay out pages in a helper process. Damaged pages are left to the parser itself, which reports them."""
    layouts, faults = {}, dict[int, str]()
    share_cores(request.cores)
    with _rare_collections(), open_pdf(request.path) as pdf, ENGINES[request.pdf_engine](request.path) as read_ink:
        for number in numbers:
            with _contained(number, faults):
                layouts[number] = _layout(pdf[number - 1], read_ink, request.ocr)
    return {number: layout.saved() for number, layout in layouts.items() if number not in faults}


def _layout(page: pymupdf.Page, read_ink: InkReader, ocr: bool) -> PageLayout:
    ink = with_field_values(read_ink(page), page)
    body = body_words(ink)
    gibberish = is_gibberish(body or ink.words)
    if not gibberish and not is_scan(page, ink, body):
        layout = _typed_layout(page, ink, ocr)
    elif ocr:
        from knowledge_pipeline.parsing.pdf.ocr import read_picture

        layout = read_picture(draw_page(page, OCR_LONG_SIDE), () if gibberish else lay_out(ink))
    else:  # A title over a picture is worth keeping. A stamp in the margin is not.
        layout = PageLayout(lay_out(ink) if body and not gibberish else (), scan=True)
    for comment in comments(page, ink):
        layout = replace(layout, parts=inserted(layout.parts, [comment], box_of(comment)))
    return layout


def _typed_layout(page: pymupdf.Page, ink: Ink, ocr: bool) -> PageLayout:
    """Lay out a page of text. OCR reads its pictures, outlined words, and words in a font with no Unicode map."""
    unmapped = any(map(is_unmapped, ink.words))
    picture = cache(partial(draw_page, page, OCR_LONG_SIDE))
    outlines = outlined_words(ink)
    ink = replace(ink, words=[*ink.words, *outlines])
    if ocr and (unmapped or outlines):
        from knowledge_pipeline.parsing.pdf.ocr import read_words

        ink = read_words(picture(), ink, lambda word: not word.text or is_unmapped(word))
    parts = lay_out(replace(ink, words=[word for word in ink.words if word.text]), partial(table_regions, page))
    frames = readable_pictures(page, parts)
    for frame in frames if ocr else ():
        from knowledge_pipeline.parsing.pdf.ocr import read_figures

        parts = inserted(parts, read_figures(picture(), parts, frame), frame)
    parts = with_captioned_figures(parts, page)
    return PageLayout(parts, pictures=bool(frames), unmapped=unmapped, outlined=bool(outlines))


def _declared_labels(pdf: pymupdf.Document) -> list[str]:
    """Return each page's label from the file's own rules, or nothing if it has no sound rules."""
    try:
        rules = {rule["startpage"]: rule for rule in pdf.get_page_labels()}
    except MUPDF_ERRORS:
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
    except MUPDF_ERRORS:
        return []  # a broken outline only means that headings come from the type
