"""Carries a confirmed table of contents over to a new version of its file, by finding each section's title again."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from knowledge_pipeline.contents.outline import OPEN_END, with_ends, with_inherited_types
from knowledge_pipeline.contents.page_search import MAX_LABEL_LENGTH
from knowledge_pipeline.contents.titles import unnumbered_letters
from knowledge_pipeline.document import BlockKind, Contents, PageKind, ParsedDocument, Section
from knowledge_pipeline.parsing.characters import letters_of

MAX_CANDIDATES = 20  # of a title's matches, this many on each side of its old page are kept
OPENING_CHARACTERS = 80  # a title that runs into its paragraph is looked for in this many characters
HEADING, LINE, OPENING = 4, 2, 1  # how strongly each kind of match suggests that a section begins there


class TitlePosition(NamedTuple):
    """A place where a title may be. `level` is its heading's level, or 0 if the parser saw ordinary text."""

    block: int
    page: int
    level: int
    is_mid_page: bool
    weight: int
    letters: str


def carry_over(contents: Contents, before: ParsedDocument | None, after: ParsedDocument) -> Contents:
    """Return the mapping for `after`. Sections that it lacks are left out, and their titles are in `missing`.

    `before` is the version that `contents` was confirmed for, if its pages are still stored.
    """
    offset, old_index = contents.page_offset, _index(before) if before else None
    old = [
        replace(each, page_from=each.page_from + offset, page_to=each.page_to + offset) for each in contents.sections
    ]
    index, same = _index(after), _same_pages(before, after)
    candidates = [
        _candidates(_text_to_find(each, before, old_index), each.page_from, same.get(each.page_from), index)
        for each in old
    ]
    places = _with_unchanged(_align(old, candidates), old, same, after)
    order = sorted(places, key=lambda number: (places[number].page, places[number].block))
    # A section keeps the type that it inherited, even if its parent has gone or it has moved.
    typed = old if order == list(range(len(old))) else with_inherited_types(old)
    moved = [replace(typed[number], page_from=places[number].page) for number in order]
    ended = with_ends(moved, len(after.pages), {at for at, number in enumerate(order) if places[number].is_mid_page})

    last_page = len(before.pages) if before else max((each.page_to for each in old), default=0)
    usual_ends = with_ends(old, last_page, ())
    new_headings = _new_headings(index, old_index, {place.block for place in places.values()})
    offset = _page_offset(contents, places, after)
    sections = []
    for number, section in zip(order, ended, strict=True):
        end = min(section.page_to, _end_before_new_heading(places[number], new_headings))
        if old[number].page_to < usual_ends[number].page_to:  # the user ended it early, so it keeps its length
            end = min(end, section.page_from + old[number].page_to - old[number].page_from)
        last = min(old[number].page_to, last_page)
        if same.get(last, -1) >= section.page_from and same.get(last + 1) == same[last] + 1:  # nothing changed there
            end = same[last]
        sections.append(replace(section, page_from=section.page_from - offset, page_to=end - offset))
    missing = tuple(each.title for number, each in enumerate(old) if number not in places)
    return Contents(tuple(sections), offset, contents.default_chunk_type, missing)


def _same_pages(before: ParsedDocument | None, after: ParsedDocument) -> dict[int, int]:
    """Return the new number of each page whose text is unchanged. The end of the document counts as a page."""
    if before is None:
        return {}
    old, new = (
        [*(hash(tuple(b.content for b in page.blocks)) for page in each.pages), None] for each in (before, after)
    )
    runs = SequenceMatcher(None, old, new).get_matching_blocks()
    return {run.a + step + 1: run.b + step + 1 for run in runs for step in range(run.size)}


def _with_unchanged(
    places: dict[int, TitlePosition], sections: Sequence[Section], same: Mapping[int, int], after: ParsedDocument
) -> dict[int, TitlePosition]:
    """Add the sections whose first page is unchanged, even though their titles were not found on it."""
    first_blocks = list(accumulate((len(page.blocks) for page in after.pages), initial=0))
    block = 0
    for number, section in enumerate(sections):
        page = same.get(section.page_from, OPEN_END)
        if number not in places and page <= len(after.pages):
            block = max(block, first_blocks[page - 1])
            places[number] = TitlePosition(block, page, 0, block > first_blocks[page - 1], 0, "")
        block = places[number].block if number in places else block
    return dict(sorted(places.items()))


def _index(parsed: ParsedDocument) -> Mapping[str, list[TitlePosition]]:
    """Return the places where a title could stand, by its letters without any leading number."""
    index: defaultdict[str, list[TitlePosition]] = defaultdict(list)
    number = 0
    for page in parsed.pages:
        above = 0
        for block in page.blocks:
            for text, weight in _possible_titles(block.text, block.kind is BlockKind.HEADING):
                place = TitlePosition(
                    number, page.number, block.level, above > MAX_LABEL_LENGTH, weight, letters_of(text)
                )
                index[unnumbered_letters(text)].append(place)
            above += len(block.content)
            number += 1
    index.pop("", None)
    return dict(index)


