"""Marks the chunks with no content of their own: tables of contents, indexes, references and copyright notices."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from knowledge_pipeline.chunking.flows import BLOCK_GAP, Cut
from knowledge_pipeline.chunking.sections import LEADER
from knowledge_pipeline.document import Chunk, ChunkRole, Table

MIN_ENTRIES = 3  # this applies to entries with dot leaders; two can be chance
MIN_BARE_ENTRIES = 6  # this applies to entries with neither leaders nor a heading that names them
MAX_CHARACTERS_PER_ENTRY = 160  # with more, the chunk is mostly prose
MAX_CHARACTERS_PER_REFERENCE = 500  # each year or address counts as one reference
MAX_NOTICE_CHARACTERS = 400  # a longer paragraph discusses copyright, and is not just a notice
MIN_RISING_SHARE = 0.8  # page numbers start again after the front matter, and columns may be read out of order

_NUMBERING = r"[\W\d_]*(?:[ivx]+\W|[一二三四五六七八九十]+\W)?\s*"
_CONTENTS_TITLE = re.compile(
    rf"(?i){_NUMBERING}(?:(?:table of )?contents|(?:list of )?(?:figures|tables)|index|[图表]?目\s*[录次錄]|索\s*引)\W*"
)
_REFERENCES_TITLE = re.compile(
    rf"(?i){_NUMBERING}(?:references|bibliography|(?:works|literature) cited|citations|[参參]\s*考\s*文\s*[献獻])\W*"
)
_RIGHTS_RESERVED = re.compile(r"(?i)all rights reserved|版[权權]所有")
_PAGE_COLUMN = re.compile(r"(?i)(?:\w+ )?pages?(?: no\.?| number)?|[页頁][码次碼]?")
_AFTER_LEADER = re.compile(rf"{LEADER}\(?(\d{{1,4}}|[ivxIVX]+|[ⅠⅡⅢⅣⅤ])\)?(?!\S)")
_AT_LINE_END = re.compile(r"[^\W\d][)）?？]?,?[ \t]+(\d{1,3})$", re.MULTILINE)
_CITATION = re.compile(r"\b(?:1[89]|20)\d\d[a-z]?\b|https?://|\bdoi\b|\bISBN\b")
_NUMBERED_REFERENCE = re.compile(r"^\[\d{1,3}\] ?\D[^\n]*\b(?:19|20)\d\d\b", re.MULTILINE)


def with_roles(cuts: Iterable[Cut]) -> Iterator[Cut]:
    """Give each chunk of a flow its role. Fewer entries are needed if the chunk before it is the same kind of list."""
    role = ChunkRole.BODY
    for cut in cuts:
        role = _role(cut.chunk, role)
        yield cut if role is ChunkRole.BODY else replace(cut, chunk=replace(cut.chunk, role=role))


def _role(chunk: Chunk, before: ChunkRole) -> ChunkRole:
    title = chunk.section_title or ""
    if chunk.chunk_type == "code":
        return ChunkRole.BODY
    is_one_paragraph = (
        len(chunk.content) <= MAX_NOTICE_CHARACTERS and BLOCK_GAP not in chunk.content and not chunk.table
    )
    if is_one_paragraph and _RIGHTS_RESERVED.search(chunk.content):
        return ChunkRole.NOTICE
    is_expected = before is ChunkRole.CONTENTS or bool(_CONTENTS_TITLE.fullmatch(title))
    if _lists_pages(chunk.table, is_expected) if chunk.table else _is_contents(chunk.content, is_expected):
        return ChunkRole.CONTENTS
    if _REFERENCES_TITLE.fullmatch(title) and not chunk.table:
        citations = len(_CITATION.findall(chunk.content))
    else:
        citations = len(_NUMBERED_REFERENCE.findall(chunk.content))
        citations *= before is ChunkRole.REFERENCES or citations > 1
    return ChunkRole.REFERENCES if citations * MAX_CHARACTERS_PER_REFERENCE >= len(chunk.content) else ChunkRole.BODY


def _is_contents(text: str, is_expected: bool) -> bool:
    """Tell whether the text is mostly titles with page numbers. A price list has leaders too, but no rising numbers."""
    with_leaders = _AFTER_LEADER.findall(text)
    pages = with_leaders or _AT_LINE_END.findall(text)
    if len(pages) * MAX_CHARACTERS_PER_ENTRY < len(text):
        return False
    if is_expected:
        return True
    if with_leaders:
        return len(pages) >= MIN_ENTRIES and _mostly_rise(pages)
    counts_up = all(int(b) - int(a) in (0, 1) for a, b in pairwise(pages))  # as `Step 1`, `Step 2` do
    return len(pages) >= MIN_BARE_ENTRIES and _mostly_rise(pages) and not counts_up


def _lists_pages(table: Table, is_expected: bool) -> bool:
    if not (is_expected or _PAGE_COLUMN.fullmatch(table.header[-1])):
        return False
    pages = [row[-1] for row in table.rows if row[-1].isdecimal() and len(row[-1]) <= 4]
    return len(pages) >= max(MIN_ENTRIES, len(table.rows) / 2) and _mostly_rise(pages)


def _mostly_rise(pages: Sequence[str]) -> bool:
    numbers = [int(page) if page.isdecimal() else 0 for page in pages]
    return sum(a <= b for a, b in pairwise(numbers)) >= MIN_RISING_SHARE * (len(numbers) - 1)
