"""Undoes the line breaks that an editor or a mail program put into prose."""

import re
from collections.abc import Sequence
from itertools import pairwise

from knowledge_pipeline.parsing.characters import IS_UNSPACED, UNSPACED

WRAP_COLUMNS = range(36, 161)  # narrower is verse or a list; nobody wraps wider
FULL_SHARE = 0.85  # of the widest line; wrapping by hand leaves a ragged edge

UNSPACED_BREAK = re.compile(f"(?<=[{UNSPACED}“”‘’…])[ \t]*+\n[ \t]*+(?=[{UNSPACED}“”‘’…])")
LIST_ITEM = re.compile(r"\s*(?:[-*+•·●■◆>]\s|\d+[.)]\s|\d+[、）]|[(（]\w{1,3}[)）]|[一二三四五六七八九十]+、|[①-⑳])")
COLUMN_GAP = re.compile(r"\S(?:\t| {3})|\|")
SENTENCE_END = re.compile(r"""[.!?:。！？：…]["'”’)）」]*$""")
MID_SENTENCE = re.compile(rf"[\w,]\n\s*[a-z]|[a-z,]\n[\"']?[A-Z][a-z]|[\u3400-\u9fff，、]\n\s*[{UNSPACED}]")


def columns(text: str) -> int:
    """Return the width of text in a terminal, where a Chinese character takes two columns."""
    return len(text) if text.isascii() else len(text) + len(IS_UNSPACED.findall(text))


def unwrap(lines: Sequence[str]) -> list[str]:
    """Join the lines that were broken only because they were full. Lists, logs, tables and verse keep theirs."""
    widths = sorted(map(columns, lines)) or [0]
    width = widths[-2] if len(widths) > 3 else widths[-1]  # one line may have been added to since
    if width not in WRAP_COLUMNS or not any(SENTENCE_END.search(line) for line in lines):
        return list(lines)
    wraps = [_wraps(line, following, width) for line, following in pairwise(lines)]
    if not any(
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
    if LIST_ITEM.match(following) or COLUMN_GAP.search(line) or COLUMN_GAP.search(following):
        return False
    if _indent(following) > _indent(line) and SENTENCE_END.search(line):
        return False
    word = IS_UNSPACED.split(following.split(maxsplit=1)[0], maxsplit=1)[0]
    return columns(line) + 1 + len(word) >= FULL_SHARE * width


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
