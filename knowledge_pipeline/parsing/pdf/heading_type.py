"""Tells a heading from other paragraphs by its type, its words and what stands around it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from knowledge_pipeline.parsing.characters import NUMBER
from knowledge_pipeline.parsing.clauses import clause_of, is_list_item
from knowledge_pipeline.parsing.pdf.bookmarks import HEADING_LINES
from knowledge_pipeline.parsing.pdf.geometry import centre_x, height, overlap_x, width
from knowledge_pipeline.parsing.pdf.layout import Grid, Line, PageLayout, Paragraph, Part, box_of
from knowledge_pipeline.parsing.pdf.running import MARGIN
from knowledge_pipeline.parsing.pdf.spelling import BULLETS, LIST_MARKER, SENTENCE_END

# Times the body type.
LARGER = 1.12
DISPLAY = 1.35  # in type this large, a short sentence is a heading too
SMALLER = 0.95
SMALLEST = 0.6
HEADING_CHARACTERS = 150
BOLD_HEADING_CHARACTERS = 100
SHORT_CHARACTERS = 60  # the limit for a heading that is neither large nor bold
PROSE_CHARACTERS = 80

# Chinese headings are often set in the body's size and weight, and known by their number alone.
CHINESE_HEADING = re.compile(
    rf"(第\s*{NUMBER}\s*[编篇章节]|[一二三四五六七八九十]+\s*、|[(（][一二三四五六七八九十]+[)）])[^，：。；]{{2,22}}"
    r"|\d{1,2}(\.\d+)* [\u4e00-\u9fff、]{2,16}"
)
NO_HEADING = re.compile(
    r"[,;，。；]$|(\. ?){4}|…{2}|[=∑∫]|@\w+\.|://|^\([^)]*\)$|_{4}"
    rf"|^[{BULLETS.removesuffix('§')}]|^[$€£¥*†]|^[\d.,]+ ?[%×xX](?!\w)"
    r"|^(?i:figure|fig\.|table|exhibit|chart|diagram|graph)\s*(?:[A-Z]?[-.]?\d|:)|^[图表]\s*\d"
    r"|^(?i:sources?|notes?|(资料|数据)?来源|注)\s*[:：]"
    r"|(?i:intentionally (?:left )?blank|left blank intentionally)|[本此]页(?:无正文|\w{0,3}(?:留白|留空|空白))"
)
LETTERS = re.compile(r"[^\W\d_]{2}|[\u3400-\u9fff]")
LOWER_CASE_WORD = re.compile(
    r"(?<![\w’'-])(?!(?:an?|and|as|at|by|for|from|in|into|of|on|or|the|to|upon|vs|versus|with|its|our|per)\b)[a-z]"
)
TWO_SENTENCES = re.compile(r"[a-z]{3}[.?!] +[A-Z]")
PAGE = re.compile(r".*\d|[ivx]+")
BARE_NUMBER = re.compile(r"(?:\d{1,2}|[IVX]{1,5})\.?")
FIRM = re.compile(r"(?i)\b(?:inc|ltd|co|corp|llc|l\.?p|n\.v|s\.a)\.$")


class Body(NamedTuple):
    """The type of a document's ordinary text."""

    size: float
    bold: bool
    italic: bool
    look: int

    @classmethod
    def of(cls, lines: Sequence[Line], size: float) -> "Body":
        types: Counter[tuple[bool, int]] = Counter()
        for line in lines:
            types[line.italic, line.look] += len(line.text)
        bold = sum(len(line.text) * (1 if line.bold else -1) for line in lines) >= 0
        return cls(size, bold, *max(types, key=types.__getitem__, default=(False, 0)))


def headings_by_type(pages: Sequence[PageLayout], body_size: float) -> Iterator[Paragraph]:
    """Yield the headings from the last to the first."""
    flows = [[part for part in page.parts if isinstance(part, Grid) or not part.aside] for page in pages]
    body = Body.of([line for flow in flows for p in flow if isinstance(p, Paragraph) for line in p.lines], body_size)
    for flow in reversed(flows):
        below = None  # the heading that follows at once
        has_table = any(isinstance(part, Grid) for part in flow)
        for before, part, after in reversed(list(zip([None, *flow], flow, [*flow[1:], None], strict=False))):
            is_alone = not (_is_next_line(before, part, body_size) or _is_next_line(part, after, body_size))
            if not (isinstance(part, Paragraph) and is_alone and _may_head(part, after)):
                continue
            ends_file = after is None and flow is flows[-1] and part.lines[0].depth > 1 - MARGIN
            if _is_heading(before, part, after, body, has_table) and not ends_file:
                if not (below is after and below and _is_kicker(part, below)):
                    yield part
                below = part


