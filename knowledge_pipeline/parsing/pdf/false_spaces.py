"""Removes false spaces from headings, such as the one in `Balance Shee t`.

A link's anchor inside a word makes some converters print a real space there. Nothing on the page tells it from a true
one, so the evidence is the document's own vocabulary.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from knowledge_pipeline.parsing.pdf.layout import Line, PageLayout, Paragraph, Part, texts_of

HEADING_CHARACTERS = 150
PROVEN_SPACES = 2  # after so many proven false spaces, a stray last letter is joined without proof

_WORD = re.compile(r"(?<![\w'’-])[A-Za-z]+(?![\w'’-])")
_PAIR = re.compile(r"(?<![\w'’-])([A-Za-z]+) (?=([A-Za-z]+)(?![\w'’-]))")


def without_false_spaces(pages: Sequence[PageLayout], body_size: float) -> list[PageLayout]:
    parts = [part for page in pages for part in page.parts]
    titles = [line.text for part in parts for line in _titles(part, body_size)]
    pairs = Counter(pair for text in titles for pair in _PAIR.findall(text) if _has_one_case("".join(pair)))
    words = Counter(word.lower() for part in parts for text in texts_of(part) for word in _WORD.findall(text))

    def is_word(fragment: str, pair: tuple[str, str]) -> bool:
        return len(fragment) > 1 and words[fragment.lower()] > pairs[pair]

    false = set()
    for pair in pairs:
        head, tail = pair
        # One true word may lose its last letter (`Flow s`), but `Form S` and `are a` stay as they are.
        is_stray = not is_word(head, pair) or (len(tail) == 1 and tail.islower() and tail != "a")
        if words[(head + tail).lower()] and is_stray and not is_word(tail, pair) and head not in "aAI":
            false.add(pair)
    if len(false) >= PROVEN_SPACES:
        false |= {(a, b) for a, b in pairs if a.istitle() and len(b) == 1 and b != "a" and not is_word(a, (a, b))}
    if not false:
        return list(pages)

    def mended(part: Part) -> Part:
        if not isinstance(part, Paragraph) or not (own := _titles(part, body_size)):
            return part
        return part._replace(lines=[_joined(line, false) if line in own else line for line in part.lines])

    return [replace(page, parts=list(map(mended, page.parts))) for page in pages]


def _titles(part: Part, body_size: float) -> list[Line]:
    """Return the lines that could be a heading: bold, large, or a short paragraph of their own."""
    if not isinstance(part, Paragraph) or len(part.text) > HEADING_CHARACTERS:
        return []
    is_alone = len(part.lines) == 1 and not part.text.endswith(".") and part.text[0].isupper()
    return [line for line in part.lines if (is_alone or line.bold or line.size > body_size) and not line.mono]


def _has_one_case(word: str) -> bool:
    return len(word) > 3 and (word.isupper() or word[1:].islower())


def _joined(line: Line, false: set[tuple[str, str]]) -> Line:
    return line._replace(text=_PAIR.sub(lambda pair: pair[1] if pair.groups() in false else pair[0], line.text))
