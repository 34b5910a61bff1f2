"""Finds headings by their numbers alone, so that a text has the same sections in every format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from knowledge_pipeline.document import Block, BlockKind, Page
from knowledge_pipeline.parsing.clauses import DECIMAL, Clause, clause_of, is_list_item
from knowledge_pipeline.parsing.line_boxes import split_block
from knowledge_pipeline.parsing.line_breaks import columns, paragraphs

TITLE_COLUMNS = 120  # the widest title after a number such as `4.2` or `Article 4`
SHORT_TITLE_COLUMNS = 60  # the widest title after a plain number, which may begin a list item

# The end of a sentence or of a lead-in, a page number in a table of contents, columns, or a formula.
_NO_TITLE = re.compile(r"[.,;:!：！—–-][\"'”’)）]*$|[，。；;=\n\t]|\.{4}|…|\b(?:and|or)$|\s\d{1,3}$|[.:] .* .* .* ")
_WORD = re.compile(r"[^\W\d_]{2}|[一-鿿]")
_YEARS = re.compile(r"\d{4}(?: ?[-–] ?\d+)?")
_AMOUNT = re.compile(r"\d[\d,.]*(?:%| [a-z])")
_RUN_IN = re.compile(r"[A-Z][^.:;\n]{1,60}[^\W\d]{2}(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bNo)\.(?=\s+[A-Z(\"“])")
_BRACKETED = re.compile(r"【[^】]{2,20}】")  # after `第四条`; after a bare number it is a tag such as 【必须】
_SMALL_WORD = re.compile(r"\b(?!(?:an?|and|at|by|for|from|in|of|on|or|the|to|upon|with|s)\b)[a-z]")
_FRONT_MATTER = re.compile(
    r"(?i)(?:table of )?contents|abstract|summary|introduction|overview|preface|foreword|prologue|background|recitals"
    r"|目\s*录|摘\s*要|[前序引]\s*言|概\s*述|楔子|序章"
)


class _OpenSection(NamedTuple):
    """A heading whose section has not ended. `marked` is the level that the format gave it, or 0."""

    level: int
    marked: int
    clause: Clause | None


def with_outline(pages: Sequence[Page]) -> tuple[Page, ...]:
    """Make headings of numbered titles, nest headings by their numbers, and put the document's title above them."""
    placed = [(n, part) for n, page in enumerate(pages) for block in page.blocks for part in _split_clauses(block)]
    placed = list(_with_run_in_titles(placed))
    blocks = [block for _, block in placed]
    clauses = [_clause(block) for block in blocks]
    titles = _numbered_titles(blocks, clauses)
    by_page: list[list[Block]] = [[] for _ in pages]
    for (n, _), block in zip(placed, _nested(blocks, clauses, titles), strict=True):
        by_page[n].append(block)
    return tuple(replace(page, blocks=tuple(own)) for page, own in zip(pages, by_page, strict=True))


def _clause(block: Block) -> Clause | None:
    if block.kind is BlockKind.HEADING:
        return clause_of(block.text.lstrip("#"))
    return clause_of(block.text) if block.kind is BlockKind.PARAGRAPH and not block.continues else None


def _split_clauses(block: Block) -> list[Block]:
    """Split a paragraph whose clauses are separated only by line breaks, as in text pasted from the web."""
    lines = block.text.split("\n") if block.kind is BlockKind.PARAGRAPH and not block.boxes else ()
    has_clauses = len(lines) > 1 and any(clause and not clause.may_be_item for clause in map(clause_of, lines))
    return [replace(block, text=text) for text in paragraphs(lines)] if has_clauses else [block]


def _with_run_in_titles(placed: Sequence[tuple[int, Block]]) -> Iterator[tuple[int, Block]]:
    """Split `4. Late Payment. The Client…` into a heading, which has no level yet, and a paragraph.

    A footnote may begin like that too, so clause 3 or 5 must also have such a title.
    """
    titles = [_run_in_title(block) for _, block in placed]
    labels = {title[0].label for title in titles if title}
    for (page, block), title in zip(placed, titles, strict=True):
        if title and (not title[0].may_be_item or _has_neighbour(title[0], labels)):
            heading, paragraph = split_block(block, title[1])
            yield from ((page, replace(heading, kind=BlockKind.HEADING)), (page, paragraph))
        else:
            yield page, block


def _run_in_title(block: Block) -> tuple[Clause, int] | None:
    """Return the paragraph's number and where its title ends."""
    clause = _clause(block) if block.kind is BlockKind.PARAGRAPH else None
    title = clause and (_BRACKETED if clause.label[0] == "第" else _RUN_IN).match(block.text, clause.end)
    if not (clause and title) or _SMALL_WORD.search(title[0]):
        return None
    return (clause, title.end()) if columns(block.text[title.end() :].strip()) > SHORT_TITLE_COLUMNS / 2 else None


