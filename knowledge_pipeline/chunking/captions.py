"""Finds the text that says what a table holds: its caption, unit and period, and the short notes below it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from knowledge_pipeline.chunking.sections import LEADER, PlacedBlock
from knowledge_pipeline.chunking.splitting import SENTENCE, spans
from knowledge_pipeline.parsing.characters import FIGURE_CAPTION, TABLE_CAPTION
from knowledge_pipeline.parsing.clauses import is_list_item

MAX_CAPTION_LINES = 5  # such as a title, an author, a date and a unit; a longer run of short lines is a list
MAX_LINE_CHARACTERS = 150  # a longer paragraph is about more than the table
MAX_SENTENCE_CHARACTERS = 300  # a longer numbered caption or lead-in sentence is shortened
MAX_NOTE_CHARACTERS = 200  # longer notes make a useful chunk of their own
PAGE_MARGIN = 0.1  # headers and footers lie in this share of the page's height
MIN_RUNNING_CHARACTERS = 40  # the PDF parser has already dropped shorter headers and footers
MIN_RUNNING_REPEATS = 3  # twice can be chance

_FULL_STOP = re.compile(r"""[.!?;。！？；]["'”’」』）)]*$""")
_UNIT = re.compile(
    r"(?i)\bunits? ?[:：]|[单單]位 ?[:：为均]|\bin (?:\S+ ){0,2}(?:thousands|millions|billions|per ?cent)\b"
    r"|\b(?:amounts|figures|numbers|values|prices|dimensions)\b[^.]{0,30} in \S"
)
_POINTS_TO_TABLE = re.compile(
    r"(?i)\b(?:following|next|this) (?:\w+ )?tables?\b|\btables? (?:below|that follows)\b|\bas follows\b"
    r"|下表|下列表|如下|表格如|[:：]$"
)
_NOTE = re.compile(r"(?i)\(\w\)|[*†‡]|(?:sources?|notes?)\b|(?:资料|数据)?来源|备?注\d? ?[:：]")
_CONTINUED = re.compile(r"(?i)\bcontinued\b|\bcont['’]?d\b|\(cont\.?\)|[(（][续續]|[续續]上?表")
_NUMBERS = re.compile(r"\d+")


@dataclass(frozen=True, slots=True)
class Caption:
    """The text around one table.

    Every piece of the table shows `lines`, and the last piece shows `notes`. A line may be just one sentence of its
    block. `continues` says that the table is a continuation of the one before it.
    """

    lines: tuple[PlacedBlock, ...] = ()
    notes: tuple[PlacedBlock, ...] = ()
    continues: bool = False


def find_captions(sections: Sequence[Sequence[PlacedBlock]]) -> dict[int, Caption]:
    """Return the caption of each table, by the table's block number."""
    captions: dict[int, Caption] = {}
    sections = _without_running_text(sections)
    prefers_below = _captions_stand_below(sections)
    previous: PlacedBlock | None = None
    for section in sections:
        places = [index for index, placed in enumerate(section) if placed.block.table]
        free = 0  # this is the first block that no earlier table has taken
        for index, following in pairwise([*places, len(section)]):
            table, after = section[index], section[index + 1 : following]
            lines = _lines_above(section[free:index], table)
            table_follows = following < len(section)
            below = _lines_below(after, lines, table_follows, prefers_below)
            notes = () if table_follows else _notes(after[len(below) :], table)
            caption = Caption((*lines, *below), notes)
            if previous:
                caption = _with_inherited_lines(caption, table, captions[previous.number], previous)
            captions[table.number], previous, free = caption, table, index + 1 + len(below)
    return captions


def _without_running_text(sections: Sequence[Sequence[PlacedBlock]]) -> list[list[PlacedBlock]]:
    """Leave out the page headers and footers that were too long for the parser to drop."""

    def key(placed: PlacedBlock) -> str | None:
        boxes, text = placed.block.boxes, placed.text
        in_margin = placed.is_paragraph and boxes and not PAGE_MARGIN < boxes[0].bbox[1] < 1 - PAGE_MARGIN
        is_caption = _UNIT.search(text) or _CONTINUED.search(text) if in_margin else False
        return _NUMBERS.sub("0", text) if in_margin and len(text) >= MIN_RUNNING_CHARACTERS and not is_caption else None

    repeats = Counter(key(placed) for section in sections for placed in section)
    running = {text for text, count in repeats.items() if text and count >= MIN_RUNNING_REPEATS}
    return [[placed for placed in section if key(placed) not in running] for section in sections]


def _captions_stand_below(sections: Sequence[Sequence[PlacedBlock]]) -> bool:
    """Tell whether the document puts more numbered captions below its tables than above them."""
    pairs = (pair for section in sections for pair in pairwise(section))
    return sum(_is_caption_of(b, a) - _is_caption_of(a, b) for a, b in pairs) > 0


def _is_caption_of(placed: PlacedBlock, table: PlacedBlock) -> bool:
    return table.block.table is not None and _is_numbered(placed)


def _is_numbered(placed: PlacedBlock) -> bool:
    return placed.is_paragraph and bool(TABLE_CAPTION.match(placed.text))


