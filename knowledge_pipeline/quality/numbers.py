"""Finds ID numbers, bank cards and phone numbers among the runs of digits in a text.

Each way to read a run is a `Reading`, and each kind of value is a row of `RULES`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import phonenumbers

from knowledge_pipeline.quality.labels import Label, begins_code, continues_code, label_before

MIN_DIGITS = 7  # a local phone number
MAX_DIGITS = 19  # a UnionPay debit card
MIN_NATIONAL_DIGITS = 10  # a shorter number without a label is too often something else, such as 0900-1700
NATIONAL_REGIONS = ("US", "GB", "DE", "NL", "CH", "AU", "IN", "JP", "KR", "TW", "BR", "RU")
SPREADSHEET_DIGITS = 15  # a numeric cell keeps this many, and shows zeros for the rest

_GAP = r"(?:\.|\)?\s{0,8}(?:-{1,2}\s{0,8})?\(?)"
_OPENING = r"(?:\((?=[+\d ]{1,7}\)))?(?:\+\s?\(?)?"  # a bracket belongs to a number if it closes after a code
_START = re.compile(rf"(?<!\d){_OPENING}(?=\d(?:[\s()./-]{{0,20}}\d){{{MIN_DIGITS - 1}}})\d+")
_NEXT_GROUP = re.compile(rf"{_GAP}(?:\d{{1,{MAX_DIGITS}}}(?!\d))")
# In much of Europe a slash follows the area code. Elsewhere it separates two numbers, or the parts of a date.
_AREA_CODE = re.compile(r"(?:\+\d{1,3} ?(?:\(0\))? ?|0)\d{1,5}")
_AFTER_SLASH = re.compile(rf" ?/ ?\d{{2,{MAX_DIGITS}}}(?!\d)")
_CHECK_LETTER = re.compile(r"[\s-]{0,2}[Xx](?![A-Za-z\d])")
_LINE_BREAK = re.compile(r" *\n\s*")
_LIST_NUMBER = re.compile(r"\n\s*\d\d?[.、)]\Z")
_NUMBER_BEFORE = re.compile(r"\d {1,8}\Z")
_NUMBER_AFTER = re.compile(r" {1,8}\d")
# Without a label, a row of one- and two-digit numbers is never a value, and trying each reading of it is slow.
_PROMISING = re.compile(r"\(?\+|\(\d\d\)|0\d([ .-])(?:\d\d\1){3}\d\d|[\d\s().-]{0,12}?\d{3}")
_LIST_GAP = re.compile(r"[\"']?(?: ?\([^()\d]{1,10}\))?\s?(?:[,、/;~&|或和及_-]|o[ru]?|oder|and)?\s?[\"']?")
# A hyphen or an underscore makes a number part of a code, unless a whole second number follows it.
_SECOND_NUMBER = re.compile(r"[-_](?:1[3-9]\d(?:[ -]?\d{4}){2}|0\d{2,3}-\d{7,8}|(?P<plain>\d{7,19}))(?!\d)")

_DATE = r"(?:19|20)\d\d{0}(?:0{1}[1-9]|1[0-2]){0}(?:0{1}[1-9]|[12]\d|3[01])"
_PROVINCE = "1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3]"
_ID = re.compile(rf"(?:{_PROVINCE})\d{{4}}{_DATE.format('', '')}\d{{3}}[\dX]")
_ISSUED_CARD = re.compile(
    r"(?:6[02-5]|9[58])\d{14,17}|4\d{15}(?:\d{3})?|(?:5[1-5]|2[2-7]|35)\d{14}|3[47]\d{13}|3[068]\d{12}"
)
_CARD_GROUPS = re.compile(r"\d+|(?:\d{4}[ -]){3,4}\d{1,4}|(?:\d{4}[ -]){3}\d{5,7}|\d{4}[ -]\d{6}[ -]\d{4,5}")
_CHINA = r"(?:\(?(?:\+|00)?\(?86\)?[ .-]?)?"
_MOBILE = re.compile(r"(?:(?:00)?86)?1[3-9]\d{9}")
_MOBILE_GROUPS = re.compile(rf"{_CHINA}(?:\d{{3}}|\(\d{{3}}\))(?:-?\d{{4}}-?|[ .-]\d{{4}}[ .-])\d{{4}}")
_AREA = r"(?:10|2\d|[3-9]\d\d)"
_LANDLINE = re.compile(
    rf"(?:{_CHINA}0{_AREA}[ -]|{_CHINA}\(0{_AREA}\)[ -]?|\(?86\)?-{_AREA}-)[1-9]\d{{2,3}}[ -]?\d{{4}}(?:-\d{{1,4}})?"
)
_FOREIGN = re.compile(
    r"(?:1[ .-])?(?:\([2-9]\d\d\)[ -]?\d{3}[ .-]?|[2-9]\d\d([.-])\d{3}\1)\d{4}"  # North America
    r"|0[1-9]\d{0,2}-\d{3,4}-\d{4}"  # Japan, Korea and Taiwan
    r"|07\d{3} \d{6}|02\d \d{4} \d{4}|01\d1 \d{3} \d{4}"  # Britain
)
_FRENCH = re.compile(r"0[1-9]([ .-])(?:\d\d\1){3}\d\d")
_DATE_OR_DECIMAL = re.compile(
    rf"{_DATE.format('', '')}|{_DATE.format('[ .-]', '?')}(?: .*)?|\d\d?[./-]\d\d?[./-]\d{{4}}"
    r"|0\d/(?:19|20)\d\d(?:\D.*)?|\+?\d+\.\d+(?: .*)?"
)


class Reading(NamedTuple):
    """Some neighbouring groups of digits, read as one number.

    Each of `spellings` has one character for each gap. A line break may stand for a space or nothing, so it gives two.
    """

    end: int
    digits: str
    spellings: tuple[str, ...]
    label: Label | None
    begins_row: bool  # no other number stands just before it
    ends_row: bool
    takes_list_number: bool  # its last group may be the number of a list's next item

    def spelled(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.spellings))

    @property
    def is_rounded(self) -> bool:
        """Say whether a spreadsheet may have turned its last digits to zeros, and so spoilt its check digit."""
        lost = self.digits[SPREADSHEET_DIGITS:]
        return set(lost) == {"0"} and not self.digits.endswith("0000" + lost) and self.spellings == (self.digits,)

    @property
    def is_split_once(self) -> bool:
        """Say whether the number has one space, as a line wrap leaves once its lines are joined."""
        return self.begins_row and self.spellings[0].count(" ") == 1 and self.spellings[0].replace(" ", "").isdigit()


def _is_id(number: Reading) -> bool:
    """Check an ID by GB 11643: the weighted digits, with X as ten, leave 1 when divided by 11."""
    if not _ID.fullmatch(number.digits):
        return False
    weighted = sum(2**place * "0123456789X".index(digit) for place, digit in enumerate(reversed(number.digits)))
    return weighted % 11 == 1 or number.is_rounded


def _is_card(number: Reading) -> bool:
    if number.label is Label.CARD:
        plausible = len(number.digits) >= 13
    else:
        plausible = bool(_ISSUED_CARD.fullmatch(number.digits)) and (
            number.spelled(_CARD_GROUPS) or number.is_split_once
        )
    return plausible and (_passes_luhn(number.digits) or number.is_rounded)


def _passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0


def _is_mobile(number: Reading) -> bool:
    if not _MOBILE.fullmatch(number.digits):
        return False
    groups = re.split(r"\D+", number.spellings[0])
    oddly_grouped = number.begins_row and number.ends_row and all(len(g) >= 3 or g == "86" for g in groups)
    return number.spelled(_MOBILE_GROUPS) or oddly_grouped or number.is_split_once


def _is_assigned(number: Reading) -> bool:
    """Say whether the number has a country or area code, and is in its country's numbering plan."""
    written = number.spellings[0].lstrip("(")
    has_code = written.startswith("+") or (written.startswith("0") and written.isdigit() != written.startswith("00"))
    return has_code and _passes_phone_test(number, phonenumbers.is_valid_number)


