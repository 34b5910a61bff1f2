"""Dates a document by the best available evidence, and gives no date when in doubt."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from knowledge_pipeline.analysis.dates import Period, mentions_in, moment_of, period_of, periods_in, with_year_first
from knowledge_pipeline.document import BlockKind, PageKind, ParsedDocument
from knowledge_pipeline.editions.statements import COVER_LINES, LONGEST_LINE, SHORT_LINE, statements_of
from knowledge_pipeline.editions.titles import (
    HAN_DRAFT,
    WITHDRAWN,
    is_draft_title,
    is_withdrawn_title,
    plain_title,
    spaced,
    version_in,
)

DateSource = Literal["tag", "text", "name", "mail", "properties"]

_SUFFIX = re.compile(r"\.[a-z][a-z\d]{1,7}$", re.IGNORECASE)
_REPORT = re.compile(
    r"\b(?:reports?|results|earnings|accounts|financial statements|10-?[kq]|20-?f|fy\d*|fiscal)\b|报告|"
    r"[年季月周财]报|总结|决算",
    re.IGNORECASE,
)
# What scanners, cameras and backups call their files and folders. The date in such a name is that of the copy.
_COPIED = re.compile(
    r"(?<![a-z])(?:scan(?:ned)?|camscanner|img|dsc|screen ?shot|backup|export(?:ed)?|download(?:ed)?|printed)(?![a-z])"
    r"|扫描|截[图屏]|备份|导出|微信图片",
    re.IGNORECASE,
)
_MINUTES = re.compile(r"\bminutes\b|\bmeeting (?:notes|record)\b|纪要|会议记录", re.IGNORECASE)
_REVISED = re.compile(r"\b(?:revised|amended|updated|consolidated)\b|修[订正]", re.IGNORECASE)
_NOT_ITS_OWN = re.compile(r"(?:\b(?:to|by|until|since|before|after|due|expires?|vision|born)\W|[至到])$", re.IGNORECASE)
_DRAFT_STATUS = re.compile(
    rf"(?:\w+ )?draft|wip|in (?:review|progress)|under review|proposed|pending|unapproved|{HAN_DRAFT}|待审[核批]|未定稿"
)
_WITHDRAWN_STATUS = re.compile(rf"{WITHDRAWN}|replaced|archived|inactive|已?归档")
_ARCHIVE = re.compile(
    r"\W*(?:archived?s?|old(?: versions)?|previous(?: versions)?|旧版?本?|旧文件|历史(?:版本)?|[归存]档)", re.IGNORECASE
)
_FINAL_STATUS = re.compile(
    r"final|approved|published|released|issued|signed|adopted|active|current|effective|in force|"
    r"正式[版稿]?|[定终]稿|最终版|已?(?:发布|批准|生效)|现行|有效"
)
_STATUSES = (_DRAFT_STATUS, _WITHDRAWN_STATUS, _FINAL_STATUS)


@dataclass(frozen=True, slots=True)
class Dating:
    """A document's date, version and status.

    `time` is the time at which a mail was sent. `is_report` says that `date` is the period that the document reports
    on, or its end, and not the day from which it applies. `labels` are the periods in its name and title, which may be
    fiscal. `is_withdrawn` says that it is marked as no longer in force.
    """

    date: Period | None = None
    date_from: DateSource | None = None
    time: datetime | None = None
    is_report: bool = False
    labels: tuple[Period, ...] = ()
    version: tuple[int, ...] = ()
    is_draft: bool = False
    is_withdrawn: bool = False
    is_minutes: bool = False


def dating_of(name: str, parsed: ParsedDocument) -> Dating:
    """Date a document by what it states, then by its name, then by its properties. A mail has its header's date."""
    if parsed.thread or "from" in parsed.metadata:
        return _of_mail(parsed.metadata.get("date", ""))
    *folders, stem = map(spaced, _SUFFIX.sub("", name).split("/"))
    said, titles = statements_of(parsed), _titles(parsed)
    stem = with_year_first(stem, said.is_day_first)
    named = None if _COPIED.search(stem) else _named(stem) or _of_folders(folders)
    titled = next(filter(None, map(_titled, titles)), None)
    evidence: list[tuple[Period | None, DateSource]] = [
        (said.period_end or said.stated or said.shown, "text"),
        (named, "name"),
        (titled, "text"),
        (None if 1 in parsed.scan_pages else period_of(parsed.date), "properties"),
    ]
    date, source = next(((date, source) for date, source in evidence if date), (None, None))
    # A name or a title may be more precise than the text, or date the revision of a text that keeps its first date.
    for (other, other_source), text in zip(evidence[1:3], (stem, " ".join(titles)), strict=True):
        if (
            date
            and other
            and date != other
            and (date.holds(other) or (date.end <= other.start and _REVISED.search(text)))
        ):
            date, source = other, other_source
    months = date.months if date and date in (named, titled) else 0
    labels = [period for text in (stem, *titles) for period in periods_in(text) if not _COPIED.search(text)]
    return Dating(
        date=date,
        date_from=source,
        is_report=bool(said.period_end or (months and any(map(_REPORT.search, (stem, *titles))))) or months in (3, 6),
        labels=tuple(dict.fromkeys(labels)),
        version=version_in(stem) or said.version or next(filter(None, map(version_in, titles)), ()),
        is_draft=said.is_draft
        or any(map(is_draft_title, (stem, *titles)))
        or any(is_draft_title(folder.rstrip("sS")) and not plain_title(folder.rstrip("sS")) for folder in folders),
        is_withdrawn=said.is_withdrawn
        or any(map(is_withdrawn_title, (*folders, stem, *titles)))
        # The latest report may be in an archive folder too, so the folder counts only if no date is stated.
        or (source in (None, "properties") and any(map(_ARCHIVE.fullmatch, folders))),
        is_minutes=any(map(_MINUTES.search, (stem, *titles))),
    )