def _lines_above(before: Sequence[PlacedBlock], table: PlacedBlock) -> list[PlacedBlock]:
    """Return the caption lines among the blocks that lead up to the table, in reading order."""
    near = list(takewhile(lambda placed: placed.is_paragraph, reversed(before[-MAX_CAPTION_LINES - 1 :])))
    for count, placed in enumerate(near[:MAX_CAPTION_LINES]):
        if _is_numbered(placed):
            return [_shortened_block(placed), *reversed(near[:count])]
        if len(placed.text) > MAX_LINE_CHARACTERS:
            break
    if table.block.continues:
        return []  # what stands between the two parts is a page's header or footer
    lines: list[PlacedBlock] = []
    for placed, above in zip(near, [*near[1:], None], strict=False):
        if placed.page == table.page and _is_caption_line(placed, above):
            lines.append(placed)
            continue
        if lead_in := _lead_in(placed):
            lines.append(lead_in)
        break
    return lines[:1] if len(lines) > MAX_CAPTION_LINES else lines[::-1]


def _is_caption_line(placed: PlacedBlock, above: PlacedBlock | None) -> bool:
    """Tell whether a paragraph is a title, a unit or a period. An ordinary sentence is none of these."""
    text = placed.text
    if len(text) > MAX_LINE_CHARACTERS or LEADER in text or text.isdigit() or FIGURE_CAPTION.match(text):
        return False
    if _UNIT.search(text):
        return True
    # One numbered line is a title, as in `3. Results`. After another one, or after a colon, it is an item.
    in_list = is_list_item(text) and (
        not text[0].isdigit() or (above is not None and (is_list_item(above.text) or above.text[-1] in ":："))
    )
    return not (in_list or _FULL_STOP.search(text) or _NOTE.match(text))


def _sentences(placed: PlacedBlock) -> list[str]:
    return [placed.text[start:end] for start, end in spans(placed.text, 0, len(placed.text), SENTENCE)]


def _lead_in(placed: PlacedBlock) -> PlacedBlock | None:
    """Return the paragraph's last sentence that points to a table, if it has one."""
    found = [sentence for sentence in _sentences(placed) if _POINTS_TO_TABLE.search(sentence)]
    return replace(placed, text=_shortened(found[-1])) if found else None


def _shortened_block(placed: PlacedBlock) -> PlacedBlock:
    return replace(placed, text=_shortened(placed.text))


def _shortened(text: str) -> str:
    """Keep both ends of a long caption, since the subject tends to come first and the unit last."""
    if len(text) <= MAX_SENTENCE_CHARACTERS:
        return text
    head, tail = text[: MAX_SENTENCE_CHARACTERS * 2 // 3], text[-MAX_SENTENCE_CHARACTERS // 3 + len(LEADER) :]
    return LEADER.join((re.sub(r" [!-~]*$", "", head), re.sub(r"^[!-~]* ", "", tail)))


def _lines_below(
    after: Sequence[PlacedBlock], above: Sequence[PlacedBlock], table_follows: bool, prefers_below: bool
) -> list[PlacedBlock]:
    """Return a numbered caption or a unit that stands directly under the table."""
    if not after or not after[0].is_paragraph:
        return []
    could_head_next = table_follows and len(after) <= MAX_CAPTION_LINES
    if _is_numbered(after[0]):
        is_ours = not any(map(_is_numbered, above)) and (prefers_below or not could_head_next)
        return [_shortened_block(after[0])] if is_ours else []
    is_unit = len(after[0].text) <= MAX_LINE_CHARACTERS and _UNIT.search(after[0].text)
    return [after[0]] if is_unit and (_NOTE.match(after[0].text) or not could_head_next) else []


def _notes(after: Sequence[PlacedBlock], table: PlacedBlock) -> tuple[PlacedBlock, ...]:
    """Return the rest of the section if it is only short notes on the table, which would make a tiny chunk."""
    is_short = sum(len(placed.text) for placed in after) <= MAX_NOTE_CHARACTERS
    are_notes = all(placed.is_paragraph and placed.page == table.page and _NOTE.match(placed.text) for placed in after)
    return tuple(after) if is_short and are_notes else ()


def _with_inherited_lines(own: Caption, table: PlacedBlock, earlier: Caption, previous: PlacedBlock) -> Caption:
    """Add the lines of the previous table's caption that apply to this table too."""
    same_header = table.header == previous.header
    same_section = table.path == previous.path
    titles = [line.text for line in own.lines] + [heading.title for heading in table.path[-1:] if not same_section]
    is_unnamed = same_section and not own.lines
    if (is_unnamed and table.block.continues) or (same_header and any(map(_CONTINUED.search, titles))):
        shown = {line.text for line in own.lines}
        kept = (line for line in earlier.lines if line.text not in shown and not _CONTINUED.search(line.text))
        return replace(own, lines=(*kept, *own.lines), continues=True)
    if not (same_header and same_section and own.lines) or any(map(_is_numbered, own.lines)):
        return own
    # The same table for another year repeats only the lines whose numbers differ, and shares the title and the unit.
    changed = {_NUMBERS.sub("0", line.text): line for line in own.lines}
    shapes = [_NUMBERS.sub("0", line.text) for line in earlier.lines]
    if len(changed) < len(own.lines) or not all(shapes.count(shape) == 1 for shape in changed):
        return own
    return replace(own, lines=tuple(map(changed.get, shapes, earlier.lines)))