def _is_international(number: Reading) -> bool:
    """Accept a plus sign and the right length, since numbering plans change and people mistype."""
    return "+" in number.spellings[0] and _passes_phone_test(number, _has_full_length)


def _has_full_length(phone: phonenumbers.PhoneNumber) -> bool:
    return phonenumbers.is_possible_number_with_reason(phone) == phonenumbers.ValidationResult.IS_POSSIBLE


def _passes_phone_test(number: Reading, test: Callable[[phonenumbers.PhoneNumber], bool]) -> bool:
    try:
        return not number.spelled(_DATE_OR_DECIMAL) and test(phonenumbers.parse(number.spellings[0], "CN"))
    except phonenumbers.NumberParseException:
        return False


def _is_national(number: Reading) -> bool:
    """Tell whether a number that stands alone is valid in some country, and grouped as that country writes it."""
    groups = re.findall(r"\d+", number.spellings[0])
    if not (number.begins_row and number.ends_row and len(groups) > 1 and len(number.digits) >= MIN_NATIONAL_DIGITS):
        return False
    for region in NATIONAL_REGIONS:
        with suppress(phonenumbers.NumberParseException):
            phone = phonenumbers.parse(number.digits, region)
            usual = phonenumbers.format_number(phone, phonenumbers.PhoneNumberFormat.NATIONAL)
            if re.findall(r"\d+", usual) == groups and phonenumbers.is_valid_number_for_region(phone, region):
                return not number.spelled(_DATE_OR_DECIMAL)
    return False


