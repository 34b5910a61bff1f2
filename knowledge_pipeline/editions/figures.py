"""Counts the figures that differ between two editions, in the sentences and table rows that are otherwise the same."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

SENTENCE_BREAK = re.compile(r"\n|(?<=[.!?;])\s|(?<=[。！？；])")
FIGURE = re.compile(r"\d+(?:[.,]\d+)*|[零〇一二两三四五六七八九十百千万]+(?=[个]?[天日月年元倍次人%]|小时|工作日)")
CLAUSE_NUMBER = re.compile(r"^\W*\d+(?:\.\d+)*[.)、]?\s")  # it changes when a clause is put before it


@dataclass(frozen=True, slots=True)
class Differences:
    """How many figures changed, and the id of the later edition's first chunk with a change."""

    figures: int
    first_chunk: str | None


def changed_figures(earlier: Iterable[tuple[str, str]], later: Iterable[tuple[str, str]]) -> Differences:
    """Compare two editions, given as chunk ids and texts. Sentences with the same words are paired in order."""
    before, count, first = _sentences(earlier), 0, []
    for wording, uses in _sentences(later).items():
        for (place, chunk, figures), (_, _, old) in zip(uses, before.get(wording, ()), strict=False):
            if changed := sum(new != was for new, was in zip(figures, old, strict=True)):
                count += changed
                first.append((place, chunk))
    return Differences(count, min(first)[1] if first else None)


def _sentences(chunks: Iterable[tuple[str, str]]) -> dict[tuple[str, ...], list[tuple[int, str, list[str]]]]:
    found = defaultdict(list)
    for place, (chunk, text) in enumerate(chunks):
        for sentence in (CLAUSE_NUMBER.sub("", each) for each in SENTENCE_BREAK.split(text)):
            wording = tuple("".join(part.lower().split()) for part in FIGURE.split(sentence))
            if len(wording) > 1 and any(map(str.isalpha, "".join(wording))):
                found[wording].append((place, chunk, [each.replace(",", "") for each in FIGURE.findall(sentence)]))
    return found
