"""Divides a document's blocks into sections, by its confirmed contents or else its headings, and finds one of them."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from knowledge_pipeline.analysis.numerals import number_of
from knowledge_pipeline.contents.titles import NUMBERING, unnumbered_letters
from knowledge_pipeline.document import Block, BlockKind, Contents, ParsedDocument
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.parsing.characters import HAN_NUMBER, letters_of, one_line
from knowledge_pipeline.parsing.clauses import clause_of

MAX_TITLE_LENGTH = 200
MAX_TITLES_IN_ERROR = 15
_COUNTED = re.compile(r"(?i)^(?:chapter|section|article|clause|part|appendix|annex|schedule|§|第)|[章节条、.):]+$")
# Chapter 2 is not Article 2. People call any of them a section.
_LEVELS = ("part|部分", "chapter|章", "节", "article|clause|条", "appendix|annex|schedule|附[录件]")


@dataclass(frozen=True, slots=True)
class SectionRange:
    """A section with its subsections: the blocks `start:stop` of the document, on these physical pages."""

    title: str
    level: int
    start: int
    stop: int
    page_from: int
    page_to: int


def spans_of(parsed: ParsedDocument, contents: Contents) -> list[SectionRange]:
    blocks, pages = list(parsed.blocks()), _pages(parsed)
    if contents.sections:
        spans = list(_confirmed_ranges(blocks, pages, contents, len(parsed.pages)))
    else:
        headings = ((n, block) for n, block in enumerate(blocks) if block.kind is BlockKind.HEADING)
        spans = [
            SectionRange(_title(block.text), block.level, n, len(blocks), pages[n], pages[-1]) for n, block in headings
        ]
    unended: list[int] = []
    for position, span in enumerate(spans):
        while unended and spans[unended[-1]].level >= span.level:
            before = spans[ended := unended.pop()]
            if before.start < span.start < before.stop:
                spans[ended] = replace(before, stop=span.start, page_to=pages[span.start - 1])
        unended.append(position)
    return spans


def find_span(parsed: ParsedDocument, spans: Sequence[SectionRange], wanted: str) -> SectionRange:
    """Find a section by its title, its printed number, or `#` and its position. A clause needs no heading."""
    wanted = one_line(wanted)
    letters, number = letters_of(wanted), _bare_number(wanted)
    if re.fullmatch(r"#\d{1,9}", wanted) and 1 <= int(wanted[1:]) <= len(spans):
        return spans[int(wanted[1:]) - 1]
    is_number = bool(re.fullmatch(r"#?[\d.]+", number))
    tests: list[Callable[[str], bool]] = [
        lambda title: title.casefold() == wanted.casefold(),
        lambda title: not is_number and letters in (letters_of(title), unnumbered_letters(title)),
        lambda title: letters_of(_label(title)) == letters and _bare_number(_label(title)) == number,
        lambda title: _has_same_number(_label(title), wanted),
        lambda title: not is_number and letters in letters_of(title),
    ]
    for test in tests if letters else ():
        found = [position for position, span in enumerate(spans) if test(span.title)]
        # A web page or a slide often repeats its title as the heading just under it.
        if found and all(spans[found[0]].start <= spans[each].start < spans[found[0]].stop for each in found[1:]):
            return spans[found[0]]
        if found:
            raise UsageError(f"{len(found)} sections match {wanted!r}; choose from {_describe_choices(spans, found)}")
    if letters and (clause := _clause(parsed, wanted)):
        return clause
    if re.fullmatch(r"\d{1,9}", wanted) and 1 <= int(wanted) <= len(spans) and not any(_label(s.title) for s in spans):
        return spans[int(wanted) - 1]
    outermost = sorted(sorted(range(len(spans)), key=lambda position: spans[position].level)[:MAX_TITLES_IN_ERROR])
    known = f"its outline has {_describe_choices(spans, outermost)}" if spans else "the document has no headings"
    raise NotFoundError(f"there is no section {wanted[:MAX_TITLE_LENGTH]!r}; {known}")


def _pages(parsed: ParsedDocument) -> list[int]:
    return [page.number for page in parsed.pages for _ in page.blocks]


def _confirmed_ranges(
    blocks: Sequence[Block], pages: Sequence[int], contents: Contents, last_page: int
) -> Iterator[SectionRange]:
    """Yield each confirmed section's range.

    It begins at its title on its first page, or else at the top of that page.
    """
    reached = 0
    for section in contents.sections:
        first = section.page_from + contents.page_offset
        last = min(section.page_to + contents.page_offset, last_page)
        top, bottom, key = bisect_left(pages, first), bisect_left(pages, first + 1), unnumbered_letters(section.title)
        on_page = range(reached if top <= reached < bottom else top, bottom)
        titled = (
            n for n in on_page if len(blocks[n].text) <= MAX_TITLE_LENGTH and unnumbered_letters(blocks[n].text) == key
        )
        reached = next(titled, on_page.start)
        yield SectionRange(section.title, section.level, reached, bisect_left(pages, last + 1), first, last)


def _clause(parsed: ParsedDocument, wanted: str) -> SectionRange | None:
    """Return the paragraph that has this number, with those up to the next clause that is no part of it."""
    blocks, pages = list(parsed.blocks()), _pages(parsed)
    clauses = [clause_of(block.text) for block in blocks]
    for start, own in enumerate(clauses):
        if own and not own.may_be_item and _has_same_number(own.label, wanted):
            ends = (
                n
                for n, clause in enumerate(clauses[start + 1 :], start + 1)
                if blocks[n].level or (clause and not clause.may_be_item and not own.holds(clause))
            )
            stop = next(ends, len(blocks))
            return SectionRange(own.label, 1, start, stop, pages[start], pages[stop - 1])
    return None


def _title(text: str) -> str:
    return one_line(re.sub("^#+ ", "", text))[:MAX_TITLE_LENGTH]


def _label(title: str) -> str:
    if clause := clause_of(title):
        return clause.label
    found = NUMBERING.match(title.casefold())
    return found[0] if found else ""


def _has_same_number(label: str, wanted: str) -> bool:
    """Tell whether two labels have the same number and count the same thing, such as chapters."""
    if _bare_number(label) != _bare_number(wanted):
        return False
    own, asked = (next((words for words in _LEVELS if re.search(words, text, re.I)), None) for text in (label, wanted))
    return asked is None or own == asked or (own is None and asked != _LEVELS[-1])


def _bare_number(label: str) -> str:
    bare = "".join(_COUNTED.sub("", label.strip()).casefold().split())
    return str(number_of(bare)) if "第" in label and re.fullmatch(HAN_NUMBER, bare) else bare


def _describe_choices(spans: Sequence[SectionRange], positions: Sequence[int]) -> str:
    return "; ".join(f"#{position + 1} {spans[position].title}" for position in positions[:MAX_TITLES_IN_ERROR])