def _is_labelled_phone(number: Reading) -> bool:
    return number.label is Label.PHONE and len(number.digits) <= 15 and not number.spelled(_DATE_OR_DECIMAL)


# The most reliable rule comes first. Each rule takes the longest reading that it accepts.
RULES: Sequence[tuple[str, Callable[[Reading], bool]]] = (
    ("id_card", _is_id),
    ("bank_card", _is_card),
    ("phone", _is_mobile),
    ("phone", lambda number: number.spelled(_LANDLINE) or number.spelled(_FOREIGN)),
    ("phone", lambda number: number.begins_row and number.ends_row and number.spelled(_FRENCH)),
    ("phone", _is_assigned),
    ("phone", _is_international),
    ("phone", lambda number: _is_labelled_phone(number) and len(number.spellings) == 1),
    ("phone", _is_labelled_phone),
    ("phone", _is_national),
)


def find_numbers(text: str, column_label: Label | None = None) -> Iterator[tuple[str, int, int]]:
    """Yield the kind, start and end of each value in a text whose digits, spaces and dashes are ASCII."""
    reached, last_label = 0, None
    for first in _START.finditer(text):
        start = first.start()
        follows_value = reached and start == reached + 1
        if start < reached or (first[0][0].isdigit() and not follows_value and continues_code(text, start)):
            continue
        in_list = last_label if _LIST_GAP.fullmatch(text, reached, start) else None
        label = label_before(text, start) or in_list or column_label
        if not (label or _PROMISING.match(text, start)):
            continue
        if found := next(_matches(_readings(text, first, label), label), None):
            kind, reading = found
            reached, last_label = reading.end, label
            yield kind, start, reached


def _matches(readings: Sequence[Reading], label: Label | None) -> Iterator[tuple[str, Reading]]:
    rules = RULES[:1] if label is Label.OTHER else RULES  # an ID's date and checksum outweigh any label
    for last_resort, (kind, accepts), reading in product((False, True), rules, readings):
        is_readable = accepts is _is_id or reading.digits.isdigit()
        if reading.takes_list_number == last_resort and is_readable and accepts(reading):
            yield kind, reading


def _readings(text: str, first: re.Match[str], label: Label | None) -> list[Reading]:
    """Return the ways to read the digits that begin at `first`, longest first."""
    start, readings, digits = first.start(), [], ""
    begins_row = not _NUMBER_BEFORE.search(text, max(start - 9, 0), start)
    group: re.Match[str] | None = first
    while group and len(digits := digits + re.sub(r"[^\dX]", "", group[0].upper())) <= MAX_DIGITS:
        end = group.end()
        if len(digits) >= MIN_DIGITS and (not begins_code(text, end) or _second_follows(text, end, digits)):
            ends_row, in_list = not _NUMBER_AFTER.match(text, end), bool(_LIST_NUMBER.search(text, start, end + 1))
            readings.append(Reading(end, digits, _spellings(text[start:end]), label, begins_row, ends_row, in_list))
        may_have_slash = (label is Label.PHONE or first[0].lstrip("(")[0] in "+0") and _AREA_CODE.fullmatch(
            text, start, end
        )
        group = (
            (len(digits) == 17 and _CHECK_LETTER.match(text, end))
            or (may_have_slash and _AFTER_SLASH.match(text, end))
            or _NEXT_GROUP.match(text, end)
        )
    return readings[::-1]


def _second_follows(text: str, end: int, digits: str) -> bool:
    second = _SECOND_NUMBER.match(text, end)
    return bool(second and len(second["plain"] or digits) == len(digits))


def _spellings(written: str) -> tuple[str, ...]:
    written = re.sub(r"\+\s", "+", written)
    spaced = (_LINE_BREAK.sub(gap, written) for gap in (("", " ") if "\n" in written else ("",)))
    return tuple(re.sub(r"\s*-[\s-]*", "-", " ".join(spelling.split())) for spelling in spaced)
