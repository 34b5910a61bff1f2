"""Formats a number with a spreadsheet's format code, such as `#,##0.00;(#,##0.00)`. See also `date_formats`."""

import math
import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from knowledge_pipeline.parsing.office.sheets.date_formats import SYSTEM_FORMATS, is_date_field, shown_date
from knowledge_pipeline.parsing.office.sheets.rows import Rounded

Tokens = tuple[str, ...]

TOKEN = re.compile(
    r'"[^"]*"?|\[[^\]]*\]|[\\_*].|general|G/通用格式|AM/PM|A/P|上午/下午|E[+-]|y+|m+|d+|h+|s+|a{3,4}|e+|.',
    re.IGNORECASE | re.DOTALL,
)
CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)\]")
COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
# What each digit placeholder shows when there is no digit for it.
PADDING = {"0": "0", "#": "", "?": ""}
GENERAL = frozenset({"general", "g/通用格式", "@"})
NO_DIGITS = re.compile(r"\D+")
LONGEST_CODE = 255  # Excel's own limit
EXACT = Context(prec=1_000, rounding=ROUND_HALF_UP)


def shown_number(saved: str, code: str = "General", from_1904: bool = False) -> str:
    """Return the text for a number as a file saves it. Whatever is no number is returned as it is."""
    try:
        number = float(saved)
    except ValueError:
        return saved
    if not math.isfinite(number):
        return saved
    if code == "General" or len(code) > LONGEST_CODE:
        return _general(number)
    tokens, signed = _section(_sections(code), number)
    if _is_date(tokens):
        return shown_date(number, tokens, _literal, from_1904) or _general(number)
    text = " ".join(_formatted(abs(number), tokens).split())
    text = "-" + text if signed and number < 0 and re.search("[1-9]", text) else text
    if not PADDING.keys() & tokens or _shows_all(text, number):  # a format with no digit conceals its number
        return text
    return Rounded.of(text, float(f"{number:.15g}"))


def _shows_all(text: str, number: float) -> bool:
    """Tell whether a text has all digits of a number, and its sign. Some formats mark a loss by colour alone."""
    shown, own = (NO_DIGITS.sub("", each).strip("0") for each in (text, f"{number:.14e}".partition("e")[0]))
    return shown == own and (number >= 0 or "-" in text or "(" in text)


def _general(number: float) -> str:
    """Show ten digits, as a wide column does, or more where an account number or the cents would be lost."""
    return format(number or 0, ".10G" if abs(number) < 1e8 else ".15G")


@lru_cache(maxsize=1_024)
def _sections(code: str) -> tuple[Tokens, ...]:
    code = next((system for mark, system in SYSTEM_FORMATS.items() if code.lower().startswith(mark)), code)
    sections: list[list[str]] = [[]]
    for token in TOKEN.findall(code or "General"):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    # A last section with `@` is the one for text.
    if len(sections) > 1 and "@" in sections[-1]:
        sections.pop()
    return tuple(map(tuple, sections[:3]))


@lru_cache(maxsize=1_024)
def _is_date(tokens: Tokens) -> bool:
    """Tell whether a format code is for dates. In `0.0 m` the letter is only a unit."""
    return is_date_field(next((token for token in tokens if token in PADDING or is_date_field(token)), ""))


@lru_cache(maxsize=1_024)
def _condition(tokens: Tokens) -> re.Match[str] | None:
    return next(filter(None, map(CONDITION.fullmatch, tokens)), None)


def _section(sections: tuple[Tokens, ...], number: float) -> tuple[Tokens, bool]:
    """Return the format's section for a number, and whether a minus sign must still be added."""
    if any(map(_condition, sections)):
        for tokens in sections:
            test = _condition(tokens)
            if test is None or COMPARISONS[test[1]](number, float(test[2])):
                return tokens, not (test and test[1].startswith("<") and float(test[2]) <= 0)
        return ("General",), True
    if number < 0 and len(sections) > 1:
        return sections[1], False
    return sections[2 if number == 0 and len(sections) > 2 else 0], True


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "[*":
        return ""
    return {'"': token.strip('"'), "\\": token[1:], "_": " "}.get(token[0], token)


