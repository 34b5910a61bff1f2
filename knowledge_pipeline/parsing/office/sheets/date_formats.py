"""Formats a day number with a date or time format code, such as `yyyy"年"m"月"d"日" h:mm`."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from functools import lru_cache

# These depend on the reader's locale, so they are written year first, which is unambiguous.
SYSTEM_FORMATS = {
    "[$-f800]": "yyyy-mm-dd",
    "[$-x-sysdate]": "yyyy-mm-dd",
    "[$-f400]": "h:mm:ss",
    "[$-x-systime]": "h:mm:ss",
}
FIELD = re.compile(r"y+|m+|d+|h+|s+|a{3,4}|\[(h+|m+|s+)\]", re.IGNORECASE)
HALVES = {"am/pm": ("AM", "PM"), "a/p": ("A", "P"), "上午/下午": ("上午", "下午")}
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
CHINESE_WEEKDAYS = "一二三四五六日"
SECONDS = {"h": 3_600, "m": 60, "s": 1}
DAY_SECONDS = 86_400
DAY_ZERO = date(1899, 12, 30)
DAYS_TO_1904 = 1_462
FALSE_LEAP_DAY = 60  # Excel counts 29 February 1900
LAST_DAY = (date.max - DAY_ZERO).days - DAYS_TO_1904


def is_date_field(token: str) -> bool:
    return FIELD.fullmatch(token) is not None


def shown_date(days: float, tokens: tuple[str, ...], literal: Callable[[str], str], from_1904: bool) -> str | None:
    """Format a day number. Return None if it is not a valid date, where a sheet shows only `####`."""
    if not 0 <= days < LAST_DAY:
        return None
    fields = _fields(tokens)
    precision = min(fields.count("0"), 3) if "." in fields else 0
    seconds, fraction = divmod(round(days * DAY_SECONDS * 10**precision), 10**precision)
    whole_days = seconds // DAY_SECONDS
    day = DAY_ZERO + timedelta(whole_days + (DAYS_TO_1904 if from_1904 else whole_days < FALSE_LEAP_DAY))
    twelve_hours = any(field in HALVES for field in fields)
    decimals = iter(f"{fraction:0{precision}}")
    pieces = (
        next(decimals, "0") if field == "0" else _calendar(field, day) or _clock(field, seconds, twelve_hours)
        for field in fields
    )
    return "".join(piece or literal(token) for piece, token in zip(pieces, tokens, strict=True)).strip()


@lru_cache(maxsize=1_024)
def _fields(tokens: tuple[str, ...]) -> tuple[str, ...]:
    """Return the tokens in lower case, with `M` for an `m` that means minutes: one after hours or before seconds."""
    fields = [token.lower() for token in tokens]
    places = [index for index, field in enumerate(fields) if is_date_field(field)]
    units = ["", *(fields[index].lstrip("[")[0] for index in places), ""]
    for before, index, after in zip(units, places, units[2:], strict=False):
        if fields[index] in ("m", "mm") and (before == "h" or after == "s"):
            fields[index] = fields[index].upper()
    return tuple(fields)


def _calendar(field: str, day: date) -> str | None:
    size = len(field)
    match field[0]:
        case "y" | "e":
            return f"{day.year % 100:02}" if field in ("y", "yy") else str(day.year)
        case "m":
            return f"{day.month:0{size}}" if size < 3 else MONTHS[day.month - 1][: {3: 3, 5: 1}.get(size)]
        case "d":
            return f"{day.day:0{size}}" if size < 3 else WEEKDAYS[day.weekday()][: {3: 3}.get(size)]
        case "a" if field.startswith("aaa"):
            return ("星期" if size > 3 else "") + CHINESE_WEEKDAYS[day.weekday()]
    return None


def _clock(field: str, seconds: int, twelve_hours: bool) -> str | None:
    hour = seconds // 3_600 % 24
    if field in HALVES:
        return HALVES[field][hour >= 12]
    if field[0] == "[" and is_date_field(field):
        return f"{seconds // SECONDS[field[1]]:0{len(field) - 2}}"
    amount = {"h": (hour % 12 or 12) if twelve_hours else hour, "M": seconds // 60 % 60, "s": seconds % 60}
    return f"{amount[field[0]]:0{min(len(field), 2)}}" if field[0] in amount else None
