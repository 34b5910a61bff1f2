"""Parts the entries of a tightly set table, whose columns are little farther apart than its words."""

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise

from knowledge_pipeline.parsing.characters import IS_UNSPACED
from knowledge_pipeline.parsing.pdf.phrases import Phrase, phrase_of
from knowledge_pipeline.parsing.pdf.tables.entries import PREFIXES
from knowledge_pipeline.parsing.pdf.tables.gate import MARKER
from knowledge_pipeline.parsing.pdf.words import Word

NARROW_GAP = 0.4  # ems; a space is narrower, unless its line is justified
FLUSH = 0.3  # points
AGREEING_LINES = 3  # two can be chance

DECIMAL = re.compile(r"\d+\.\d")


def parted_at_narrow_gaps(lines: Sequence[Sequence[Phrase]]) -> list[list[Phrase]]:
    """Cut an entry where the other lines have white space too, if its own gap is wide or ends where a column begins."""
    rows = [[word for entry in line for word in entry.words] for line in lines]
    lefts = [[word.rect[0] for word in row] for row in rows]
    starts = [entry.rect[0] for line in lines[1:] for entry in line[1:]]

    def is_divide(before: Word, word: Word, in_header: bool) -> bool:
        is_flush = in_header and sum(abs(start - word.rect[0]) < FLUSH for start in starts) >= 0.7 * (len(lines) - 1)
        if not (is_flush or _is_wide(before, word)) or word.face.mono or IS_UNSPACED.match(word.text):
            return False
        x, clear, crossed = (before.rect[2] + word.rect[0]) / 2, 0, 0
        for row, edges in zip(rows, lefts, strict=True):
            if (n := bisect(edges, x)) and (n < len(row) or x < row[-1].rect[2]):
                is_clear = row[n - 1].rect[2] <= x and (row[n] is word or _is_wide(row[n - 1], row[n]))
                clear, crossed = clear + is_clear, crossed + (not is_clear)
        return clear >= max(AGREEING_LINES, 3 * crossed)

    def parts(entry: Phrase, in_header: bool) -> list[Phrase]:
        words = entry.words
        first = 2 if words[0].text in PREFIXES or MARKER.fullmatch(words[0].text) else 1
        cuts = [n for n in range(first, len(words)) if is_divide(words[n - 1], words[n], in_header)]
        cuts = [n for n in cuts if words[n - 1].text not in PREFIXES and any(map(str.isalnum, words[n].text))]
        return [phrase_of(words[a:b]) for a, b in pairwise([0, *cuts, len(words)])] if cuts else [entry]

    return [[part for entry in line for part in parts(entry, number == 0)] for number, line in enumerate(lines)]


def _is_wide(before: Word, word: Word) -> bool:
    gap = (word.rect[0] - before.rect[2]) / max(word.size, before.size)
    return gap > NARROW_GAP or (gap > NARROW_GAP / 2 and all(DECIMAL.match(each.text) for each in (before, word)))
