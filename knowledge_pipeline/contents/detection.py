"""Reads a table of contents with no LLM: the bookmarks or printed contents of a PDF, or a CHM file's tree."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from knowledge_pipeline.contents.entries import entries_of
from knowledge_pipeline.contents.outline import with_ends
from knowledge_pipeline.contents.page_search import Pages
from knowledge_pipeline.contents.printed_pages import PrintedPage, find_pages, read_page, text_of
from knowledge_pipeline.contents.serialization import MAX_TITLE_LENGTH
from knowledge_pipeline.document import Contents, Section
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import one_line
from knowledge_pipeline.parsing.chm.archive import open_chm
from knowledge_pipeline.parsing.chm.topics import topics_of
from knowledge_pipeline.parsing.dispatch import reading
from knowledge_pipeline.parsing.errors import check_limit
from knowledge_pipeline.parsing.formats import format_of
from knowledge_pipeline.settings import Limits

MAX_DETECTED_PAGES = 10  # about as much as the LLM is given
MAX_CONTENTS_PAGES = 50


@dataclass(frozen=True, slots=True)
class DetectedContents:
    """What detection found. For a PDF that is the contents' text and physical pages; for a CHM file, its sections."""

    toc_text: str = ""
    page_start: int | None = None
    page_end: int | None = None
    is_structural: bool = False
    sections: tuple[Section, ...] = ()
    page_offset: int = 0


def detect_contents(
    path: Path, name: str, pages: tuple[int, int] | None = None, limits: Limits | None = None
) -> DetectedContents:
    """Return what a user sees before confirming a mapping. `pages` says where a PDF's contents are."""
    limits = limits or Limits()
    check_mappable(name)
    with reading(name) as declared:
        if declared.container == "chm":
            return DetectedContents(is_structural=True, sections=_chm_sections(path, limits))
        with _open(path, limits) as pdf:
            printed = _printed_contents(path, pdf, MAX_DETECTED_PAGES, pages)
            first, last = (printed[0].number, printed[-1].number) if printed else (None, None)
            return DetectedContents(text_of(printed), first, last, page_offset=_offset(Pages(pdf), printed))


def read_contents(
    path: Path,
    name: str,
    use_bookmarks: bool = True,
    limits: Limits | None = None,
    chosen: tuple[int, int] | None = None,
) -> Contents:
    """Return the file's sections, if any. `chosen` says where a PDF's contents are, and overrides bookmarks."""
    limits = limits or Limits()
    check_mappable(name)
    with reading(name) as declared:
        if declared.container == "chm":
            return Contents(_chm_sections(path, limits))
        with _open(path, limits) as pdf:
            pages = Pages(pdf)
            sections = _bookmarks(pdf) if use_bookmarks and not chosen else []
            # A lone bookmark is the document's title.
            if len(sections) < 2 and (printed := _printed_contents(path, pdf, MAX_CONTENTS_PAGES, chosen)):
                offset = _offset(pages, printed)
                entries = entries_of([column for page in printed for column in page.columns])
                placed = pages.placed(entries, offset, {page.number for page in printed})
                sections = [Section(entry.title, page, page, entry.level) for entry, page in placed]
                return _contents(pages, sections, offset)
            return _contents(pages, sections, pages.offset_by_folios())


def count_pages(path: Path, name: str, limits: Limits) -> int:
    """Return how many pages or topics a mapping can name, without parsing them."""
    with reading(name) as declared:
        if declared.container == "chm":
            with open_chm(path, limits) as archive:
                return len(topics_of(archive, limits).members)
        with _open(path, limits) as pdf:
            return int(pdf.page_count)


def check_mappable(name: str) -> None:
    if format_of(name).container not in ("pdf", "chm"):
        raise IngestError(ErrorCode.UNSUPPORTED, f"{name} has no pages to map; only PDF and CHM files take contents")


@contextmanager
def _open(path: Path, limits: Limits) -> Iterator[Any]:
    from knowledge_pipeline.parsing.pdf.file import open_pdf

    with open_pdf(path) as pdf:
        check_limit(limits, "max_pages", pdf.page_count, "pages")
        yield pdf


def _printed_contents(path: Path, pdf: Any, max_pages: int, chosen: tuple[int, int] | None = None) -> list[PrintedPage]:
    import pdfplumber

    if chosen and not 1 <= chosen[0] <= chosen[1] <= pdf.page_count:
        reason = f"has no pages {chosen[0]} to {chosen[1]}; choose a range within 1 to {pdf.page_count}"
        raise IngestError(ErrorCode.PAGE_OUT_OF_RANGE, reason)
    if chosen and chosen[1] - chosen[0] >= MAX_CONTENTS_PAGES:
        raise IngestError(ErrorCode.INVALID, f"can have at most {MAX_CONTENTS_PAGES} pages of contents; choose fewer")
    with pdfplumber.open(path) as plumbed:
        if chosen:
            return [read_page(plumbed, number) for number in range(chosen[0], chosen[1] + 1)]
        return find_pages(plumbed, max_pages)


def _offset(pages: Pages, printed: Sequence[PrintedPage]) -> int:
    entries = entries_of([column for page in printed for column in page.columns])
    offset = pages.offset_by_titles(entries, {page.number for page in printed})
    return pages.offset_by_folios() if offset is None else offset


def _bookmarks(pdf: Any) -> list[Section]:
    """Return sections in physical pages. A bookmark that only groups others begins with the first of them."""
    sections: list[Section] = []
    for level, title, page in reversed(pdf.get_toc()):
        if not 1 <= page <= pdf.page_count:
            page = sections[-1].page_from if sections and sections[-1].level > level else 0
        if page and (title := _title(title)):
            sections.append(Section(title, page, page, level))
    return sections[::-1]


def _contents(pages: Pages, sections: Sequence[Section], offset: int) -> Contents:
    mid_page = {n for n, each in enumerate(sections) if pages.begins_mid_page(each.title, each.page_from, each.level)}
    ended = with_ends(sections, pages.count, mid_page)
    printed = (replace(each, page_from=each.page_from - offset, page_to=each.page_to - offset) for each in ended)
    return Contents(tuple(printed), offset)


def _chm_sections(path: Path, limits: Limits) -> tuple[Section, ...]:
    """Return sections that span their topic and those under it. A row that points back is skipped as a link."""
    with open_chm(path, limits) as archive:
        entries = topics_of(archive, limits).entries
    spans: dict[int, tuple[int, int]] = {}
    ancestors: list[int] = []
    reached = 0
    for position, entry in enumerate(entries):
        while ancestors and entries[ancestors[-1]].level >= entry.level:
            ancestors.pop()
        ancestors.append(position)
        if entry.topic is not None and entry.topic >= reached:
            reached = entry.topic
            spans |= {row: (spans.get(row, (reached,))[0], reached) for row in ancestors}
    titled = ((_title(entries[row].title), row) for row in sorted(spans))
    return tuple(Section(title, *spans[row], entries[row].level) for title, row in titled if title)


def _title(text: str) -> str:
    return one_line(text)[:MAX_TITLE_LENGTH]