def _formatted(number: float, tokens: Tokens) -> str:
    places = [index for index, token in enumerate(tokens) if token in PADDING]
    if not places:
        return "".join(_general(number) if token.lower() in GENERAL else _literal(token) for token in tokens)
    if "/" in tokens[places[0] :] and tokens[tokens.index("/", places[0]) - 1] in PADDING:
        return _fraction(number, tokens, places[0])
    # Excel keeps 15 digits, and so rounds 2.675 up.
    exact = Decimal(f"{number:.15g}").scaleb(2 * tokens.count("%"))
    marker = next((index for index, token in enumerate(tokens) if token.upper() in ("E+", "E-")), None)
    return _fixed(exact, tokens) if marker is None else _scientific(exact, tokens, marker)


@lru_cache(maxsize=1_024)
def _fixed_layout(tokens: Tokens) -> tuple[Tokens, Tokens, bool, int]:
    """Return the tokens around the point, whether digits are grouped, and by how many thousands to divide."""
    places = [index for index, token in enumerate(tokens) if token in PADDING] or [0]
    point = tokens.index(".") if "." in tokens else len(tokens)
    last_whole = max((index for index in places if index < point), default=0)
    grouped = "," in tokens[places[0] : last_whole]
    thousands = tokens[last_whole:].count(",")
    whole, decimals = (tuple(token for token in side if token != ",") for side in (tokens[:point], tokens[point + 1 :]))
    return whole, decimals, grouped, thousands


def _fixed(number: Decimal, tokens: Tokens) -> str:
    before, after, grouped, thousands = _fixed_layout(tokens)
    precision = sum(token in PADDING for token in after)
    rounded = number.scaleb(-3 * thousands).quantize(Decimal(1).scaleb(-precision), context=EXACT)
    whole, _, decimals = f"{rounded:f}".partition(".")
    digits = iter(decimals.rstrip("0"))
    tail = "".join(next(digits, PADDING[token]) if token in PADDING else _literal(token) for token in after)
    return _whole(whole.lstrip("0"), before, grouped) + ("." if tail[:1].isdigit() else "") + tail


def _whole(digits: str, tokens: Tokens, grouped: bool = False) -> str:
    """Fill placeholders from the right. The first takes all the digits that are left."""
    first = next((index for index, token in enumerate(tokens) if token in PADDING), None)
    if first is None:
        return "".join(map(_literal, tokens)) + digits
    digits = digits.zfill(tokens.count("0"))
    if grouped and digits:
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)
    pieces = []
    for index, token in reversed(list(enumerate(tokens))):
        if token in PADDING:
            cut = 0 if index == first else -1
            digits, taken = digits[:cut], digits[cut:]
            pieces.append(taken)
        else:
            pieces.append(_literal(token))
    return "".join(reversed(pieces))


def _scientific(number: Decimal, tokens: Tokens, marker: int) -> str:
    before, after, _, _ = _fixed_layout(tokens[:marker])
    step = max(1, sum(token in PADDING for token in before))
    if step == 1:
        # Rounding comes first, since 9.999 may become 10.
        number = Context(prec=1 + sum(token in PADDING for token in after), rounding=ROUND_HALF_UP).plus(number)
    exponent = number.adjusted() // step * step if number else 0
    sign = "-" if exponent < 0 else tokens[marker][1].strip("-")
    mantissa = _fixed(number.scaleb(-exponent), tokens[:marker])
    return f"{mantissa}E{sign}{_whole(str(abs(exponent)), tokens[marker + 1 :])}"


def _fraction(number: float, tokens: Tokens, first: int) -> str:
    bar = tokens.index("/", first)
    end = next((at for at in range(bar + 1, len(tokens)) if tokens[at] not in "0123456789#?"), len(tokens))
    below = "".join(tokens[bar + 1 : end])
    if below.isdecimal() and int(below):
        numerator, denominator = round(Fraction(number) * int(below)), int(below)
    else:
        numerator, denominator = Fraction(number).limit_denominator(10 ** max(1, len(below)) - 1).as_integer_ratio()
    text = f"{numerator}/{denominator}"
    if any(token not in PADDING for token in tokens[first:bar]):
        whole, rest = divmod(numerator, denominator)
        text = f"{whole or ''} {rest}/{denominator}" if rest else str(whole)
    return "".join((*map(_literal, tokens[:first]), text, *map(_literal, tokens[end:])))
