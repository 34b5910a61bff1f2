"""Reads a number that is written in figures or in words, in Chinese or English."""

import re
from collections.abc import Mapping
from decimal import Decimal

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
DIGITS = {
    **{word: number for number, word in enumerate([*_ONES.split(), "seventeen", "eighteen", "nineteen"])},
    **{word: 10 * number for number, word in enumerate(_TENS.split(), 2)},
    **{character: number for number, character in enumerate("零一二三四五六七八九")},
    "〇": 0,
    "两": 2,
}
SCALES = {
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
    "bn": 10**9,
    "十": 10,
    "百": 100,
    "千": 10**3,
    "万": 10**4,
    "亿": 10**8,
}


def any_of(words: Mapping[str, object], latin: bool) -> str:
    return "|".join(sorted((re.escape(word) for word in words if word.isascii() == latin), key=len, reverse=True))


FIGURES = r"\d{1,18}(?:\.\d{1,18})?"
NUMBER_WORD = f"(?:{any_of(DIGITS | SCALES, True)})"
_NUMBER_PART = re.compile(f"{FIGURES}|{NUMBER_WORD}|{any_of(DIGITS | SCALES, False)}")


def number_of(text: str) -> Decimal:
    """Read `2.5 million`, `twenty-five`, `一百零五` or `二〇二四`."""
    parts = _NUMBER_PART.findall(text.lower())
    if len(parts) > 2 and all(len(part) == 1 and part in DIGITS for part in parts):
        return Decimal("".join(str(DIGITS[part]) for part in parts))
    groups: list[Decimal] = []
    for part in parts:
        if part not in SCALES:
            groups.append(Decimal(DIGITS.get(part, part)))
            continue
        scaled = Decimal(0)  # a scale multiplies everything before it that is smaller than itself
        while groups and (groups[-1] < SCALES[part] or not scaled):
            scaled += groups.pop()
        groups.append((scaled or Decimal(1)) * SCALES[part])
    return sum(groups, Decimal(0))
