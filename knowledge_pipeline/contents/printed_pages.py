"""Finds the pages of a PDF that hold its printed table of contents, and reads their lines with pdfplumber."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from statistics import median
from typing import Any

from knowledge_pipeline.contents.entries import INDENT_STEP, Entry, Line, entry_of, longest_rising_run, numbered_titles
from knowledge_pipeline.parsing.characters import letters_of, one_line
from knowledge_pipeline.parsing.pdf.spelling import folded

SEARCHED_PAGES = 20
MIN_ENTRIES = 3  # this applies to entries with leaders, or under a heading
MIN_BARE_ENTRIES = 6  # this applies with neither leaders nor a heading; fewer can be chance
MIN_ENTRY_SHARE = 0.4  # only this share of a page's lines need be entries, since titles wrap and some have summaries
MIN_RISING_SHARE = 0.7
WATERMARK_SIZE = 2.5  # text this many times larger than the page's usual size is a watermark
MIN_COLUMN_ENTRIES = 4
HEADING = re.compile("(?:(?:tableof)?contents|目[录次錄]|inhaltsverzeichnis|sommaire){1,2}")
UNMAPPED = re.compile(r"\(cid:\d+\)")
ENDS_IN_A_NUMBER = re.compile(r"\s[\d.,%$-]+$")


@dataclass(frozen=True, slots=True)
class PrintedPage:
    number: int
    columns: Sequence[Sequence[Line]]

    def lines(self) -> list[Line]:
        return list(chain.from_iterable(self.columns))

    def entries(self) -> list[Entry]:
        return [entry for line in self.lines() if (entry := entry_of(line.text))]

    def lists_titles(self) -> bool:
        """Say whether the page lists numbered titles with no pages beside them."""
        titles = len(list(numbered_titles(self.lines())))
        return titles >= max(MIN_ENTRIES, MIN_ENTRY_SHARE * len(self.lines())) and len(self.entries()) < titles / 2

    def has_heading(self) -> bool:
        return any(HEADING.fullmatch(letters_of(line.text)) for line in self.lines())


def find_pages(pdf: Any, max_pages: int) -> list[PrintedPage]:
    """Return the first run of contents pages near the front, including a sparse page between two of them."""
    run: list[PrintedPage] = []
    thin: list[PrintedPage] = []
    for number in range(1, len(pdf.pages) + 1):
        if len(run) + len(thin) >= max_pages or len(thin) > 1 or (not run and number > SEARCHED_PAGES):
            break
        page = read_page(pdf, number)
        continues = run and not thin and _continues(run[-1], page)
        if continues or _is_contents(page, len(pdf.pages)) or (page.has_heading() and page.lists_titles()):
            run += [*thin, page]
            thin = []
        elif run:
            thin.append(page)
    return run


def _is_contents(page: PrintedPage, page_count: int) -> bool:
    entries = page.entries()
    pages = [entry.page for entry in entries if entry.page is not None]
    if len(set(pages)) < 2 or len(longest_rising_run(pages)) < MIN_RISING_SHARE * len(pages):
        return False
    if page.has_heading() or sum(entry.has_leader for entry in entries) >= MIN_ENTRIES:
        # A table of figures has leaders too, but several numbers on a line.
        figures = sum(bool(ENDS_IN_A_NUMBER.search(entry.title)) for entry in entries)
        return page.has_heading() or figures < len(entries) / 2
    bare = [each for each in entries if (each.page or 0) <= page_count and not ENDS_IN_A_NUMBER.search(each.title)]
    return len(bare) >= max(MIN_BARE_ENTRIES, MIN_ENTRY_SHARE * len(page.lines()))


def _continues(before: PrintedPage, page: PrintedPage) -> bool:
    """Say whether a page holds the last few entries of the contents."""
    if before.lists_titles():
        return page.lists_titles()
    reached = [entry.page for entry in before.entries() if entry.page]
    later = [entry for entry in page.entries() if (entry.page or 0) >= median(reached or [0])]
    return bool(later) and (
        any(entry.has_leader for entry in later) or len(later) >= MIN_ENTRY_SHARE * len(page.lines())
    )


def read_page(pdf: Any, number: int) -> PrintedPage:
    whole = pdf.pages[number - 1]
    largest = WATERMARK_SIZE * median([character["size"] for character in whole.chars] or [0])
    drawn: set[tuple[str, int, int]] = set()
    # Word may draw a page number over the space before it, which sorting from left to right would put inside it.
    covered = {
        id(a) for a, b in pairwise(whole.chars) if a["text"].isspace() and abs(b["x0"] - a["x0"]) < a["width"] / 2
    }

    def is_text(shape: Any) -> bool:
        """Reject a watermark, and the second stroke of text that is drawn twice to look bold."""
        if shape["object_type"] != "char" or shape["size"] > largest or not shape["upright"] or id(shape) in covered:
            return False
        place = shape["text"], round(shape["x0"]), round(shape["top"])
        is_first = place not in drawn
        drawn.add(place)
        return is_first and abs(shape["matrix"][1]) < abs(shape["matrix"][0]) / 10

    page = whole.filter(is_text)
    gutter = _gutter(page)
    parts = (
        [page]
        if gutter is None
        else [page.filter(lambda c: c["x0"] < gutter), page.filter(lambda c: c["x0"] >= gutter)]
    )
    columns = [list(_lines(part)) for part in parts]
    whole.close()
    return PrintedPage(number, columns)


def _gutter(page: Any) -> float | None:
    """Return where the page numbers of the left column end, if the contents have two columns."""
    words = page.extract_words()
    middle = (word for word in words if word["text"][-1].isdigit() and 0.35 < word["x1"] / page.width < 0.55)
    for edge, count in Counter(round(word["x1"]) for word in middle).most_common(1):
        gutter = edge + INDENT_STEP / 2
        crossing = sum(word["x0"] < gutter < word["x1"] for word in words)
        beyond = sum(word["x0"] > gutter and word["text"][0].isalpha() for word in words)
        if count >= MIN_COLUMN_ENTRIES and crossing < MIN_COLUMN_ENTRIES and beyond:
            return float(gutter)
    return None


def _lines(page: Any) -> Iterator[Line]:
    for line in page.extract_text_lines(return_chars=False, x_tolerance_ratio=0.15):
        if text := one_line(folded(UNMAPPED.sub("", line["text"]))):
            yield Line(text, line["x0"], line["x1"], line["top"], line["bottom"])


def text_of(pages: Sequence[PrintedPage]) -> str:
    """Return the lines, indented as they are printed, with each leader cut to three dots."""
    written = []
    for column in chain.from_iterable(page.columns for page in pages):
        margin = min((line.left for line in column), default=0)
        for line in column:
            entry = entry_of(line.text)
            text = f"{entry.title} ... {entry.page}" if entry and entry.has_leader and entry.page else line.text
            written.append(" " * round((line.left - margin) / INDENT_STEP) + re.sub(r"(?:\. ?){4,}", " ... ", text))
    return "\n".join(written)
