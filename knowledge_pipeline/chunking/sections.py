"""Groups a document's blocks into sections, and gives each block the headings that it stands under."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

from knowledge_pipeline.document import Block, BlockKind, PageKind, ParsedDocument
from knowledge_pipeline.parsing.characters import IS_UNSPACED
from knowledge_pipeline.parsing.clauses import Clause, clause_of, marker_end
from knowledge_pipeline.parsing.line_boxes import original_offset

LEADER = " … "  # this replaces the row of dots between an entry and its page number
MIN_CLAUSES = 2  # one paragraph may begin with a number by chance

_HEADING_MARK = re.compile(r"^#+ ")  # plain text keeps the marks that were typed
_DOUBLE_SPACE = re.compile(r"(?<=\S)  (?=\S)")
_DOTS = re.compile(r" ?(?:(?:[.·．・•] ?){5,}|(?:[…⋯‥] ?){3,})[.·…]*[ \t]*")


@dataclass(frozen=True, slots=True)
class Heading:
    block: int
    level: int
    title: str
    clause: Clause | None = None


@dataclass(frozen=True, slots=True)
class PlacedBlock:
    """A block with its position in the document.

    `text` is what a chunk shows of the block. `path` lists the headings above it, outermost first. If page breaks split
    a paragraph, `joined` has its blocks, each with its offset in `text`.
    """

    number: int
    page: int
    block: Block
    text: str
    path: tuple[Heading, ...] = ()
    joined: tuple[tuple[int, "PlacedBlock"], ...] = ()
    clause: str = ""  # the number of the clause that it belongs to, where no heading stands above it

    @property
    def members(self) -> tuple[tuple[int, "PlacedBlock"], ...]:
        own = ((at, replace(placed, path=self.path, clause=self.clause)) for at, placed in self.joined)
        return tuple(own) or ((0, self),)

    def parsed_letters(self, start: int, stop: int) -> tuple[int, int]:
        """Return where those letters of the text stood before any masking."""
        return original_offset(self.block, start) if start else 0, original_offset(self.block, stop)

    @property
    def header(self) -> tuple[str, ...]:
        return self.block.table.header if self.block.table else ()

    @property
    def is_heading(self) -> bool:
        return self.block.kind is BlockKind.HEADING

    @property
    def is_paragraph(self) -> bool:
        return self.block.kind is BlockKind.PARAGRAPH

    @property
    def is_code(self) -> bool:
        return self.block.kind is BlockKind.CODE


def sections(parsed: ParsedDocument) -> Iterator[list[PlacedBlock]]:
    """Yield the blocks of each section. A section ends at a heading, and with its slide, sheet or topic."""
    numbered = enumerate((page.number, block) for page in parsed.pages for block in page.blocks)
    blocks = [PlacedBlock(number, page, block, _text(block)) for number, (page, block) in numbered if block.has_text]
    slides = {page.number for page in parsed.pages if page.is_slide}
    blocks = list(_with_whole_paragraphs(blocks, slides))
    crosses_pages = parsed.page_kind in (PageKind.PAGE, PageKind.DOCUMENT)
    for _, unit in groupby(blocks, key=lambda placed: crosses_pages or placed.page):
        if parsed.page_kind is PageKind.SLIDE:
            yield _slide(list(unit))
            continue
        for section in map(_with_clause_numbers, _by_heading(list(unit))):
            yield from (list(own) for _, own in groupby(section, lambda placed: placed.page in slides and placed.page))


def _text(block: Block) -> str:
    if block.kind is BlockKind.CODE:
        return block.text.lstrip("\n").rstrip()
    text = _DOTS.sub(LEADER, block.text.replace("\xa0", " ")).strip()
    if "\n" in text:
        return text
    # Formats differ in the space that they keep after a number and after a sentence.
    words = marker_end(text)
    label = text[:words].rstrip()
    gap = " " if len(label) < words and label[-1] not in "、）" else ""
    return _DOUBLE_SPACE.sub(" ", label + gap + text[words:])


def _with_whole_paragraphs(blocks: Sequence[PlacedBlock], slides: set[int]) -> Iterator[PlacedBlock]:
    runs: list[list[PlacedBlock]] = []
    for placed in blocks:
        goes_on = placed.block.continues and placed.is_paragraph and slides.isdisjoint((placed.page - 1, placed.page))
        if runs and goes_on and runs[-1][-1].is_paragraph:
            runs[-1].append(placed)
        else:
            runs.append([placed])
    for run in runs:
        texts, joined, length = [run[0].text], [(0, run[0])], len(run[0].text)
        for before, placed in pairwise(run):
            is_unspaced = IS_UNSPACED.match(before.text[-1]) or IS_UNSPACED.match(placed.text)
            texts.append(placed.text if is_unspaced else f" {placed.text}")
            length += len(texts[-1])
            joined.append((length - len(placed.text), placed))
        yield replace(run[0], text="".join(texts), joined=tuple(joined)) if run[1:] else run[0]


def _by_heading(blocks: Sequence[PlacedBlock]) -> Iterator[list[PlacedBlock]]:
    """Start a section at each heading. A heading with nothing under it joins the next section.

    Clause 4.3 ends the section `4.2 Late payment` even if it has no title of its own.
    """
    section: list[PlacedBlock] = []
    path: tuple[Heading, ...] = ()
    for placed in blocks:
        if placed.is_heading:
            if section and not section[-1].is_heading:
                yield section
                section = []
            path = (*(above for above in path if above.level < placed.block.level), _heading(placed))
        elif path and placed.is_paragraph and (kept := _headings_still_open(path, clause_of(placed.text))) != path:
            yield section
            section, path = [], kept
        section.append(replace(placed, path=path))
    yield section


def _with_clause_numbers(section: list[PlacedBlock]) -> list[PlacedBlock]:
    """In a section without headings, give each block the number of its clause, to serve as its title."""
    if section[-1].path:
        return section
    found = (clause_of(placed.text) if placed.is_paragraph else None for placed in section)
    labels = [clause.label if clause and not clause.may_be_item else "" for clause in found]
    if sum(map(bool, labels)) < MIN_CLAUSES:
        return section
    carried = accumulate(labels, lambda before, label: str(label or before))
    return [replace(placed, clause=label) for placed, label in zip(section, carried, strict=True)]


def _headings_still_open(path: tuple[Heading, ...], clause: Clause | None) -> tuple[Heading, ...]:
    if clause is None or clause.may_be_item:
        return path
    ended = (n for n, heading in enumerate(path) if heading.clause and _follows(clause, heading.clause))
    return path[: next(ended, len(path))]


def _follows(clause: Clause, title: Clause) -> bool:
    """Tell whether a clause comes after the title's in the same numbering.

    A paragraph may just begin with `2.5 GHz`.
    """
    if clause.style != title.style or clause.label == title.label or title.holds(clause):
        return False
    return clause.is_named or clause.label.partition(".")[0] == title.label.partition(".")[0]


def _slide(blocks: Sequence[PlacedBlock]) -> list[PlacedBlock]:
    """Put the whole slide under its title."""
    path = tuple(_heading(placed) for placed in blocks if placed.is_heading)[:1]
    return [replace(placed, path=path) for placed in blocks]


def _heading(placed: PlacedBlock) -> Heading:
    title = _HEADING_MARK.sub("", " ".join(placed.text.split()))
    return Heading(placed.number, placed.block.level, title, clause_of(title))
