"""Tells whether two spellings are one title: `1.2 假设空间` on the page, `假设空间` in a bookmark."""

import re
import unicodedata

from knowledge_pipeline.parsing.characters import HAN_NUMBER, NUMBER, letters_of

NUMBERING = re.compile(
    rf"[\W_]*(?:第\s*{NUMBER}\s*(?:部分|[章节篇部卷编讲课])|\(?{HAN_NUMBER}\s*[、)]"
    rf"|附录?\s*(?:{HAN_NUMBER}|\d+|[a-z]\b)|(?:chapter|part|section|appendix)\s+(?:\d+|[ivx]+|[a-z])\b"
    r"|(?:\d+|[a-z](?=\.\d))(?:[.-]\d+)*|(?:[ivx]+|[a-z])\.)"
)


def unnumbered_letters(title: str) -> str:
    """Return the letters of a title without its leading number, unless it is nothing else."""
    folded = unicodedata.normalize("NFKC", title).casefold()
    number = NUMBERING.match(folded)
    return letters_of(folded[number.end() if number else 0 :]) or letters_of(title)
