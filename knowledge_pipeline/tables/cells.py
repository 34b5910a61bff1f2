"""Reads numbers and dates as people write them in cells. The rest of a column resolves an ambiguous cell."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from knowledge_pipeline.analysis.dates import MONTHS, Period, period_of

LONGEST_VALUE = 48  # characters
MAX_DIGITS = 15  # a longer run of digits is an identifier, which a float would change
EXPONENTS = {"%": -2, "‰": -3, "k": 3, "千": 3, "万": 4, "萬": 4, "百万": 6, "千万": 7, "亿": 8, "億": 8, "万亿": 12}
EXPONENTS |= {"thousand": 3, "million": 6, "mn": 6, "mio": 6, "billion": 9, "bn": 9, "mrd": 9, "trillion": 12}
MONEY_EXPONENTS = {"K": 3, "m": 6, "M": 6, "B": 9}  # with no currency, these are kelvins, metres and bytes
SAME_UNITS = {"€": "EUR", "£": "GBP", "$": "USD", "US$": "USD", "¥": "CNY", "元": "CNY", "RMB": "CNY", "美元": "USD"}
SAME_UNITS |= {"人民币": "CNY", "欧元": "EUR"}
DURATION = ":"  # the unit of `7:30`

_CURRENCY = r"(?:[A-Z]{1,2})?\$|[€£¥₹₩₽]|USD|EUR|GBP|CNY|RMB|JPY|CHF|CAD|AUD|HKD|SGD|INR|SEK|NOK|DKK|PLN|人民币"
_WORD = "[A-Za-zμ一-鿿]{1,6}"
_SCALE = "|".join(sorted(EXPONENTS, key=len, reverse=True))
_AMOUNT = re.compile(
    rf"(?P<before>[-+(△▲↑↓ ]*)(?P<currency>{_CURRENCY})?(?P<sign>[-+( ]*)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)"
    rf"(?:[eE](?P<power>[-+]?\d\d?))?(?P<close>[) ]*)(?P<scale>(?:{_SCALE})(?![A-Za-z])\.?)? ?"
    rf"(?P<unit>{_CURRENCY}|°?{_WORD}[23]?(?:/{_WORD})?)?(?P<per> ?/ ?{_WORD})?(?P<after>[-) ]*)",
    re.ASCII,
)
# These patterns are keyed by the decimal mark. Digit groups may be Indian, as in 12,34,567.
_DIGITS = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d\d)*(?:[,' ]\d{3})+)(?:\.\d+)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?"),
}
_PLAIN = re.compile(r"-?(?:0|[1-9]\d{0,14})", re.ASCII)
_NO_VALUE = re.compile(r"(?i)[-–—/\s]*|n[/.]?a\.?|null|none|nan|无")
_TWO_SCALES = re.compile(r"(?<![\d.,])(\d+)([亿万])(\d+)(千万|万|千)")
# A raised digit is a footnote mark, unless it follows 10, 2 or a unit's letter, where it is a power.
_FOOTNOTE = re.compile(
    r"(?<=[^\s$£€¥])(?: ?(?:[*†‡§①-⑳ᵃ-ᵛ]+|\[\^?(?:note |注)?\w{1,2}\]|[(（](?:[Nn]ote ?\d\d?|注\d?|[a-z1-9])[)）]"
    r"|⁽.{1,2}⁾)"
    r"|(?<![A-Za-z⁰¹²³⁴-⁹])(?<!(?<![\d.,£$€¥])10)(?<!^2)(?: ?[⁰¹²³⁴-⁹]+(?:[,，][⁰¹²³⁴-⁹]+)*[)⁾]?|\^\w\w?))+$"
)
_DURATION = re.compile(r"(\d{1,5}):([0-5]\d)(?::([0-5]\d))?", re.ASCII)
_STRUCK = re.compile(r"~~.*?~~")
_SIGNS = str.maketrans("−–’", "--'")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?:[ T,]+\d\d?:.*)?", re.ASCII)
_NOT_UNITS = frozenset({"年", "月", "日", "号", "st", "nd", "rd", "th", "jan", "feb", "mar", "apr", "may", "jun"})
_NOT_UNITS |= {"jul", "aug", "sep", "oct", "nov", "dec", "march", "april", "june", "july", "august"}


class Amount(NamedTuple):
    """`12%` is 0.12 with the unit `%`, and `3万元` is 30000 with the unit `CNY`."""

    value: float
    unit: str = ""


def names_currency(text: str) -> bool:
    return re.search(f"{_CURRENCY}|[元圆]", text) is not None


def is_blank(cell: str) -> bool:
    """Say whether a cell has no value, or a sign for none such as a dash."""
    return _NO_VALUE.fullmatch(cell) is not None


def amount_of(cell: str, mark: str = ".") -> Amount | None:
    """Read a number. `mark` is the decimal mark of one that can be read in two ways, such as `1.250`."""
    if _PLAIN.fullmatch(cell):
        return Amount(float(cell))
    if not (found := _matched(cell)):
        return None
    digits, marks = found["digits"], _possible_marks(found["digits"])
    signs = found["before"] + found["sign"] + found["close"] + found["after"]
    if not marks or signs.count("(") != signs.count(")") or re.match(r"0\d", digits):
        return None
    whole, _, fraction = digits.partition(mark if mark in marks else marks[0])
    whole, scale, unit = re.sub(r"\D", "", whole), (found["scale"] or "").rstrip("."), found["unit"] or ""
    power = int(found["power"] or 0) + EXPONENTS.get(scale, 0)
    if found["currency"] and unit in MONEY_EXPONENTS:
        power, unit = power + MONEY_EXPONENTS[unit], ""
    if len(whole) > MAX_DIGITS or unit.lower() in _NOT_UNITS:
        return None
    value = float(f"{whole or 0}.{fraction or 0}e{power}")
    unit = "%" if scale in ("%", "‰") else found["currency"] or unit
    per = (found["per"] or "").replace(" ", "")
    return Amount(-value if re.search("[-(△▲↓]", signs) else value, SAME_UNITS.get(unit, unit) + per)


def duration_of(cell: str) -> Amount | None:
    """Read `7:30` as 7.5 of the unit before the first colon."""
    found = _DURATION.fullmatch(cell)
    return found and Amount(int(found[1]) + int(found[2]) / 60 + int(found[3] or 0) / 3_600, DURATION)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of most cells that can be read in only one way, if there are any."""
    sure = [
        marks for cell in cells if (found := _matched(cell)) and len(marks := _possible_marks(found["digits"])) == 1
    ]
    return max(".,", key=sure.count) if sure else None


