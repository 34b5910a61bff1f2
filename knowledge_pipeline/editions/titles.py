"""Reads the marks that tell one edition's title or file name from another's: versions, drafts, copies and dates."""

import re
import unicodedata

from knowledge_pipeline.analysis.dates import period_of, without_dates
from knowledge_pipeline.analysis.numerals import number_of

_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_FIGURES = r"\d{1,6}(?:\.\d{1,6}){0,3}"
VERSION = re.compile(
    rf"(?:(?<![a-z\d])(?:v|(?:version|ver|revision|rev|edition)\.?(?: no\.?| number)?[ :-]{{0,3}}v?)|"
    rf"版[本次]号?[ :]{{0,3}}v?)"
    rf"(?P<figures>{_FIGURES})(?![a-z\d]|[-/]\d\d?[-/]\d)版?"
    rf"|\b(?P<ordinal>{'|'.join(_ORDINALS)}|\d\d?(?=st|nd|rd|th))(?:st|nd|rd|th)? (?:edition|revision|version)\b"
    r"|第 ?(?P<han>[一二三四五六七八九十]{1,3}|\d\d?) ?(?:版|次修[订正])|(?<![\d.])(?P<dotted>\d\d?\.\d\d?)版"
    r"|\brev(?:ision)?[ .:-]{1,2}(?P<letter>(?-i:[A-H]))\b",
    re.IGNORECASE,
)
HAN_DRAFT = "(?:(?:公开)?征求意见|徵求意見|讨论|討論|送审|送審|报批|审议|评审|修改|草|初)稿|草案"
# "Draft" is also a beer, a cheque, a current of air, a ship's depth, a choice of players and a verb.
_DRAFT = (
    r"(?<!\bto )(?<!\b(?-i:a)(?! (?-i:DRAFT)) )(?<!\bthe )(?<!bank )(?<!demand )(?<!sight )"
    r"(?<!nfl )(?<!nba )(?<!forced )(?<!induced )"
    r"\bdraft(?![a-z]|[ -](?:beers?|ales?|cider|horses?|picks?|surveys?|marks?|fans?|angles?|excluders?|proofing)\b)"
)
_PROPOSED = r"(?<=[-(] )proposed\W*$|\(proposed\)"
_DRAFT_TITLE = re.compile(rf"{_DRAFT}|{_PROPOSED}|\bwip\b|(?:{HAN_DRAFT})(?![箱纸的])", re.IGNORECASE)
WITHDRAWN = r"superseded|obsolete|withdrawn|repealed|retired|expired|do not use|已?(?:作废|废止|失效)"
_WITHDRAWN_TITLE = re.compile(rf"(?:^|[-(\[【] ?)(?:{WITHDRAWN}) ?(?:$|[-)\]】])|(?<= )(?:{WITHDRAWN})$", re.IGNORECASE)
# A notice that issues a rule is an edition of that rule, and a company's name before a title is no part of it.
_AROUND_TITLE = re.compile(
    r"^.{0,30}关于(?:修订并?)?(?:印发|发布|颁布|下发)《|》.{0,8}的通知|^\w{2,16}?(?:有限(?:责任)?公司|集团)(?!\w{0,6}公司)(?=\w{4})"
)
_MARKS = re.compile(
    rf"\bcopy(?: \(\d+\))? of\b|{_DRAFT}(?: for (?:comments?|review|discussion|consultation|approval))?|\(\d{{1,2}}\)"
    rf"|(?:修订)?(?:{HAN_DRAFT})(?![箱纸])|副本|复件|(?:最终|最新|正式|修订|修改|更新|终|定|旧|新)[版稿]本?|"
    rf"修[订正](?=\W|$)|\b[试暂]行\b"
    r"|(?-i:\b(?:FINAL|OLD|NEW)\b(?! [A-Z]{2}))|\b(?:revised|updated|amended|wip)\b|"
    rf"{_PROPOSED}|{_WITHDRAWN_TITLE.pattern}",
    re.IGNORECASE,
)
# These are marks only at the end or in brackets: "Final exam rules" and "New hire guide" keep their first word.
_LAST_MARKS = re.compile(
    r"(?:\b(?:final|copy(?: \d\d?)?|old|new|latest|current|approved|signed|clean|backup|archived?|edition|version|rev|"
    r"revision|effective|as of|for|of|from)\b[^\w(]{0,9}\(?){1,6}(?:\)|$)",
    re.IGNORECASE,
)
_DATED = re.compile(r"\0(?:版本?|度)?")
_LOOSE_PUNCTUATION = re.compile(r"[(\[【〔][\W_]{0,20}?[)\]】〕]|(?<!\S)[-–—,.:;|(]+(?!\S)|(?<!\S)[-.]+|[-,.(]+(?!\S)")


def spaced(text: str) -> str:
    """Return a title or a file's stem with plain characters, and with spaces for its underscores."""
    text = unicodedata.normalize("NFKC", text)
    return " ".join(re.sub(r"(?<=\d)_(?=\d)", "-", text).replace("_", " ").split())


def version_in(text: str) -> tuple[int, ...]:
    """Return (2, 1) for `v2.1`, and (3,) for `third edition`, `第三版` or `Rev. C`. `Version 2024` is a date."""
    for match in VERSION.finditer(text):
        if word := (match["ordinal"] or "").lower():
            return (int(word) if word.isdecimal() else _ORDINALS.index(word) + 1,)
        if match["han"] or match["letter"]:
            return (int(number_of(match["han"])) if match["han"] else ord(match["letter"]) - ord("A") + 1,)
        if not period_of(figures := match["figures"] or match["dotted"]):
            return tuple(map(int, re.sub(r"(?:\.0+)+$", "", figures).split(".")))  # 2.0 is 2
    return ()


def _unless_dated(version: re.Match[str]) -> str:
    """Drop a version mark, but keep the figures of `v2025-03`, which are then removed as a date."""
    return f" {version['figures']}" if period_of(version["figures"] or "") else " "


def is_draft_title(text: str) -> bool:
    return bool(_DRAFT_TITLE.search(spaced(text)))


def is_withdrawn_title(text: str) -> bool:
    return bool(_WITHDRAWN_TITLE.search(spaced(text)))


def plain_title(text: str) -> str:
    """Return a title or a file's stem without what differs between editions. Other numbers stay, as in `P-200`."""
    text = _DATED.sub(" ", without_dates(VERSION.sub(_unless_dated, spaced(text)), "\0"))
    text = _MARKS.sub(" ", _AROUND_TITLE.sub("", text))
    text = _LAST_MARKS.sub(lambda found: ")" * found[0].endswith(")"), " ".join(text.split()))
    return " ".join(_LOOSE_PUNCTUATION.sub(" ", text).split())
