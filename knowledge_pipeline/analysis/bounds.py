"""Tells whether a passage sets a limit or a range for a quantity that a query gives.

`Staff with 10 to 20 years of service` answers a question about 12 years, although it lacks that number.
"""

import re

from knowledge_pipeline.analysis.dates import periods_in
from knowledge_pipeline.analysis.numerals import NUMBER_WORD
from knowledge_pipeline.analysis.spelling import fold

_CURRENCIES = (r"£|gbp|pounds?", r"€|eur|euros?", r"\$|usd|dollars?|美元", r"[¥￥]|rmb|cny|yuan|元|块")
_UNIT_AFTER = re.compile(r"[ -]?个?(%|[a-z]{2,}|[\u4e00-\u9fff])")
_NUMBER = rf"(?:\d[\d,.]*|\b{NUMBER_WORD}\b|[一二两三四五六七八九十百千万]+)"
_LIMIT_BEFORE = (
    r"\b(?:over|above|under|below|within|after|from|between|up to|than|at (?:least|most)|exceed\w*|cap(?:ped at| of)|"
    r"(?:limit(?:ed)?|maximum|minimum)(?: is| of| to)?)|[<>≤≥]=?|满|超过|不足|[少低高大小多]于|最[多高少低]|[上下]限为?"
)
_LIMIT_AFTER = r"(?:or|and) (?:more|less|fewer|over|above|under|below|longer)\b|\+|[及或]?以[上下内]|起"
_RANGE = r"[-–—~～至到]|to\b"


def is_bounded_in(text: str, query: str, number: str) -> bool:
    """Say whether the text has a limit or a range in the unit that the query gives this number."""
    before, _, after = fold(query).lower().partition(number.lower())
    if periods_in(number + after[:1]) or not (unit := _unit(before, number, after)):
        return False
    amount = rf"(?:(?:{unit}) ?{_NUMBER}|{_NUMBER}[ -]?个?(?:{unit}))"
    bound = rf"(?:{_LIMIT_BEFORE}) ?{amount}|{amount} ?(?:{_LIMIT_AFTER})|{_NUMBER}\S? ?(?:{_RANGE}) ?{amount}"
    return bool(re.search(bound, text.lower()))


def _unit(before: str, number: str, after: str) -> str:
    """Return a pattern for the unit beside the number, or "" if it has none."""
    found = _UNIT_AFTER.match(number.lower().lstrip("0123456789,.") + after)
    word = found[1] if found else ""
    for currency in _CURRENCIES:
        if re.search(rf"(?:{currency}) ?$", before) or re.fullmatch(currency, word):
            return currency
    return word and re.escape(word.removesuffix("s")) + "s?"