def _is_kicker(line: Paragraph, title: Paragraph) -> bool:
    """Tell whether a line only stands over a much larger title, as the name of a series or a firm does."""
    return title.lines[0].size > DISPLAY * line.lines[0].size and not clause_of(line.text)


def with_whole_titles(page: PageLayout, body_size: float) -> PageLayout:
    """Join the lines of a title that its author broke early. A longer run of such lines is a list."""
    runs: list[list[Part]] = []
    for part in page.parts:
        if runs and (_is_next_line(runs[-1][-1], part, body_size) or _is_number_of(runs[-1][-1], part, body_size)):
            runs[-1].append(part)
        else:
            runs.append([part])
    parts: list[Part] = []
    for run in runs:
        lines = [line for part in run if isinstance(part, Paragraph) for line in part.lines]
        parts += [Paragraph(lines)] if len(run) > 1 and len(lines) <= HEADING_LINES else run
    return replace(page, parts=parts)


def _is_number_of(number: Part, title: Part, body_size: float) -> bool:
    """Tell whether a chapter's number stands on a line of its own over the title."""
    if not (isinstance(number, Paragraph) and isinstance(title, Paragraph) and BARE_NUMBER.fullmatch(number.text)):
        return False
    if any(part.aside or part.figure or part.heading or part.lines[0].ocr for part in (number, title)):
        return False
    is_large = min(number.lines[0].size, title.lines[0].size) >= DISPLAY * body_size
    return is_large and title.text[0].isupper() and not clause_of(title.text) and -0.5 < _gap(number, title) < 2


def _is_next_line(above: Part | None, below: Part | None, body_size: float) -> bool:
    """Tell whether one paragraph in large type follows another with no more space than lines have."""
    if not (isinstance(above, Paragraph) and isinstance(below, Paragraph)) or above.lines[-1].size < LARGER * body_size:
        return False
    if any(part.aside or part.figure or part.heading for part in (above, below)) or LIST_MARKER.match(below.text):
        return False
    a, b = above.lines[-1], below.lines[0]
    is_alike = (a.size, a.bold, a.italic, a.look) == (b.size, b.bold, b.italic, b.look) and not a.ocr
    return is_alike and overlap_x(a.box, b.box) > 0 and -0.5 < _gap(above, below) < 0.5 and not clause_of(b.text)


def _may_head(paragraph: Paragraph, after: Part | None) -> bool:
    text, last = paragraph.text, paragraph.lines[-1]
    if paragraph.figure or len(paragraph.lines) > HEADING_LINES or len(text) > HEADING_CHARACTERS:
        return False
    if NO_HEADING.search(text) or not LETTERS.search(text) or (last.pieces and PAGE.fullmatch(last.pieces[-1])):
        return False
    if not isinstance(after, Paragraph) or abs(last.size - after.lines[0].size) > 0.3:
        return True
    # The first line of a paragraph may be all bold, if its opening words are.
    is_full = width(last.box) > 0.97 * max(width(line.box) for line in after.lines) and len(after.lines) > 1
    return not (is_full and TWO_SENTENCES.search(text) and _gap(paragraph, after) < 0.6)


def _is_heading(before: Part | None, paragraph: Paragraph, after: Part | None, body: Body, has_table: bool) -> bool:
    text, line = paragraph.text, paragraph.lines[0]
    scale = line.size / body.size
    if text[-1] == "." and not _is_title_with_stop(paragraph, after, scale):
        return False
    if text[-1] == "." and scale < LARGER and _ends_sentence(before, paragraph):
        return False
    if scale >= LARGER:
        if text.islower() and scale < DISPLAY and text.isascii():
            return False
        if text.split()[0].islower() and text[0].isascii() and len(text) > SHORT_CHARACTERS:
            return False  # the rest of a sentence from the page before
        return text[-1] not in ":：" or len(text) <= SHORT_CHARACTERS or _is_title_case(text)
    if (
        scale < SMALLEST
        or len(text) > BOLD_HEADING_CHARACTERS
        or text[0].islower()
        or len(line.pieces) > 2
        or line.mono
    ):
        return False
    if not body.bold and all(each.bold for each in paragraph.lines):
        if scale < SMALLER:
            return has_table and _titles_table(before, paragraph, after)
        return text[-1] not in ":：" or clause_of(text) is not None or _leads_in(paragraph, after)
    if scale < SMALLER:
        return False
    return bool(CHINESE_HEADING.fullmatch(text)) or _opens_prose(before, paragraph, after, body)