def _possible_titles(text: str, is_heading: bool) -> Iterator[tuple[str, int]]:
    if is_heading:
        yield text, HEADING
    else:
        yield from ((line[:OPENING_CHARACTERS], LINE) for line in text.splitlines())
    # A title in the body's font is joined to the paragraph below it. A short line that ends in a digit is skipped,
    # since it is an entry of the printed contents.
    if len(text) > OPENING_CHARACTERS or not text[-1:].isdigit():
        words = text[:OPENING_CHARACTERS].split()
        goes_on = (count for count in range(1, len(words)) if not words[count][0].islower())
        yield from ((" ".join(words[:count]), OPENING) for count in goes_on)


def _text_to_find(
    section: Section, before: ParsedDocument | None, old_index: Mapping[str, list[TitlePosition]] | None
) -> str:
    """Return the section's title or, if that was never printed (like a folder's), the section's first words."""
    if before is None or old_index is None or not 1 <= section.page_from <= len(before.pages):
        return section.title
    if any(abs(place.page - section.page_from) <= 1 for place in old_index.get(unnumbered_letters(section.title), ())):
        return section.title
    blocks = (block for page in before.pages[section.page_from - 1 : section.page_to] for block in page.blocks)
    first = next((block for block in blocks if letters_of(block.text)), None)
    return next(_possible_titles(first.text, first.kind is BlockKind.HEADING))[0] if first else section.title


def _candidates(
    title: str, old_page: int, same_page: int | None, index: Mapping[str, list[TitlePosition]]
) -> list[tuple[float, TitlePosition]]:
    """Score the places that match a title. An equal section number adds a little, and nearness breaks ties."""
    places, letters = index.get(unnumbered_letters(title), []), letters_of(title)
    middle = bisect_left(places, same_page or old_page, key=lambda place: place.page)
    near = places[max(middle - MAX_CANDIDATES, 0) : middle + MAX_CANDIDATES]
    near = [place for place in near if same_page in (None, place.page)]
    return [(each.weight + (each.letters == letters) / 2 + 1 / (4 + abs(each.page - old_page)), each) for each in near]


class _Chain(NamedTuple):
    score: float
    section: int
    place: TitlePosition
    previous: "_Chain | None"


def _align(
    sections: Sequence[Section], candidates: Sequence[Sequence[tuple[float, TitlePosition]]]
) -> dict[int, TitlePosition]:
    """Place the sections in their old order for the best total score. Then place the moved ones at unused headings."""
    best: list[_Chain] = []  # the best chain that ends at each block; later blocks have higher scores

    def block_of(chain: _Chain) -> int:
        return chain.place.block

    for number, choices in enumerate(candidates):
        # Only a section and the one above it may begin at the same words.
        is_child = number > 0 and sections[number].level > sections[number - 1].level
        chains = []
        for score, place in choices:
            at = (bisect_right if is_child else bisect_left)(best, place.block, key=block_of)
            previous = best[at - 1] if at else None
            chains.append(_Chain(score + (previous.score if previous else 0), number, place, previous))
        for chain in chains:
            start = stop = bisect_left(best, chain.place.block, key=block_of)
            while stop < len(best) and best[stop].score < chain.score:
                stop += 1
            rivals = best[max(start - 1, 0) : bisect_right(best, chain.place.block, key=block_of)]
            if all(rival.score < chain.score for rival in rivals):
                best[start:stop] = [chain]
    places, link = {}, best[-1] if best else None
    while link:
        places[link.section], link = link.place, link.previous
    taken = {place.block for place in places.values()}
    for number, choices in enumerate(candidates):
        free = [choice for choice in choices if choice[1].weight == HEADING and choice[1].block not in taken]
        if free and (number not in places or places[number].weight < HEADING):
            places[number] = max(free)[1]
            taken.add(places[number].block)
    return places


def _new_headings(
    index: Mapping[str, list[TitlePosition]], old_index: Mapping[str, list[TitlePosition]] | None, taken: set[int]
) -> list[TitlePosition]:
    if old_index is None:
        return []
    added = (place for key, places in index.items() if key not in old_index for place in places)
    return sorted(place for place in added if place.weight == HEADING and place.block not in taken)


def _end_before_new_heading(start: TitlePosition, new_headings: Sequence[TitlePosition]) -> int:
    """Return a section's last page before an added or renamed chapter, which is not part of it."""
    later = range(bisect_right(new_headings, start), len(new_headings))
    found = next((new_headings[at] for at in later if new_headings[at].level <= start.level), None)
    return max(found.page - (not found.is_mid_page), start.page) if found else OPEN_END


def _page_offset(contents: Contents, places: Mapping[int, TitlePosition], after: ParsedDocument) -> int:
    """Keep the confirmed offset, unless the front matter has grown or shrunk."""
    body = [number for number in places if contents.sections[number].page_from >= 1]
    if not body or after.page_kind is not PageKind.PAGE:
        return contents.page_offset
    printed = contents.sections[body[0]].page_from
    shifted = min(places[number].page for number in body) - printed  # the body then begins on the same printed page
    votes = Counter(page.number - int(page.label) for page in after.pages if page.label and page.label.isdecimal())
    if votes[shifted] != votes[contents.page_offset]:
        return max(shifted, contents.page_offset, key=votes.__getitem__)
    return shifted if printed == 1 and contents.page_offset else contents.page_offset
