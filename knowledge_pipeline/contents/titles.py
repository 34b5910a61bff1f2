"""Tells whether two spellings are one title: `1.2 假设空间` on the page, `假设空间` in a bookmark."""

import re
import unicodedata

_HAN_NUMBER = "[〇零一二三四五六七八九十百]+"
NUMBERING = re.compile(
    rf"[\W_]*(?:第\s*(?:{_HAN_NUMBER}|\d+)\s*(?:部分|[章节篇部卷编讲课])|\(?{_HAN_NUMBER}\s*[、)]"
    rf"|附录?\s*(?:{_HAN_NUMBER}|\d+|[a-z]\b)|(?:chapter|part|section|appendix)\s+(?:\d+|[ivx]+|[a-z])\b"
    r"|(?:\d+|[a-z](?=\.\d))(?:[.-]\d+)*|(?:[ivx]+|[a-z])\.)"
)


def title_key(title: str) -> str:
    """The letters and digits of a title, whatever their width and case."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", title).casefold()))


def unnumbered_key(title: str) -> str:
    """The same without a leading number, unless the title is nothing else."""
    folded = unicodedata.normalize("NFKC", title).casefold()
    number = NUMBERING.match(folded)
    return title_key(folded[number.end() if number else 0 :]) or title_key(title)
