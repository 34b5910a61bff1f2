"""Reads the numbers that begin the clauses of contracts, rules and manuals, and the marks that begin list items."""

import re
from typing import NamedTuple

from knowledge_pipeline.parsing.characters import HAN_NUMBER, NUMBER

_SPELLED = (
    r"(?i:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:-\w+)?)"
)
_FIGURE = r"\d{1,3}[A-Z]{0,2}"
_ORDINAL = rf"(?:{_FIGURE}|[IVXLC]+|[A-Z]|{_SPELLED})\b"
# What may follow the first part, as in `4.2.1`, `A.3`, `7.1.(2)`, `3.8.Guidance.1` or `Part 5.Chapter 1.22`.
_PARTS = rf"(?P<parts>(?:\.(?:{_FIGURE}\b|[A-Z][A-Za-z]{{0,11}}(?:[ ]?\d{{1,3}})?\b|\(\w{{1,4}}\))){{0,8}})"
# No lower-case word may follow the number: `Chapter 2 explains` and `2.5 million` begin sentences.
_END = r"(?:[.:)]?(?:\t\s*|\s*$)|(?:[.:)]|\s?[–—-])?\s+(?![\sa-z])|[.:、．：]?(?=[^\x00-\u2e7f]))"
_HAN_END = r"[\s:：、]*"

# From the outermost to the innermost.
_STYLES = tuple(
    re.compile(rf"\s*{pattern}")
    for pattern in (
        rf"(?P<label>(?i:book|part|volume)\s+{_ORDINAL}{_PARTS}){_END}",
        rf"(?P<label>第\s*{NUMBER}\s*(?:部分|[卷编編篇部](?![^\s:：、]))){_HAN_END}",
        rf"(?P<label>(?i:chapter|appendix|annex|schedule)\s+{_ORDINAL}{_PARTS}){_END}",
        rf"(?P<label>第\s*{NUMBER}\s*(?:[章回](?![^\s:：、])|章(?=[^，。]{{1,15}}$))){_HAN_END}",
        rf"(?P<label>第\s*{NUMBER}\s*[节節](?![^\s:：、])){_HAN_END}",
        rf"(?P<label>(?i:article)\s+{_ORDINAL}{_PARTS}){_END}",
        rf"(?P<label>第\s*{NUMBER}\s*[条條](?:之{HAN_NUMBER})?)(?![第规規所的和至、]){_HAN_END}",
        rf"(?P<label>(?:(?i:section|clause|rule)\s+|§\s*){_ORDINAL}{_PARTS}){_END}",
        rf"(?P<label>{HAN_NUMBER})、\s*",
        r"(?P<label>[IVX]{1,5})\.\s+(?![\sa-z])",
        rf"(?P<label>[(（]{HAN_NUMBER}[)）])\s*",
        rf"(?P<label>(?:\d{{1,3}}[A-Z]?\b|[A-Z]{{1,4}}\d{{0,2}}(?=\.[A-Z]?\d)){_PARTS}){_END}",
    )
)
HAN, _, HAN_BRACKETED, DECIMAL = range(len(_STYLES))[-4:]  # these have no word such as `Article`
_ITEM = re.compile(
    r"\s*(?:[-–*+]\s|[•◦▪■□●○◆►▶➢✓·①-⑳]|(?:\d{1,3}|[a-zA-Z]|[ivx]{2,4})(?:\.\s|[)）、])|\d{1,3}\.[一-鿿]"
    rf"|[(（](?:\d{{1,3}}|[a-zA-Z]{{1,2}}|[ivx]{{2,5}}|{HAN_NUMBER})[)）])"
)


class Clause(NamedTuple):
    """The number that begins a text. `depth` is the count of dots in it, and `end` is where the words begin."""

    label: str
    style: int
    depth: int
    end: int

    @property
    def rank(self) -> tuple[int, int]:
        """The place in the outline's hierarchy. An outer clause has a lower rank."""
        return self.style, self.depth

    @property
    def is_named(self) -> bool:
        """Whether a word such as `Article` or `条` says what is counted."""
        return self.style < HAN

    def holds(self, inner: "Clause") -> bool:
        """Tell whether the other clause can be a part of this one, as 4.2.1 is of 4.2 and of `Article 4`."""
        return self.style < inner.style or (self.style == inner.style and inner.label.startswith(f"{self.label}."))

    @property
    def may_be_item(self) -> bool:
        """Whether the items of an ordinary list are numbered like this too."""
        return not (self.is_named or self.depth)


def clause_of(text: str) -> Clause | None:
    for style, pattern in enumerate(_STYLES):
        if found := pattern.match(text):
            return Clause(found["label"], style, (found.groupdict().get("parts") or "").count("."), found.end())
    return None


def is_list_item(text: str) -> bool:
    return bool(_ITEM.match(text))


def marker_end(text: str) -> int:
    """Return where the words begin after a clause's number or an item's mark, or 0 if the text has neither.

    A bare number is no marker without a tab, since a wrapped line may begin with `12 March`.
    """
    clause = clause_of(text)
    if clause and not (clause.label.isdecimal() and text[: clause.end].strip(" ") == clause.label):
        return clause.end
    item = _ITEM.match(text)
    return len(text) - len(text[item.end() :].lstrip()) if item else 0
