"""Gives chunks the sections, types and printed pages of a confirmed table of contents."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from knowledge_pipeline.contents.outline import OPEN_END, with_inherited_types
from knowledge_pipeline.contents.titles import unnumbered_letters
from knowledge_pipeline.document import Chunk, Contents, PageKind, Section
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import letters_of

Position = tuple[int, int]  # a printed page, and a chunk's position in the document
TOP = -1  # this position comes before any chunk of a page


def apply_contents(
    chunks: Sequence[Chunk], contents: Contents, page_count: int, page_kind: PageKind = PageKind.PAGE
) -> tuple[Chunk, ...]:
    """Put each chunk in the deepest section that holds its first page.

    Boxes keep their physical pages, and the indexed text stays as it is, so no vector goes stale.
    """
    _check_pages(contents, page_count)
    offset = contents.page_offset
    mapped = [replace(chunk, page_from=chunk.page_from - offset, page_to=chunk.page_to - offset) for chunk in chunks]
    beginnings = _beginnings(with_inherited_types(contents.sections), mapped, page_kind is PageKind.TOPIC)
    to_begin = sorted(beginnings, key=lambda each: each[0])[::-1]
    begun: list[Section] = []
    for page, position in sorted((chunk.page_from, position) for position, chunk in enumerate(mapped)):
        while to_begin and to_begin[-1][0] <= (page, position):
            begun.append(to_begin.pop()[1])
        while begun and begun[-1].page_to < page:
            begun.pop()
        chunk = mapped[position]
        title, chunk_type = (begun[-1].title, begun[-1].chunk_type) if begun else (chunk.section_title, None)
        chunk_type = chunk_type or contents.default_chunk_type or chunk.chunk_type
        kind = chunk.chunk_type if chunk_type != chunk.chunk_type else None
        mapped[position] = replace(chunk, section_title=title, chunk_type=chunk_type, kind=kind)
    return tuple(mapped)


def _check_pages(contents: Contents, page_count: int) -> None:
    for position, section in enumerate(contents.sections, 1):
        for page in (section.page_from, section.page_to):
            if page != OPEN_END and not 1 <= page + contents.page_offset <= page_count:
                raise IngestError(
                    ErrorCode.PAGE_OUT_OF_RANGE,
                    f"section {position} of the table of contents names page {page}, which with page_offset "
                    f"{contents.page_offset} lies outside the document's {page_count} pages; correct one of the two",
                )


def _beginnings(
    sections: Sequence[Section], chunks: Sequence[Chunk], are_topics: bool
) -> Iterator[tuple[Position, Section]]:
    """Yield where each section begins: at its heading if that is on its first page, and else as early as possible."""
    headings = _headings(chunks, {section.page_from for section in sections})
    firsts = {chunk.page_from: position for position, chunk in reversed(list(enumerate(chunks)))}
    for page, group in groupby(sorted(sections, key=lambda each: each.page_from), lambda each: each.page_from):
        on_page, position, level = list(group), TOP, 0
        if are_topics and page in firsts:
            # A topic begins with its own section, and with the folders above that. Other rows point further down.
            own = _own_section(on_page, chunks[firsts[page]])
            yield from (((page, TOP), section) for section in on_page[: own + 1])
            on_page, position, level = on_page[own + 1 :], firsts[page] + 1, OPEN_END
        for section in on_page:
            found = _first_from(headings[page, letters_of(section.title)], position)
            if found is None:
                found = _first_from(headings[page, unnumbered_letters(section.title)], position)
            if found is None and section.level <= level:
                # Nothing says where on this page the section before it ends.
                yield (page + 1, TOP), section
                continue
            position, level = position if found is None else found, section.level
            yield (page, position), section


def _own_section(on_page: Sequence[Section], first: Chunk) -> int:
    """Return which of the sections that begin on a topic is the topic itself, whose title the parser puts first."""
    heading = letters_of(first.content.partition("\n")[0])
    keys = [letters_of(section.title) for section in on_page]
    return keys.index(heading) if heading in keys else next((n for n, key in enumerate(keys) if key in heading), 0)


def _first_from(positions: Sequence[int], start: int) -> int | None:
    index = bisect_left(positions, start)
    return positions[index] if index < len(positions) else None


def _headings(chunks: Sequence[Chunk], pages: set[int]) -> defaultdict[tuple[int, str], list[int]]:
    """Return the positions of the chunks where a section could begin, by page and title."""
    found: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    for position, chunk in enumerate(chunks):
        if chunk.page_from not in pages:
            continue
        is_new = not position or chunk.section_title != chunks[position - 1].section_title
        for title, begins in _possible_titles(chunk, is_new):
            for key in {letters_of(title), unnumbered_letters(title)} - {""}:
                found[chunk.page_from, key].append(position + begins)
    return found


def _possible_titles(chunk: Chunk, is_new: bool) -> Iterator[tuple[str, int]]:
    """Yield each line that could be a title, with 0 if it heads this chunk or 1 if it heads the next."""
    if is_new and chunk.section_title:
        yield chunk.section_title, 0
    own = letters_of(chunk.section_title or "")
    read = 0
    for line in chunk.content.splitlines():
        if letters_of(line) != own:
            yield line, int(read > len(chunk.content) / 2)
        read += len(line) + 1
