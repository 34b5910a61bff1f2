"""Undoes the line breaks that an editor or a mail program put into prose, and groups lines into paragraphs."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from knowledge_pipeline.parsing.characters import IS_UNSPACED, UNSPACED
from knowledge_pipeline.parsing.clauses import clause_of, marker_end

WRAP_COLUMNS = range(36, 161)  # narrower text is verse or a list, and nobody wraps wider
ENDING_CHARACTERS = 12  # enough for the last word of a line
PARAGRAPH_COLUMNS = 80  # a longer line is a paragraph, and not a line of an address
FULL_SHARE = 0.85  # of the widest line; wrapping by hand leaves a ragged edge

UNSPACED_BREAK = re.compile(f"(?<=[{UNSPACED}“”‘’…])[ \t]*+\n[ \t]*+(?=[{UNSPACED}“”‘’…])")
# After these words a number is a reference, as in `Section 4` or `under 4.2`.
NAMES_NUMBER = re.compile(r"(?i)\b(?:article|clause|section|rule|paragraph|chapter|schedule|table|figure|page)s?$")
BEFORE_REFERENCE = re.compile(r"(?:\b(?:the|this|in|of|to|under|with|by|see)|[本见照据按])$")
COLUMN_GAP = re.compile(r"\S(?:\t| {3})|\|")
SENTENCE_END = re.compile(r"""[.!?:。！？：…]["'”’)）」]*$""")
MID_SENTENCE = re.compile(rf"[\w,]\n\s*(?:\d+ )?[a-z]|[a-z,]\n\s*[\"']?[A-Z][a-z]|[\u3400-\u9fff，、]\n\s*[{UNSPACED}]")


def columns(text: str) -> int:
    """Return the width of text in a terminal, where a Chinese character takes two columns."""
    return len(text) if text.isascii() else len(text) + len(IS_UNSPACED.findall(text))


def unwrap(lines: Sequence[str]) -> list[str]:
    """Join the lines that were broken only because they were full. Lists, logs, tables and verse keep theirs."""
    widths = sorted(map(columns, lines)) or [0]
    width = widths[-2] if len(widths) > 3 else widths[-1]  # one line may have been edited after the wrapping
    if width not in WRAP_COLUMNS or not (marker_end(lines[0]) or any(map(SENTENCE_END.search, lines))):
        return list(lines)
    wraps = [_wraps(line, following, width) for line, following in pairwise(lines)]
    if not marker_end(lines[0]) and not any(
        wrap and MID_SENTENCE.search("\n".join(pair)) for wrap, pair in zip(wraps, pairwise(lines), strict=True)
    ):
        return list(lines)
    joined = [[lines[0]]]
    for line, wrap in zip(lines[1:], wraps, strict=True):
        if wrap:
            joined[-1].append(line.lstrip())
        else:
            joined.append([line])
    return [UNSPACED_BREAK.sub("", "\n".join(parts)).replace("\n", " ") for parts in joined]


def _wraps(line: str, following: str, width: int) -> bool:
    words = marker_end(line)
    if COLUMN_GAP.search(line, words) or COLUMN_GAP.search(following) or following.lstrip().startswith("> "):
        return False
    if begins_item(line, following):
        return False
    if _indent(following) > _indent(line) and SENTENCE_END.search(line) and not words:
        return False
    word = IS_UNSPACED.split(following.split(maxsplit=1)[0], maxsplit=1)[0]
    return columns(line) + 1 + len(word) >= FULL_SHARE * width


def begins_item(line: str, following: str) -> bool:
    """Tell whether `following` begins a clause or an item."""
    if clause_of(following) and SENTENCE_END.search(line[-ENDING_CHARACTERS:]):
        return True
    return bool(marker_end(following)) and not wraps_before_reference(line, following)


def wraps_before_reference(line: str, following: str) -> bool:
    """Tell whether the number that begins `following` is in mid-sentence, as in `set out in Section / 4. The`."""
    clause, ending = clause_of(following), line[-ENDING_CHARACTERS:]
    if clause is None or "\t" in following[: clause.end] or columns(line) < WRAP_COLUMNS.start:
        return False
    return bool(NAMES_NUMBER.search(ending) or (not clause.may_be_item and BEFORE_REFERENCE.search(ending)))


def paragraphs(lines: Sequence[str]) -> Iterator[str]:
    """Group lines into paragraphs. Each clause, item or long line is one, and other short lines stay together."""
    held: list[str] = []
    for line, following in pairwise([*filter(str.strip, lines), ""]):
        held.append(line)
        if not following or _ends_paragraph(held, following):
            yield "\n".join(held).strip()
            held.clear()


def _ends_paragraph(lines: Sequence[str], following: str) -> bool:
    line = lines[-1]
    if columns(line) > PARAGRAPH_COLUMNS or begins_item(line, following):
        return True
    if following.lstrip()[0].islower() or line.endswith((",", "，", "、")):
        return False
    if columns(following) > PARAGRAPH_COLUMNS or line.endswith("。") or marker_end(lines[0]) or clause_of(lines[0]):
        return True
    is_title = len(lines) == 1 and line[-1].isalpha() and not COLUMN_GAP.search(line)
    return is_title and following.endswith((".", "。"))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
