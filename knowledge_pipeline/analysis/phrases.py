"""The phrases that a query puts in quotes."""

import re
from dataclasses import dataclass

from knowledge_pipeline.analysis.terms import certain_terms

MAX_PHRASES = 8
MAX_CHARACTERS = 300
QUOTED = re.compile(r'(?<![\d])"([^"]+)"|“([^“”]+)”|„([^“”]+)[“”]|「([^「」]+)」|『([^『』]+)』|«([^«»]+)»')
WORDING = re.compile(r"\S\s+\S|\w{4}|[^\x00-\u2e7f]{2}")  # a quoted letter or digit is not a phrase
ALIKE = ("'’‘", "-‐‑–—", '"“”', ",，", ":：", "(（", ")）")
UNSPACED_FROM = "\u2e80"  # Chinese and Japanese, where a line may break between any two characters


@dataclass(frozen=True, slots=True)
class Phrase:
    """`pattern` is a regular expression for Postgres. A chunk that matches it has all the `terms`."""

    pattern: str
    terms: frozenset[int]


def phrases_in(query: str) -> list[Phrase]:
    quoted = (found[found.lastindex or 0].strip()[:MAX_CHARACTERS] for found in QUOTED.finditer(query))
    wordings = list(dict.fromkeys(filter(WORDING.search, quoted)))[:MAX_PHRASES]
    return [Phrase(_pattern(wording), frozenset(certain_terms(wording))) for wording in wordings]


def _pattern(wording: str) -> str:
    """Match the wording in any case and across line breaks, but not inside a longer word."""
    wording = " ".join(wording.split())
    before, after = (end.isalnum() and end < UNSPACED_FROM for end in (wording[0], wording[-1]))
    return "(?<![A-Za-z0-9])" * before + "".join(map(_character, wording)) + "(?![A-Za-z0-9])" * after


def _character(character: str) -> str:
    """Return a character's pattern. It has both cases, since Postgres folds case only by the database's locale."""
    if character == " ":
        return "[\\s\u00a0]+"
    forms = next((group for group in ALIKE if character in group), {character, character.lower(), character.upper()})
    escaped = "".join(sorted(form if form.isalnum() else f"\\U{ord(form):08x}" for form in forms if len(form) == 1))
    return f"[{escaped}]" + "\\s*" * (character >= UNSPACED_FROM)
