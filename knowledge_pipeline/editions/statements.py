"""Finds what a document says about itself in its first and last lines: its date, its version and its status.

The words before a date show whether it is the document's own. A deadline, for example, is not.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from knowledge_pipeline.analysis.dates import Period, has_day_first, mentions_in, with_year_first
from knowledge_pipeline.document import Block, PageKind, ParsedDocument, Table
from knowledge_pipeline.editions.titles import HAN_DRAFT, VERSION, WITHDRAWN, plain_title, spaced, version_in

OPENING_PAGES, OPENING_LINES, CLOSING_LINES = 3, 60, 25
COVER_LINES = 20  # a date with no label, a period or a mark of a draft counts only so near the start
STAMP_LINES = 8  # further down, "Expired" may be an entry of a list
SIGNATURE_LINES = 3
LONGEST_LINE = 600  # only the ends of a longer paragraph are read
SHORT_LINE = 120
LOOK_BEHIND = 160
LABEL_LENGTH = 24
DATES_IN_LINE = 12

# The words before a date. Each of these patterns ends where the date begins.
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
_COLON = rf"\W{{0,4}}(?:{_WEEKDAY}\W{{1,2}})?$"
_LINK = rf"(?: by [^.;,]{{1,40}}?)?(?:[ :]{{1,2}}(?:date|on|from|as|of|at|since|in|the|this|starting)\b){{0,4}}{_COLON}"
_IN_FORCE = r"effective|in(?:to)? (?:force|effect)|valid|with effect|takes? effect|appl(?:y|ies|icable) from"
_ISSUED = (
    r"issued|published|released|revised|reviewed|updated|amended|consolidated|modified|edited|adopted|approved|"
    r"enacted|dated"
)
_ISSUE = "issue|publication|release|revision|update|lastmod|approval|enactment|commencement"
_LABEL = (
    rf"(?:(?:last|latest|most recently|for|date(?: of)?(?: last)?|first|document|policy) )?(?:{_IN_FORCE}|{_ISSUED}|"
    rf"{_ISSUE})"
)
# A label opens a line or a field. On the cover it may follow a few words, such as a title, but never prose.
_LABELLED_LATER = re.compile(
    rf"^(?:\S+ ){{0,6}}?(?:\S*[.,;\d)] |[-–—(] ?){_LABEL}{_LINK}"
    rf"|^(?:(?!(?:is|are|was|were|be|not)\b)\w+ ){{1,4}}(?:{_IN_FORCE}){_LINK}",
    re.IGNORECASE,
)
_LABELLED = re.compile(
    rf"(?:^\W{{0,4}}|[|·•] ?|^.{{0,100}}\d[.,;] ){_LABEL}{_LINK}"
    rf"|\b(?-i:(?=[A-Z])){_LABEL}(?: date| on| from)?: ?$"
    r"|(?:生效|施行|实施|實施|执行|发布|發布|發佈|颁布|印发|签发|修订|修訂|修改|更新|编制|成文|签订|签署)"
    r"(?:日期|时间|(?=:))\W{0,3}$|(?:^|最后|最近)(?:更新|修订|发布)于? ?$|^有效期\W{0,2}自?$",
    re.IGNORECASE,
)
_SENTENCE = re.compile(
    r"(?:^the (?:policy|handbook|manual|procedure|rules|agreement)\b|^(?:agreement|contract) (?:no\b\.?|number)|"
    r"\b(?:this|these) "
    r"(?!(?:means|is|was|change|increase|rate|fee|price(?! list)|year|month|week|offer)\b))[^.;]{0,130}"
    rf"\b(?:{_IN_FORCE}|made|entered into|{_ISSUED}){_LINK}"
    r"|(?P<han>(?<![成基样版资])本(?![次条款项]|公司[^。;,]{0,2}[自于从])[^。;]{1,30}[自于於從从] ?)$",
    re.IGNORECASE,
)
_PLAIN_LABEL = re.compile(
    r"(?:^\W{0,4}|[|·•] ?|\d )(?:(?:report|meeting|invoice|letter) )?"
    rf"(?:date|created|as (?:of|at)|(?:报告|会议)?日 ?期|会议时间|meeting (?:of|held on)|"
    rf"minutes of .{{0,40}}(?:held )?on){_COLON}|"
    rf"\bdate of report(?: \([^)]*\))?{_COLON}",
    re.IGNORECASE,
)
_PERIOD_END = re.compile(
    r"(?:^\W{0,4}(?:for )?|\b(?-i:F)or |\b(?:report|statements?|accounts|results)\W{1,3}(?:for )?)(?:the )?"
    r"(?:[a-z-]+ ){0,2}(?:period|year|quarter|months|weeks) end(?:ed|ing)\W{0,3}$|"
    r"^\W{0,4}(?:截至|报告期|reporting period)\W{0,2}$",
    re.IGNORECASE,
)
_ANOTHER = (
    r"replac|supersed|previous|former|prior|earlier|repeal|revok|withdr|expir|until|deadline|birth|"
    r"\b(?:which|that|next|due|original(?:ly)?)\b|原(?![则材料])|废止|取代|替代|下次|截止|出生|到期"
)
# In "This policy replaces that of 2023 and takes effect on …", the second date is the document's own.
_OF_ANOTHER = re.compile(
    rf"(?:{_ANOTHER})(?:(?!(?:\band|,) (?:is|takes?|comes?|applies|shall|will)\b|,自|,本)[^.。;|])*$", re.IGNORECASE
)

# The words after a date.
_HAN_IN_FORCE = re.compile(r" ?起?(?:开始|正式)?(?:施行|实施|實施|执行|生效|试行|发布|(?:在\w{1,12})?签[订署])")
_HAN_ISSUED = re.compile(
    r" ?(?:起?(?:施行|实施|生效|执行)|发布|印发|[^。,;]{0,60}?(?:修订|修正|通过))(?:[^\w,]|$|根据)"
)
_PROSE_GOES_ON = re.compile(
    r",? (?:the|all|we|our|an?|is|was|are|were|has|employees|staff)\b|"
    r", (?!this |these |\w+ (?:by|on|in|from|\d))[a-z]+ [a-z]|"
    r",[^\x00-~]",
)
_BYLINE = re.compile(
    rf"\bnot(?: yet)?(?: approved|$)|\b{_WEEKDAY}|[\W_]|^(?:作者|编制人?|author):\S{{1,20}}|"
    rf"^\S{{2,24}}(?:公司|[部室局厅处院]|(?:委员|董事)会|中心|政府)$",
    re.IGNORECASE,
)

_DRAFT_LINE = re.compile(
    r"^\W{0,4}(?:(?:document )?status\W{1,3}|(?:文件|文档)?状态\W{1,3}|confidential\W{1,3})?"
    r"(?:(?:(?:working|preliminary|consultation|exposure|discussion|first|second|final|internal) )?draft"
    rf"(?= ?[^\w\s-]| [-\d]|$| (?:for|only|version|v\d|copy|not|do not|as of|dated|of \d)\b)|(?:{HAN_DRAFT})(?!\w))"
    r"(?! ?[:=] ?(?:false|no|[\d.]+ ?(?:m|ft))\b|, (?-i:[a-z])(?!ot |ersion))|"
    r"^(?:version|rev|v\d|版本).{0,30}(?:\bdraft\W*$|草[稿案])|"
    r"(?-i:[-–—|(\[] ?DRAFT\W*$)"
    rf"|^this (?:[a-z]+ )?is (?:only |still )?a (?:working )?draft(?! beer)\b|^本[^。,]{{1,8}}[为是](?:{HAN_DRAFT})",
    re.IGNORECASE,
)
_WITHDRAWN_LINE = re.compile(
    rf"^\W{{0,4}}(?:status\W{{1,3}}|(?:文件|文档)?状态\W{{1,3}}|this \w+ (?:is|has been) |本\w{{1,4}}(?=已))?"
    rf"(?:{WITHDRAWN})(?:\W*$| ?[-–—,.;(]| by\b(?!\W*(?:$|n/?a\b|none\b)))",
    re.IGNORECASE,
)
_PLACE_AND_DATE = re.compile(r"^[A-Z][a-z]+(?: [A-Z][a-z]+)?, (?=\d)")  # as under a signature
_VERSION_COLUMN = re.compile(r"(?:version|ver|revision|rev|issue)\b(?! date)|版[本次]", re.IGNORECASE)
_DATE_COLUMN = re.compile(
    r"(?:(?:effective|issue|revision|release) )?date$|(?:修订|生效|发布|修改)?日期$", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Statements:
    """What a document says. A `stated` date has a label, and a `shown` one stands on the cover or by the signature."""

    period_end: Period | None = None
    stated: Period | None = None
    shown: Period | None = None
    version: tuple[int, ...] = ()
    is_draft: bool = False
    is_withdrawn: bool = False
    is_day_first: bool | None = None


def statements_of(parsed: ParsedDocument) -> Statements:
    first = (block for page in parsed.pages[:OPENING_PAGES] for block in page.blocks)
    opening = list(islice((line for block in first for line in _lines(block)), OPENING_LINES))
    last = [block for page in parsed.pages[-2:] for block in page.blocks[-CLOSING_LINES:]]
    closing = list(islice(_backwards(last), CLOSING_LINES))
    is_day_first = has_day_first("\n".join((*opening, *closing)))
    opening, closing = ([with_year_first(line, is_day_first) for line in lines] for lines in (opening, closing))
    signature = closing[:SIGNATURE_LINES] if parsed.page_kind is not PageKind.SHEET else []
    cover, lines = opening[:COVER_LINES], [*opening, *reversed(closing)]
    ends, stated, shown = list[Period](), list[Period](), list[Period]()
    for line, above in dict(zip(lines, ["", *lines], strict=False)).items():
        for start, end, period in mentions_in(line)[:DATES_IN_LINE]:
            before, after = line[max(0, start - LOOK_BEHIND) : start], line[end:]
            if not before and len(above) < LABEL_LENGTH and not mentions_in(above):  # a label may have its own line
                before = f"{above} " if re.search(f"(?i){_ANOTHER}|^{_LABEL}", above) else ""
            if _OF_ANOTHER.search(before):
                continue
            if _is_stated(before, after, is_on_cover=line in cover):
                stated.append(period)
            elif _PROSE_GOES_ON.match(after):
                continue
            elif line in cover and _PERIOD_END.search(before):
                ends.append(period)
            elif _PLAIN_LABEL.search(before) or (
                line in cover + signature
                and _is_bare(_PLACE_AND_DATE.sub("", line) if line in signature else line, period)
            ):
                shown.append(period)
    short = [line for line in opening if len(line) <= SHORT_LINE]
    versions = map(_version_of, short)
    return Statements(
        period_end=next(iter(ends), None),
        # The latest date wins: a revision follows the first date, and the day of effect follows the day of issue.
        stated=max(stated, default=None),
        shown=shown[0] if 0 < len(set(shown)) <= 2 else None,  # more are the entries of a log
        version=next(filter(None, versions), ()),
        is_draft=any(_DRAFT_LINE.search(line) for line in cover),
        is_withdrawn=any(_WITHDRAWN_LINE.search(line) for line in cover[:STAMP_LINES] if line in short),
        is_day_first=is_day_first,
    )


def _is_stated(before: str, after: str, is_on_cover: bool) -> bool:
    if sentence := _SENTENCE.search(before):
        return not sentence["han"] or bool(_HAN_IN_FORCE.match(after))
    if _LABELLED.search(before) or (is_on_cover and _LABELLED_LATER.search(before)):
        return not _PROSE_GOES_ON.match(after)  # "Effective 1 May, the canteen closes at two" dates one rule
    return bool(re.search(r"(?:^|[(,;。 ]|根据)自?$", before) and _HAN_ISSUED.match(after))


def _is_bare(line: str, period: Period) -> bool:
    """Whether a line, or a field of it, has nothing but a date, and perhaps a version or who signs."""
    if len(line) > SHORT_LINE:
        return False
    field = next((each for each in re.split(" [|·•] ", line) if mentions_in(each)), line)
    is_telling = period.months <= 1 or re.search("(?i)edition|版", field)  # a lone year may be a column's heading
    return bool(is_telling) and not _BYLINE.sub("", plain_title(field))


def _version_of(line: str) -> tuple[int, ...]:
    """Return a version that is a field of its own, as in `Owner: HR | Version 3`, and is no part of a sentence."""
    found = VERSION.search(line)
    before, after = (line[: found.start()], line[found.end() :]) if found else ("", "")
    is_field = re.search(r"(?:^|[|,;.(·•*–—-]) ?$|^(?:document|文件|文档) ?$", before, re.IGNORECASE)
    return (
        version_in(found[0])
        if found and is_field and not re.match(r" (?!draft|final|dated|issued)[a-z]", after)
        else ()
    )


def _backwards(blocks: list[Block]) -> Iterator[str]:
    for block in reversed(blocks):
        yield from reversed(list(_lines(block, from_end=True)))


def _lines(block: Block, from_end: bool = False) -> Iterator[str]:
    lines: Iterable[str]
    if block.table:
        lines = _table_lines(block.table)
    elif from_end:
        lines = (line[-LONGEST_LINE:] for line in block.text.rsplit("\n", CLOSING_LINES)[-CLOSING_LINES:])
    else:
        lines = block.text.split("\n", OPENING_LINES)[:OPENING_LINES]
    return filter(None, (spaced(line[:LONGEST_LINE]) for line in lines))


def _table_lines(table: Table) -> Iterator[str]:
    """Turn a version history into its latest row, and a small table into `label: value` lines. Skip data tables."""
    header = [spaced(cell[:SHORT_LINE]) for cell in table.header]
    version, day = (next((n for n, cell in enumerate(header) if each.match(cell)), None) for each in _COLUMNS)
    if version is not None and day is not None and table.rows and len(table.rows) <= OPENING_LINES:
        row = max(table.rows, key=lambda row: (version_in(f"v{row[version].lstrip('vV')}"), row[day]))
        if version_in(number := f"Version {row[version]}"):
            yield from (number, f"Revised {row[day]}")
            return
    if len(table.rows) == 1 and len(header) > 2:
        yield from (f"{label}: {value}" for label, value in zip(header, table.rows[0], strict=True))
    if len(table.rows) <= COVER_LINES and len(header) <= 4:
        for row in table.all_rows:
            yield from (": ".join(filter(None, row[start : start + 2])) for start in range(0, len(row), 2))


_COLUMNS = (_VERSION_COLUMN, _DATE_COLUMN)