def _numbered_titles(blocks: Sequence[Block], clauses: Sequence[Clause | None]) -> set[int]:
    """Return the paragraphs that are a number and a title, with text of their own below."""
    labels = {clause.label for clause in clauses if clause}
    is_title = [_is_title(block, clause) for block, clause in zip(blocks, clauses, strict=True)]
    # In a document with marked headings, an unmarked `3. Open the lid` is a step of a list.
    has_marked = sum(block.level > 0 for block in blocks[1:]) > 1
    found: set[int] = set()
    for at in reversed(range(len(blocks) - 1)):
        clause, before, after = clauses[at], clauses[at - 1] if at else None, clauses[at + 1]
        if not (clause and is_title[at]) or blocks[at + 1].continues or not _has_neighbour(clause, labels):
            continue
        if clause.may_be_item and has_marked and clause.style == DECIMAL:
            continue
        # Numbered titles with no text between them are a list or a table of contents.
        has_parts = after is not None and after.depth > 0 and clause.holds(after)
        if before and before.rank == clause.rank and (is_title[at - 1] or clause.may_be_item) and not has_parts:
            continue
        if after and after.rank <= clause.rank and not (after.may_be_item and clause.depth and not is_title[at + 1]):
            continue
        if at + 1 in found or not (after and is_title[at + 1] and not after.may_be_item):
            found.add(at)
    return found


def _is_title(block: Block, clause: Clause | None) -> bool:
    if clause is None or block.kind is not BlockKind.PARAGRAPH:
        return False
    words = block.text[clause.end :].strip()
    if not words:
        return clause.is_named
    if columns(words) > (SHORT_TITLE_COLUMNS if clause.may_be_item and not words.isupper() else TITLE_COLUMNS):
        return False
    if words.endswith(".") and not _SMALL_WORD.search(words):  # `Governing Law.`
        words = words[:-1]
    return _reads_as_title(words) or (clause.is_named and bool(_YEARS.fullmatch(words)))


def _reads_as_title(words: str) -> bool:
    return (
        not (words[:1].islower() or _AMOUNT.match(words)) and bool(_WORD.search(words)) and not _NO_TITLE.search(words)
    )


def _has_neighbour(clause: Clause, labels: set[str]) -> bool:
    """Tell whether the previous or next number, or a subclause, occurs too. `10 Downing Street` has none."""
    stem, dot, last = clause.label.rpartition(".")
    if clause.style != DECIMAL or not (last.isdecimal() and clause.label[0].isdecimal()):
        return True
    others = (f"{stem}{dot}{int(last) + step}" for step in (-1, 1))
    return not labels.isdisjoint((stem, f"{clause.label}.1", *others))


def _nested(blocks: Sequence[Block], clauses: Sequence[Clause | None], titles: set[int]) -> Iterator[Block]:
    headings = [at for at, block in enumerate(blocks) if at in titles or block.kind is BlockKind.HEADING]
    has_title = _opens_with_title(blocks, clauses, headings)
    above: list[_OpenSection] = []
    for at, (block, clause) in enumerate(zip(blocks, clauses, strict=True)):
        if at in titles or block.kind is BlockKind.HEADING or (has_title and not at):
            is_top = has_title and not at
            ended = (
                n for n, other in enumerate(above) if n >= has_title and not _is_inside(other, block.level, clause)
            )
            del above[next(ended, len(above)) :]
            level = 1 if is_top else max(block.level, above[-1].level + 1 if above else 1)
            above.append(_OpenSection(level, block.level, clause))
            yield replace(block, kind=BlockKind.HEADING, text=" ".join(block.text.split()), level=level)
        else:
            yield block


def _is_inside(outer: _OpenSection, marked: int, clause: Clause | None) -> bool:
    """Tell whether a heading belongs inside `outer`: by the format's levels if they differ, else by the numbers."""
    if outer.marked and marked and outer.marked != marked:
        return outer.marked < marked
    if outer.clause and clause:
        return outer.clause.holds(clause)
    return not marked


def _opens_with_title(blocks: Sequence[Block], clauses: Sequence[Clause | None], headings: Sequence[int]) -> bool:
    """Tell whether the first block is the title of a document whose sections are mostly numbered."""
    sections = [at for at in headings if at]
    if 2 * sum(clauses[at] is not None for at in sections) <= max(len(sections), 2) or clauses[0]:
        return False
    first, words = blocks[0], blocks[0].text.strip("# ")
    if first.kind not in (BlockKind.HEADING, BlockKind.PARAGRAPH) or not words or _FRONT_MATTER.fullmatch(words):
        return False
    if first.level:
        return clauses[sections[0]] is not None or all(first.level <= blocks[at].level for at in sections)
    # An unnumbered heading further down is more likely the title, and this line a page header.
    is_line = columns(words) <= TITLE_COLUMNS and "：" not in words and not is_list_item(words)
    return is_line and _reads_as_title(words) and clauses[sections[0]] is not None