def has_dots_for_thousands(cells: Iterable[str]) -> bool:
    """Tell whether `1.200` appears beside `800`. Decimals would be `1.2` and `800`, or `1.200` and `800.000`."""
    digits = [found["digits"] for found in map(_matched, cells) if found]
    return any(re.fullmatch(r"[1-9]\d{0,2}", each) for each in digits) and any(
        re.fullmatch(r"[1-9]\d{0,2}\.\d\d0", each) for each in digits
    )


def is_day_first(cells: Iterable[str]) -> bool | None:
    """Tell whether `03/04/2024` is in April, from cells such as `25/04/2024`. Return None if they do not settle it."""
    pairs = [(int(found[1]), int(found[3])) for cell in cells if (found := _YEAR_LAST.fullmatch(cell.strip()))]
    orders = {first > 12 for first, second in pairs if max(first, second) > 12}
    return orders.pop() if len(orders) == 1 else None


def date_of(cell: str, day_first: bool | None = None) -> Period | None:
    """Read a day, a month, a quarter or a year. A date that may be either of two days is not read."""
    text = cell.strip()
    if len(text) == len("2024-03-01") and text[4] == "-":
        with suppress(ValueError, OverflowError):
            return Period.of_day(date.fromisoformat(text))
    if not (found := _YEAR_LAST.fullmatch(text)):
        return period_of(text)
    first, second = int(found[1]), int(found[3])
    if max(first, second) > 12 or first == second:
        day_first = first >= second
    elif day_first is None and found[2] != ".":  # nobody writes the month first with dots
        return None
    day, month = (second, first) if day_first is False else (first, second)
    if not 1 <= month <= 12 or (found[2] == "." and len(found[4]) == 2 and len(found[3]) == 1):  # 1.2.10 is a version
        return None
    return period_of(f"{day}-{MONTHS[month - 1]}-{found[4]}")


def _matched(cell: str) -> re.Match[str] | None:
    if len(cell) > LONGEST_VALUE:
        return None
    text = cell if cell[-1:] in "0123456789" and "^" not in cell else _FOOTNOTE.sub("", cell)
    text = text if text.isascii() else re.sub(r"(?<=\d)[⁰¹²³⁴-⁹]+", "^", text)  # or 10³ would become 103
    text = unicodedata.normalize("NFKC", _STRUCK.sub("", text)).translate(_SIGNS).strip()
    return _AMOUNT.fullmatch(text if text.isascii() else _TWO_SCALES.sub(_written_out, text))


def _written_out(found: re.Match[str]) -> str:
    """Write out a number such as `1万5千`."""
    return str(int(found[1]) * 10 ** EXPONENTS[found[2]] + int(found[3]) * 10 ** EXPONENTS[found[4]])


def _possible_marks(digits: str) -> str:
    return "".join(mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits))
