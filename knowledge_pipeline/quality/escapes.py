"""Decodes what a program has escaped, such as `ann%40example.com` or `4.11111111111111E+15`."""

import html
import re
from bisect import bisect_right
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import unquote

_ESCAPE = re.compile(
    r"(?=[%&\\\d])(?:"
    r"(?P<url>%(?:25)?[0-7][0-9A-F]|%[C-F][0-9A-F](?:%[89AB][0-9A-F]){1,3})"
    r"|(?P<html>&(?:#[0-9]{2,5}|#x[0-9A-F]{2,4}|commat|period|nbsp);)"
    r"|(?P<code>\\u00[0-9A-F]{2})"
    # A spreadsheet shows a number of 15 to 19 digits in this way.
    r"|(?P<number>(?<![\d.])[1-9]\.[0-9]{10,18}E\+?1[4-8](?!\d)))",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Unescaped:
    """`shifts` pairs the end of each escape in `text` with its end in the original."""

    text: str
    shifts: list[tuple[int, int]]

    def original_place(self, place: int) -> int:
        here, there = self.shifts[bisect_right(self.shifts, place, key=lambda shift: shift[0]) - 1]
        return there + place - here


def unescaped(text: str) -> Unescaped:
    pieces, shifts = [], [(0, 0)]
    for found in _ESCAPE.finditer(text):
        here, there = shifts[-1]
        pieces.append(text[there : found.start()] + _meaning(found))
        shifts.append((here + len(pieces[-1]), found.end()))
    return Unescaped("".join([*pieces, text[shifts[-1][1] :]]), shifts)


def _meaning(found: re.Match[str]) -> str:
    if found["url"]:
        return unquote(unquote(found[0]))  # a link within a link is encoded twice
    if found["html"]:
        return html.unescape(found[0]) or found[0]
    return chr(int(found[0][2:], 16)) if found["code"] else f"{Decimal(found[0]):f}"
