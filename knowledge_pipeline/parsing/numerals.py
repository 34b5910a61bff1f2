"""Formats the numbers of automatic lists, and superscript digits."""

import re
from collections.abc import Callable
from functools import partial

from knowledge_pipeline.analysis.roman import to_roman

LARGEST_SPELLED = 9_999  # larger numbers are written in digits, which keeps them short
ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
SMALL_WORDS = (*ONES.split(), "seventeen", "eighteen", "nineteen")
TENS_WORDS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
SUPERSCRIPTS = str.maketrans("0123456789+-−–~", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁻")
# This matches a power, a charge, or footnote marks such as `1,2`, `3–5` or `a,1`. `[1]` needs no raising.
RAISABLE = re.compile(r"(?:[a-z],)*(?:[-+−–~)\d\s,;，、*†‡§¶#][./]?[a-z]?)*")


def to_superscript(text: str) -> str:
    """Convert digits to superscript characters, so that 10⁶ does not read as 106, nor 2019¹,² as 20191,2."""
    return text.translate(SUPERSCRIPTS) if RAISABLE.fullmatch(text) else text


def _letter(number: int) -> str:
    rounds, place = divmod(number - 1, 26)
    return chr(ord("A") + place) * (rounds + 1)


def _chinese(digits: str, units: str, number: int) -> str:
    text = ""
    for digit, unit in zip(map(int, f"{number:04}"), (*units, ""), strict=True):
        if digit:
            text += digits[digit] + unit
        elif text and not text.endswith(digits[0]):
            text += digits[0]
    text = text.rstrip(digits[0])
    return text[1:] if text.startswith("一十") else text


def _from_series(series: str, number: int) -> str:
    return series[number - 1] if number <= len(series) else str(number)


def _ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def _words(number: int) -> str:
    if number >= 100:
        return str(number)
    if number < len(SMALL_WORDS):
        return SMALL_WORDS[number].capitalize()
    tens, ones = divmod(number, 10)
    return (TENS_WORDS[tens - 2] + (f"-{SMALL_WORDS[ones]}" if ones else "")).capitalize()


_counting = partial(_chinese, "零一二三四五六七八九", "千百十")
_circled = partial(_from_series, "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳")

# The keys are Word's names for the number formats.
NUMERALS: dict[str, Callable[[int], str]] = {
    "none": lambda _: "",
    "decimalZero": "{:02}".format,
    "upperRoman": lambda number: to_roman(number).upper(),
    "lowerRoman": to_roman,
    "upperLetter": _letter,
    "lowerLetter": lambda number: _letter(number).lower(),
    "ordinal": _ordinal,
    "cardinalText": _words,
    "chineseCounting": _counting,
    "chineseCountingThousand": _counting,
    "japaneseCounting": _counting,
    "taiwaneseCounting": _counting,
    "taiwaneseCountingThousand": _counting,
    "chineseLegalSimplified": partial(_chinese, "零壹贰叁肆伍陆柒捌玖", "仟佰拾"),
    "ideographLegalTraditional": partial(_chinese, "零壹貳參肆伍陸柒捌玖", "仟佰拾"),
    "ideographDigital": lambda number: str(number).translate(str.maketrans("0123456789", "〇一二三四五六七八九")),
    "ideographTraditional": partial(_from_series, "甲乙丙丁戊己庚辛壬癸"),
    "ideographZodiac": partial(_from_series, "子丑寅卯辰巳午未申酉戌亥"),
    "ideographEnclosedCircle": partial(_from_series, "㈠㈡㈢㈣㈤㈥㈦㈧㈨㈩"),
    "decimalEnclosedCircle": _circled,
    "decimalEnclosedCircleChinese": _circled,
    "decimalEnclosedParen": "({})".format,
    "decimalEnclosedFullstop": "{}.".format,
}


def numeral(number: int, style: str) -> str:
    return NUMERALS.get(style, str)(number) if 0 < number <= LARGEST_SPELLED else str(number)
