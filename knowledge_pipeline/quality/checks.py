"""Checks a document's text, its pages and its chunks. A finding never quotes the document."""

import re
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, pstdev

from knowledge_pipeline.document import PARTIAL, SCANNED, Chunk, Chunking, Finding, ParsedDocument, Quality
from knowledge_pipeline.parsing.characters import MISREAD_UTF8
from knowledge_pipeline.parsing.line_breaks import columns
from knowledge_pipeline.quality.pii import count_pii

GARBLED_SHARE = 0.05
MIN_CHARACTERS = 100
MAX_CHARACTERS = 10_000_000
SHORTEST_CHUNK = 50
LONGEST_CHUNK = 5_000
UNEVEN_DEVIATION = 0.5  # lengths are uneven if their standard deviation exceeds this share of the mean
MAX_PAGES_PER_CHUNK = 5  # a citation that spans more cannot be checked, and text is probably missing in between
# These notes say that a page shows something that the chunks lack.
UNREAD = ("pictures", "embedded_objects", "unmapped_font")

CHECKS: Mapping[str, str] = {
    "text_readable": "The text is at most 5% garbled, and between 100 and 10 million characters long.",
    "pages_covered": "No part of the document is missing, most pages have text, and each chunk's pages make sense.",
    "chunk_lengths": "Chunks have 50 to 5,000 characters, with a standard deviation of at most half the mean.",
}
# Each finding's code, with its entry in CHECKS and its severity.
_CODES = {
    "garbled": ("text_readable", "warning"),
    "too_short": ("text_readable", "warning"),
    "too_long": ("text_readable", "warning"),
    SCANNED: ("pages_covered", "warning"),
    PARTIAL: ("pages_covered", "warning"),
    **dict.fromkeys(UNREAD, ("pages_covered", "warning")),
    "odd_page_range": ("pages_covered", "warning"),
    "chunk_too_short": ("chunk_lengths", "error"),
    "chunk_too_long": ("chunk_lengths", "warning"),
    "chunks_uneven": ("chunk_lengths", "warning"),
}
CHECK_OF: Mapping[str, str] = {code: check for code, (check, _) in _CODES.items()}

_GARBLED = re.compile(
    # Replacement, control and private characters.
    "[\ufffd\x00-\x08\x0e-\x1b\x7f-\x9f\ue000-\uf8ff\U000f0000-\U0010ffff]"
    r"|\(cid:\d{1,5}\)|锟斤拷|烫烫烫"  # a glyph without a character, and the Chinese forms of replaced bytes
    f"|{MISREAD_UTF8.pattern}"
    "|(?:([°-÷])(?!\\1)[¡-þ]){3,}"  # GBK read as Windows-1252
)
_UTF8_READ_AS_GBK = re.compile(rb"(?:[\xe4-\xe9][\x80-\xbf]{2}){4,}")


def assess(parsed: ParsedDocument, chunking: Chunking) -> Quality:
    """Run the checks. `parsed` is the document before masking, and the chunks have physical pages."""
    text = "".join(text.strip() for block in parsed.blocks() for text in block.texts())
    found = (
        *_check_text(text, has_scans=bool(parsed.scan_pages)),
        *((note.code, note.message) for note in parsed.notes if note.code in (SCANNED, PARTIAL, *UNREAD)),
        *_check_page_ranges(chunking.chunks, {page.number for page in parsed.pages}),
        *_check_lengths([chunk.content for chunk in chunking.chunks]),
    )
    findings = tuple(Finding(code, _CODES[code][1], message) for code, message in found)
    return Quality(findings, count_pii(parsed), len(text))


def _check_text(text: str, has_scans: bool) -> Iterator[tuple[str, str]]:
    if len(text) < MIN_CHARACTERS and not has_scans:
        yield "too_short", f"the text has only {len(text)} characters"
    elif len(text) > MAX_CHARACTERS:
        yield "too_long", f"the text has {len(text):,} characters; consider splitting the file"
    if text and (share := _count_garbled(text) / len(text)) > GARBLED_SHARE:
        yield "garbled", f"{share:.1%} of the text is garbled; check the file's encoding or its fonts"


def _count_garbled(text: str) -> int:
    rest = _GARBLED.sub("", text)
    misread = sum(map(len, _UTF8_READ_AS_GBK.findall(rest.encode("gbk", errors="ignore")))) // 2
    return len(text) - len(rest) + misread


def _check_page_ranges(chunks: Sequence[Chunk], pages: set[int]) -> Iterator[tuple[str, str]]:
    odd = [
        chunk
        for chunk in chunks
        if not (
            {chunk.page_from, chunk.page_to} <= pages and 0 <= chunk.page_to - chunk.page_from < MAX_PAGES_PER_CHUNK
        )
    ]
    if odd:
        first = f"{odd[0].page_from} to {odd[0].page_to}"
        yield "odd_page_range", f"{len(odd):,} of {len(chunks):,} chunks have an odd page range, the first {first}"


def _check_lengths(texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    if not texts:
        return
    lengths = list(map(len, texts))
    least, most, of_all = min(lengths), max(lengths), f"of {len(lengths):,} chunks"
    # A Chinese character counts double, since 25 of them are a whole sentence.
    if short := sum(len(text) < SHORTEST_CHUNK and columns(text) < SHORTEST_CHUNK for text in texts):
        yield "chunk_too_short", f"{short:,} {of_all} are under {SHORTEST_CHUNK} characters; the shortest has {least}"
    if long := sum(length > LONGEST_CHUNK for length in lengths):
        yield "chunk_too_long", f"{long:,} {of_all} are over {LONGEST_CHUNK:,} characters; the longest has {most:,}"
    mean, deviation = fmean(lengths), pstdev(lengths)
    if deviation > UNEVEN_DEVIATION * mean:
        spread = f"chunk lengths deviate by {deviation:.0f} characters"
        yield "chunks_uneven", f"{spread}, over half their mean of {mean:.0f}"
