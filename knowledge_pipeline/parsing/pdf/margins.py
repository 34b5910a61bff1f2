"""Sets aside a page's head and foot where they repeat too seldom to be dropped, as in a file of one page."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace

from knowledge_pipeline.parsing.characters import FIGURE_CAPTION, TABLE_CAPTION
from knowledge_pipeline.parsing.pdf.geometry import height
from knowledge_pipeline.parsing.pdf.layout import PageLayout, Paragraph, Part, box_of, is_aside, texts_of
from knowledge_pipeline.parsing.pdf.running import EDGE, stands_out
from knowledge_pipeline.parsing.pdf.spelling import SENTENCE_END

SET_APART = 0.75  # lines of white space between a head or foot and the body
OUTER_EDGE = 0.06  # of the page's height; a body seldom begins so high
SMALL = 0.95  # times the body type

_NUMBERED = re.compile(r"^\W*\d{1,4}\b(?![.,)]|$)|(?:^|[\s|])\d{1,4}\W?$")
_ONLY_PAGE = re.compile(r"(?i)page 1 ?(?:of|/) ?1|第 ?1 ?页[\s,，/]*共 ?1 ?页|1 ?/ ?1")


def with_margins_aside(pages: Sequence[PageLayout], body_size: float) -> list[PageLayout]:
    """Mark heads and feet as asides. They stay in the text, but are no headings and part no paragraph."""
    counts = Counter(text for page in pages for part in page.parts if _is_at_edge(part) for text in texts_of(part))
    repeated = {text for text, count in counts.items() if count > max(1, len(pages) / 2)}
    return [_with_asides(page, body_size, repeated) for page in pages]


def _with_asides(page: PageLayout, body_size: float, repeated: Container[str]) -> PageLayout:
    inner = [box_of(part) for part in page.parts if not _is_at_edge(part) and not is_aside(part)]
    top, bottom = min((box[1] for box in inner), default=0), max((box[3] for box in inner), default=1)
    heads, body, feet = list[Part](), list[Part](), list[Part]()
    for part in page.parts:
        is_edge = isinstance(part, Paragraph) and _is_at_edge(part)
        if not (isinstance(part, Paragraph) and is_edge and _reads_as_running(part, body_size, part.text in repeated)):
            body.append(part)
        elif not _ONLY_PAGE.fullmatch(part.text):
            box = box_of(part)
            room = SET_APART * height(part.lines[0].box)
            side = heads if box[3] + room < top else feet if box[1] - room > bottom else body
            side.append(part if side is body else part._replace(aside=True))
    return replace(page, parts=[*heads, *body, *feet])


def _is_at_edge(part: Part) -> bool:
    if not isinstance(part, Paragraph) or part.aside or part.figure or len(part.lines) > 2:
        return False
    return all(not EDGE < line.depth < 1 - EDGE for line in part.lines)


def _reads_as_running(part: Paragraph, body_size: float, is_repeated: bool) -> bool:
    """Tell a head or foot from a heading or a sentence's end, which narrow margins put as near the edge."""
    line, text = part.lines[0], part.text
    if stands_out(line, body_size) or TABLE_CAPTION.match(text) or FIGURE_CAPTION.match(text):
        return False
    if line.size < SMALL * body_size or text.isdigit():
        return True
    if len(part.lines) > 1 or (line.depth < 0.5 and line.bold and not is_repeated):
        return False
    is_named = not SENTENCE_END.search(text) and bool(line.pieces or _NUMBERED.search(text))
    return is_named or is_repeated or line.depth > 0.5 or (line.depth < OUTER_EDGE and not text[0].islower())