def _is_title_case(text: str) -> bool:
    return not LOWER_CASE_WORD.search(text) and any(map(str.isupper, text))


def _is_title_with_stop(paragraph: Paragraph, after: Part | None, scale: float) -> bool:
    """Tell `Item 1. Business.` from a sentence that is only stressed, and from the name of a firm."""
    text = paragraph.text
    if len(text) > BOLD_HEADING_CHARACTERS or FIRM.search(text):
        return False
    if _is_title_case(text) and not (text.isupper() and len(text) > SHORT_CHARACTERS):
        return scale >= LARGER or _is_plain(after)
    is_over_text = isinstance(after, Paragraph) and LARGER * after.lines[0].size < paragraph.lines[0].size
    return scale >= DISPLAY and is_over_text and text[0].isupper() and not TWO_SENTENCES.search(text)


def _ends_sentence(before: Part | None, paragraph: Paragraph) -> bool:
    return isinstance(before, Paragraph) and before.text[-1].islower() and abs(_gap(before, paragraph)) < 0.5


def _is_plain(part: Part | None) -> bool:
    return isinstance(part, Paragraph) and not all(line.bold for line in part.lines)


def _leads_in(paragraph: Paragraph, after: Part | None) -> bool:
    """Tell `Procedure:` over its text from a sentence that ends in a colon, and from a label with a short value."""
    if after is None or len(paragraph.text) > SHORT_CHARACTERS or paragraph.lines[0].pieces:
        return False
    is_name = _is_title_case(paragraph.text) or len(paragraph.text.split()) <= 4
    has_text = isinstance(after, Grid) or len(after.text) > SHORT_CHARACTERS or is_list_item(after.text)
    return is_name and has_text and _gap(paragraph, after) > -0.5


def _titles_table(before: Part | None, paragraph: Paragraph, after: Part | None) -> bool:
    """Tell whether a centred line titles the table below it. A financial statement's title may be in small type."""
    is_short = isinstance(before, Paragraph) and len(before.text) <= HEADING_CHARACTERS
    if is_short and isinstance(before, Paragraph) and before.lines[0].size > DISPLAY * paragraph.lines[0].size:
        return False  # the table has a heading already
    is_centred = all(abs(centre_x(line.box) - 0.5) < 0.02 for line in paragraph.lines)
    is_over_table = after is not None and (isinstance(after, Grid) or after.lines[0].size <= paragraph.lines[0].size)
    return is_centred and is_over_table and _is_title_case(paragraph.lines[0].text)


def _opens_prose(before: Part | None, paragraph: Paragraph, after: Part | None, body: Body) -> bool:
    """Tell whether a short line stands alone over prose, marked by italics, capitals, its font or its colour."""
    text, line = paragraph.text, paragraph.lines[0]
    if len(paragraph.lines) > 1 or len(text) > BOLD_HEADING_CHARACTERS or line.pieces or text[-1] in ".:：":
        return False
    if not isinstance(after, Paragraph) or after.figure or len(after.text) < PROSE_CHARACTERS:
        return False
    first, below = after.lines[0], _gap(paragraph, after)
    if first.text[0].islower() or first.size > 1.02 * line.size or overlap_x(line.box, first.box) <= 0:
        return False
    if not -0.5 < below < 2.5 or not text[0].isalnum() or (is_list_item(text) and is_list_item(after.text)):
        return False
    is_top = before is None or _gap(before, paragraph) < -1
    if before is not None and not is_top and _gap(before, paragraph) < max(below - 0.1, 0.4):
        return False
    is_marked = (
        (line.italic and not (first.italic or body.italic))
        or (line.look and line.look not in (first.look, body.look))
        or (text.isupper() and not after.text.isupper())
    )
    if is_marked:
        return len(text) <= SHORT_CHARACTERS or _is_title_case(text)
    has_ended = is_top or isinstance(before, Grid) or bool(before and SENTENCE_END.search(before.text))
    words = text[clause.end :] if (clause := clause_of(text)) else text
    is_name = _is_title_case(words) and len(words) <= SHORT_CHARACTERS and not any(map(str.isdigit, words))
    return has_ended and is_name and not line.ocr and abs(line.box[0] - min(each.box[0] for each in after.lines)) < 0.01


def _gap(above: Part, below: Part) -> float:
    """Return the white space between two parts, in lines."""
    line = next(part.lines[0] for part in (above, below) if isinstance(part, Paragraph))
    return (box_of(below)[1] - box_of(above)[3]) / (height(line.box) or 1)
