"""Finds what a document says of itself on its first and last lines: its date, its version and whether it is a draft.

A date counts by the words before it. One that the text only mentions, such as a deadline, has no such words.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from knowledge_pipeline.analysis.dates import Mention, Period, mentions_in
from knowledge_pipeline.document import Block, ParsedDocument, Table
from knowledge_pipeline.editions.titles import HAN_DRAFT, VERSION, plain_title, spaced, version_in

OPENING_PAGES, OPENING_LINES, CLOSING_LINES = 3, 60, 25
COVER_LINES = 12  # a date or a version with no label counts only so near the start
SIGNATURE_LINES = 3
LONGEST_LINE = 600  # of a longer paragraph, only the two ends are read
SHORT_LINE = 120
LOOK_BEHIND = 160

_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\W{1,2})?"
_LINK = (
    rf"(?: (?:date|on|from|as of|as from|as at|since|in|at|the|this|starting|beginning)\b){{0,3}}\W{{0,4}}{_WEEKDAY}$"
)
_FIELD = r"(?:^\W{0,4}|[.,;|(·•。] ?|\s[-–—] |\d )"  # where a label may begin
_IN_FORCE = (
    r"effective|in (?:force|effect)|valid from|applies from|with effect|(?:comes?|came|enters?) into (?:force|effect)"
)
_ISSUED = r"issued?|published|released?|revised|revision|updated?|amended|modified|adopted|approved|dated|publication"
_SELF = r"\b(?:this|these) (?!(?:means|is|was|change|rate|fee|price|year|month|week|offer)\b)"
_REPLACES = (
    r"replac|supersed|previous|former|prior|earlier|repeal|revok|withdr|expir|until|\bwhich\b|\bnext\b|\boriginal"
)
# These patterns end where the date begins.
_LABELLED = re.compile(
    rf"{_FIELD}(?:(?:last|latest|date(?: of)?(?: last)?|first|document|policy) )?(?:{_IN_FORCE}|{_ISSUED}|"
    rf"commencement){_LINK}"
    r"|(?:生效|施行|实施|执行|发布|發布|發佈|颁布|印发|签发|修订|修改|更新|编制|成文|签订|签署)(?:日期|时间|"
    r"于)?\W{0,3}$",
    re.IGNORECASE,
)
_SENTENCE = re.compile(
    rf"{_SELF}[^.;]{{0,110}}\b(?:{_IN_FORCE}|takes? effect|appl(?:y|ies) from|made|entered into|{_ISSUED}){_LINK}"
    r"|(?P<han>本[^。;,]{1,24}[自于從从] ?)$",
    re.IGNORECASE,
)
_PLAIN_LABEL = re.compile(
    rf"(?:^\W{{0,4}}|\| )(?:(?:report|meeting|invoice|release|letter) )?(?:date(?: of report)?|as (?:of|at)|"
    rf"(?:报告|会议)?日 ?期|(?:会议)?时间)(?: \([^)]*\))?\W{{0,4}}{_WEEKDAY}$",
    re.IGNORECASE,
)
_PERIOD_END = re.compile(
    r"(?:^\W{0,4}|\b(?:report|statements?|accounts|results)\W{1,3})(?:for )?(?:the )?(?:[a-z-]+ ){0,2}"
    r"(?:period|year|quarter|months|weeks) end(?:ed|ing)\W{0,3}$|^\W{0,4}截至 ?$",
    re.IGNORECASE,
)
_OF_ANOTHER = re.compile(rf"(?:{_REPLACES}|原|废止|取代|替代|下次|截止)[^.。;|]*$", re.IGNORECASE)
_HAN_IN_FORCE = re.compile(r" ?起?(?:开始|正式)?(?:施行|实施|實施|执行|生效|试行)")
_HAN_ISSUED = re.compile(r" ?(?:起?(?:施行|实施|生效|执行)|发布|印发|[^。,;]{0,60}?(?:修订|修正|通过))(?:\W|$|根据)")
_CONTINUES = re.compile(r",? (?:the|all|we|our|an?|employees|staff)\b", re.IGNORECASE)
_BESIDE_DATE = re.compile(r"\bnot approved\b|\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|[\W_]", re.IGNORECASE)
_DRAFT_LINE = re.compile(
    r"^\W{0,4}(?:(?:document )?status\W{1,3}|(?:文件|文档)?状态\W{1,3}|confidential\W{1,3})?"
    r"(?:(?:(?:working|preliminary|consultation|exposure|discussion|first|second|final|internal) )?draft"
    rf"(?= ?[^\w\s-]| [-\d]|$| (?:for|only|version|v\d|copy|not|do not|as of|dated|of \d)\b)|(?:{HAN_DRAFT})(?!\w))"
    r"|^(?:version|rev|v\d|版本).{0,30}(?:\bdraft\W*$|草[稿案])|(?-i:[-–—|(\[] ?DRAFT\W*$)"
    rf"|^this (?:[a-z]+ )?is (?:only |still )?a (?:working )?draft(?! beer)\b|^本[^。,]{{1,8}}[为是](?:{HAN_DRAFT})",
    re.IGNORECASE,
)
_VERSION_COLUMN = re.compile(r"(?:version|ver|revision|rev|issue)\b(?! date)|版[本次]", re.IGNORECASE)
_DATE_COLUMN = re.compile(
    r"(?:(?:effective|issue|revision|release) )?date$|(?:修订|生效|发布|修改)?日期$", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Statements:
    """`stated` has words that say what it is the date of. `shown` merely stands on the cover or under the signature."""

    period_end: Period | None = None
    stated: Period | None = None
    shown: Period | None = None
    version: tuple[int, ...] = ()
    is_draft: bool = False


def statements_of(parsed: ParsedDocument) -> Statements:
    first = (block for page in parsed.pages[:OPENING_PAGES] for block in page.blocks)
    opening = list(islice((line for block in first for line in _lines(block)), OPENING_LINES))
    last = [block for page in parsed.pages[-2:] for block in page.blocks[-CLOSING_LINES:]]
    closing = list(islice(_backwards(last), CLOSING_LINES))
    ends, stated, shown = list[Period](), list[Period](), list[Period]()
    bare = {*opening[:COVER_LINES], *closing[:SIGNATURE_LINES]}
    for line in dict.fromkeys(opening + closing):
        for mention in mentions_in(line):
            before = line[max(0, mention.start - LOOK_BEHIND) : mention.start]
            if _OF_ANOTHER.search(before):
                continue
            if len(line) <= SHORT_LINE and line in opening and _PERIOD_END.search(before):
                ends.append(mention.period)
            elif _is_stated(before, line[mention.end :]):
                stated.append(mention.period)
            elif _PLAIN_LABEL.search(before) or (line in bare and _stands_alone(line, mention)):
                shown.append(mention.period)
    short = [line for line in opening if len(line) <= SHORT_LINE]
    versions = (version_in(line) for line in short if VERSION.match(line.lstrip("*#( ")) or _is_imprint(line))
    return Statements(
        period_end=next(iter(ends), None),
        # A revised text keeps the day on which it first came into force, and a new one is issued before that day.
        stated=max(stated, default=None),
        shown=shown[0] if 0 < len(set(shown)) <= 2 else None,  # more are the entries of a log
        version=next(filter(None, versions), ()),
        is_draft=any(_DRAFT_LINE.search(line) for line in opening[:COVER_LINES]),
    )


def _is_stated(before: str, after: str) -> bool:
    if sentence := _SENTENCE.search(before):
        return not sentence["han"] or bool(_HAN_IN_FORCE.match(after))
    if _LABELLED.search(before):
        return not _CONTINUES.match(after)  # "Effective 1 May, the canteen closes at two" dates one rule
    return bool(re.search(r"(?:^|[(,;。 ]|根据)自?$", before) and _HAN_ISSUED.match(after))


def _stands_alone(line: str, mention: Mention) -> bool:
    return len(line) <= SHORT_LINE and mention.period.months < 12 and not _BESIDE_DATE.sub("", plain_title(line))


def _is_imprint(line: str) -> bool:
    """Whether a line gives a version among other fields, as in `Owner: HR | Version 3`."""
    return any(VERSION.fullmatch(field.strip(" .*)")) for field in re.split(r"[|,;(·•]|\. | [-–—] ", line))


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
    """Read a history of versions as its latest row, and a small table as labels with their values. Data gives none."""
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
