"""Reads which time or edition a question means. Most questions name none, and then nothing is set."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from knowledge_pipeline.analysis.dates import Period, mentions_in
from knowledge_pipeline.analysis.numerals import number_of
from knowledge_pipeline.editions.titles import HAN_DRAFT, is_draft_title, spaced, version_in

LONGEST_QUESTION = 1000  # anything after this many characters is pasted text
FURTHEST_YEAR = 15  # a number more than this many years ahead is a target or an amount

_ISSUE = r"(?:edition|version|revision|release|filing|report|10-?[kq]|quarter|(?:reporting |fiscal )?period|year)"
_RULE = r"(?:polic(?:y|ie)|rule|handbook|manual|guideline|procedure|contract|agreement|term|price list|regulation|one)"
_EDITION = rf"(?:[\w-]+ ){{0,2}}(?:edition|version|revision|{_RULE})s?\b"
_HAN_RULE = "(?:版|制度|规定|政策|办法|标准|规则|手册|合同|条例|流程)"
_CHANGE = r"(?:chang|evol[vu]|var(?:y|ie)|shift|fluctuat|develop|gr[eo]w|differ|compar|progress|mov)[a-z]*"
_LATEST = (
    r"\b(?:(?<!at the )latest(?! (?:time|date|day|possible|i|we|you)\b)|most recent(?:ly)?|newest|currently|"
    r"at present|presently|nowadays|right now|"
    r"at the moment|"
    r"up[ -]to[ -]date (?:version|edition)|in (?:force|effect) (?:now|today)|(?:now|today)\W*$|"
    rf"last (?:quarterly |annual )?(?:report|filing|10-?[kq]|reported)|new (?:edition|version|policy|rules)|"
    r"(?:the|our|its|their|my|your|"
    r"'s) current(?! (?:assets?|liabilit|ratio|portion|account|maturit|tax|draw|rating|limit|"
    r"flow|through|in\b|of\b|is\b|at\b|and\b|to\b|for\b|\W|$))|"
    rf"current (?:edition|version|{_RULE})s?\b)|最新|现行|現行|目前|当前|现在|如今|新版|修订后|"
    rf"最近的(?:报告|[季年财]报)|最近一[期个次份版年季]"
)
_PREVIOUS = (
    rf"\b(?:previous|old|older|prior|former|earlier|superseded|preceding|outdated) {_EDITION}|"
    rf"\bused? to be\b(?! \w+ed\b)|"
    r"\b(?:previous|prior|preceding) (?:quarterly |annual )?(?:report|filing|10-?[kq])\b|\b(?:previously|formerly)\W*$|"
    rf"\bbefore the (?:current|latest|new|(?:\w+ )?(?:change|update|revision))\b|[旧舊老]版|[上前]一?个?版|"
    rf"(?:旧|原来|以前|之前|原先)的?\w{{0,4}}{_HAN_RULE}|"
    r"修[订改]前|(?:以前|原来|原先)是|^(?:以前|原先)"
)
_NEXT = (
    rf"\b(?:upcoming|forthcoming|future) {_EDITION}|\bnext (?:edition|version|revision|policy)\b|"
    rf"\bnot yet in (?:force|effect)|"
    r"\bonce it (?:takes effect|comes into force)|下一?个?版|即将(?:生效|实施|施行|执行|发布)|尚未生效"
)
_ACROSS = (
    r"\bover (?:time|the years)\b|\b(?:year|quarter) (?:by|to) (?:year|quarter)\b|"
    rf"\b(?:these|those|all(?: the| of the)?) (?:[\w-]+ )?{_ISSUE}s\b|"
    rf"\b(?:over|across|throughout|between|during) (?:the |all )?(?!the |"
    rf"first )(?:[\w-]+ ){{0,2}}{_ISSUE}s\b(?<!years)|"
    r"\b(?:each|every) (?:edition|version|revision|report(?:ing|ed) (?:period|quarter))\b|"
    r"\breported (?:periods|quarters)\b|(?:\bthe|\bits|\btheir|'s) (?:quarterly (?:reports|filings)|10-?[kq]s)\b|"
    rf"\b(?:over|across|throughout) the report(?:ing|ed) \w+|"
    rf"\b(?:over|in) (?:recent|the (?:last|past) \w+) (?:years|quarters)\b|"
    rf"\b(?:to|with|from|against|than|and|versus|vs\.?) (?:the |its |those (?:of|in) )?(?:previous|prior|earlier|"
    rf"older|past|old) "
    rf"(?:ones?|editions?|versions?|(?:[\w-]+ )?{_ISSUE}s)\b|\bold and (?:the )?new\b|\b(?:revision|version) history\b|"
    r"\b(?:was|were|did) .{1,80} (?:in|for) each (?:of the )?quarter|\beach of the (?:\w+ )?quarters\b|"
    r"历年|歷年|逐年|历次|历版|各个?(?:版本|季度|年度)|这几个?(?:年|季度|版)|近[几三五两]年|新旧|(?:变化|变动)趋势"
)
# These ask for every edition unless the question names one, which then reports the change itself.
_CHANGED = (
    r"\bhow (?:has|have|did) .{1,120}\b(?:changed?|evolved?|trended|shifted|varied)\b|"
    r"\btrends (?:in|of|be|can)\b|\btrend (?:of|over)\b|"
    r"\bwhat(?: has| have|'s)? (?:been )?changed\b|\b(?:has|have) (?!to\b).{1,80} changed\W*$|"
    r"(?:什么|哪些|何|怎样的?)(?:变化|改动|变动|调整)|(?:如何|怎么|怎样)变化|[改变]了(?:什么|哪些)|趋势|演变|"
    r"[改变]过[吗没]"
)
_WHAT_IS_NEW = (
    rf"\bwhat(?: has| have|'s| is)? (?:changed|new|different)\b|{_CHANGE} .{{0,60}}\bsince\b|"
    rf"(?:什么|哪些|何)(?:变化|改动|不同|区别)"
)
_COMPARED = rf"\b(?:{_CHANGE}|versus|vs|between)\b|变化|变动|区别|不同|差[异别]|[对相]比|比较"
_PROPOSED = rf"\bproposed {_EDITION}|\b(?:the|a|latest) draft(?! (?:beer|of (?:the|a) (?:ship|vessel)))\b|{HAN_DRAFT}"
_AS_VERB = r"^\W*draft (?:an?|the|me)\b|\b(?:i|we|you|to|please|should|must|can) draft\b"

_OF_THE_ASKER = (
    r"\bi (?:joined|started|was (?:hired|born)|have (?:been|worked))\b[^,.;?]{0,30}\0|\0\w?(?:入职|出生|加入)"
)

_STEPS = {"last": -1, "previous": -1, "this": 0, "next": 1, "前": -2, "去": -1, "上": -1, "今": 0, "本": 0, "这": 0}
_STEPS |= {"明": 1, "下": 1}
_RELATIVE = (
    r"(?<!\bthe )(?<!\bits )(?<!over to )(?<!forward to )(?<!into )(?<!until )"
    r"\b(?P<step>last|this|next) (?:fiscal |financial )?(?P<unit>year|quarter|month)\b(?:'s)?"
    r"|\b(?P<count>\d\d?|a|one|two|three|four|five) years? ago\b"
    r"|(?P<year>(?<![之以目提此当])前|(?<![过失除减])去|(?<!如)今|(?<![说证声表注写列到至])明)年(?![龄限假薪金报])"
    r"|(?<![以成基样版文账线之到至])(?P<han>[上本这下])一?个?(?P<han_unit>季度|年度|月(?!度))"
)
_MONTHS_IN = {"year": 12, "quarter": 3, "month": 1, "年度": 12, "季度": 3, "月": 1}
# In "Q1 and Q2 2023" or "2023年一季度和二季度", both quarters are of the one year that is written.
_PART = r"\bq[1-4]\b|第?[一二三四1-4]季度|[上下]半年"
_JOIN = r" ?(?:and|to|or|with|vs\.?|versus|,|[-和与到至、比]) ?"


@dataclass(frozen=True, slots=True)
class Intent:
    """The editions that a question asks for. `is_across` asks for each of them, or for each of `periods`."""

    periods: tuple[Period, ...] = ()
    version: tuple[int, ...] = ()
    is_latest: bool = False
    is_previous: bool = False
    is_next: bool = False
    wants_draft: bool = False
    is_across: bool = False


def intent_of(query: str, today: date) -> Intent:
    text = spaced(query[:LONGEST_QUESTION]).replace("’", "'")
    version, text = version_in(text), text.lower()

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, text))

    periods = _periods(text, today)
    is_latest, is_previous, is_next = says(_LATEST), says(_PREVIOUS), says(_NEXT)
    names_one = len(periods) == 1 or is_latest or is_previous or bool(version)
    is_across = (
        says(_ACROSS)
        or (not names_one and says(_CHANGED))
        or ((len(periods) > 1 or (is_previous and (is_latest or bool(periods)))) and says(_COMPARED))
        or (names_one and says(_WHAT_IS_NEW) and says(rf"\bsince\b|{_EDITION}|{_HAN_RULE}"))
    )
    return Intent(
        periods=periods,
        version=version,
        is_latest=is_latest and not (is_across or is_next or says(r"\bbefore the (?:current|latest|new)")),
        is_previous=is_previous and not (is_across or says("[年月日][之以]前")),
        is_next=is_next,
        wants_draft=("draft" in text and not says(_AS_VERB) and is_draft_title(text)) or says(_PROPOSED),
        is_across=is_across,
    )


def _periods(text: str, today: date) -> tuple[Period, ...]:
    text = re.sub(_RELATIVE, lambda found: _written_out(found, today), text)
    periods = []
    for start, end, period in mentions_in(text):
        if period.start.year > today.year + FURTHEST_YEAR or re.search(_OF_THE_ASKER, f"{text[:start]}\0{text[end:]}"):
            continue
        if text.endswith(("before ", "prior to "), 0, start) or re.match("[之以]前", text[end:]):
            period = _last_before(period)
        year = period.start.year
        before = re.search(f"({_PART}){_JOIN}$", text[max(0, start - 20) : start])
        after = re.match(rf"{_JOIN}({_PART})(?! ?(?:of )?(?:fy|\d))", text[end:])
        parts = [f"{year}年{each[1]}" for each in (before, after) if each and period.months in (3, 6)]
        periods += [period, *(each.period for part in parts for each in mentions_in(part))]
    return tuple(sorted(set(periods)))


def _last_before(period: Period) -> Period:
    if period.months:
        return Period.of_months(period.start.year, period.start.month - period.months, period.months)
    return Period.of_day(period.start - timedelta(days=1))


def _written_out(found: re.Match[str], today: date) -> str:
    """Write `last year` as a year, so that `Q3 last year` and `去年三月` are read like any other date."""
    step = (
        -int(number_of(found["count"]) or 1)
        if found["count"]
        else _STEPS[found["step"] or found["year"] or found["han"]]
    )
    months = _MONTHS_IN[found["unit"] or found["han_unit"] or "year"]
    period = Period.of_months(today.year, (today.month - 1) // months * months + 1 + step * months, months)
    return str(period) if found[0].isascii() else f" {period}{'年' if months == 12 else ' '}"