def with_tags(dating: Dating, tags: Mapping[str, str]) -> Dating:
    """Let the tags `date`, `status` and `version` overrule the document. Values that cannot be read are ignored."""
    text, status, version = (spaced(tags.get(key, "")) for key in ("date", "status", "version"))
    if date := period_of(text):
        tagged = _of_mail(text)
        if not (dating.date_from == "mail" and (tagged.date, tagged.time) == (dating.date, dating.time)):
            labels = (date,) if date.months else dating.labels
            dating = replace(dating, date=date, date_from="tag", time=tagged.time, labels=labels)
    is_draft, is_withdrawn, is_final = (bool(each.fullmatch(status.lower())) for each in _STATUSES)
    if is_draft or is_withdrawn or is_final:
        dating = replace(dating, is_draft=is_draft, is_withdrawn=is_withdrawn)
    if numbers := version and (version_in(version) or version_in(f"rev {version}")):
        dating = replace(dating, version=numbers)
    return dating


def _of_mail(header: str) -> Dating:
    date, moment = period_of(header), moment_of(header)
    return Dating(date, "mail" if date else None, moment and moment.replace(tzinfo=moment.tzinfo or UTC))


def _titles(parsed: ParsedDocument) -> list[str]:
    """Return the title and the first heading. A title that the cover does not show may be that of an older edition."""
    blocks = [block for page in parsed.pages[:1] for block in page.blocks[:COVER_LINES]]
    heading = next((block.text for block in blocks if block.kind is BlockKind.HEADING), "")
    is_shown = "".join(parsed.title.split()) in "".join("".join(each.text[:LONGEST_LINE] for each in blocks).split())
    if parsed.page_kind is PageKind.SHEET:  # the heading is only the sheet's name, and the title is above the table
        heading = next((block.text for block in blocks[:2] if block.kind is BlockKind.PARAGRAPH), "")
    titles = dict.fromkeys((parsed.title if is_shown else "", heading))
    return [spaced(text) for text in titles if 0 < len(text) <= 2 * SHORT_LINE]


def _named(text: str) -> Period | None:
    """Return the most precise period in a name, and the first of `2023-2024`."""
    periods = [each.period for each in mentions_in(text) if not _NOT_ITS_OWN.search(text[: each.start])]
    return min(periods, key=lambda period: period.months, default=None)


def _of_folders(folders: list[str]) -> Period | None:
    """Return the period in the nearest folder's name. A day is ignored, since it mostly dates a delivery or backup."""
    periods = () if any(map(_COPIED.search, folders)) else map(period_of, reversed(folders))
    return next((period for period in periods if period and period.months), None)


def _titled(title: str) -> Period | None:
    """Return the period in `Price list 2025` or `2024 annual report`. In `The 2008 crisis` it is only the subject."""
    period = _named(title)
    if period is None or _REPORT.search(title):
        return period
    first, *_, last = 2 * mentions_in(title)
    is_at_edge = not (plain_title(title[: first.start]) and plain_title(title[last.end :]).strip(")"))
    return period if is_at_edge and not re.search(r"\b(?:of|in) $", title[: first.start]) else None
