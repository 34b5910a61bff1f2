"""Derives each section's last page and inherited type from the order and levels of the sections."""

from collections.abc import Container, Sequence
from dataclasses import replace

from knowledge_pipeline.document import Section

OPEN_END = 1_000_000  # the `page_to` of a section that runs to the end of a document of unknown length


def with_ends(sections: Sequence[Section], last_page: int, mid_page: Container[int]) -> tuple[Section, ...]:
    """End each section where the next one of its level, or above, begins.

    `mid_page` holds the positions of the sections that begin below the top of a page, and so share it.
    """
    ends = [last_page] * len(sections)
    unended: list[int] = []
    for position, section in enumerate(sections):
        while unended and sections[unended[-1]].level >= section.level:
            ends[unended.pop()] = section.page_from - (position not in mid_page)
        unended.append(position)
    return tuple(replace(each, page_to=max(each.page_from, end)) for each, end in zip(sections, ends, strict=True))


def with_inherited_types(sections: Sequence[Section]) -> tuple[Section, ...]:
    """Give each section that has no type the type of the section that it stands under."""
    typed: list[Section] = []
    ancestors: list[Section] = []
    for section in sections:
        while ancestors and ancestors[-1].level >= section.level:
            ancestors.pop()
        inherited = ancestors[-1].chunk_type if ancestors else None
        typed.append(replace(section, chunk_type=section.chunk_type or inherited))
        ancestors.append(typed[-1])
    return tuple(typed)
