"""Counts and masks personal data in a text, a table or a whole document."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate

from knowledge_pipeline.document import Block, Link, ParsedDocument, Table
from knowledge_pipeline.parsing.line_boxes import replace_spans
from knowledge_pipeline.quality.emails import find_emails
from knowledge_pipeline.quality.escapes import Unescaped, unescaped
from knowledge_pipeline.quality.labels import Label, label_of_field
from knowledge_pipeline.quality.numbers import SPREADSHEET_DIGITS, find_numbers

_QUOTE_MARKS = re.compile(r"(?m)^(?:> )+")  # a number may go on in the next line of a quotation
MASK_VERSION = "3"  # raise it when the same text would be masked differently
MASKS = {"phone": "[PHONE]", "email": "[EMAIL]", "id_card": "[ID_CARD]", "bank_card": "[BANK_CARD]"}

Value = tuple[str, int, int]  # kind, start, end

_MIDDLE_DOTS = "·•‧・"  # they join a number's groups, and separate the items of a signature
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u2060\u2066\u2069\ufeff"
# This maps one character to one, so that positions in the normalized text match those in the original.
_PLAIN = {
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(map(ord, "\t\u00a0\u2002\u2003\u2007\u2009\u202f\u3000"), ord(" ")),
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe63"), ord("-")),
    # An invisible character can stand anywhere in a value, as a line break can.
    **dict.fromkeys(map(ord, "\r\u2028" + _INVISIBLE), ord("\n")),
    # Arabic, Persian and Devanagari digits.
    **{zero + digit: ord("0") + digit for zero in (0x660, 0x6F0, 0x966) for digit in range(10)},
    **dict.fromkeys(map(ord, _MIDDLE_DOTS), ord(".")),
    ord("￥"): ord("¥"),
    ord("×"): ord("X"),
    ord("Ⅹ"): ord("X"),
}
# Within an address, an invisible character is treated like an accent, as part of the word.
_PLAIN_FOR_EMAILS = (
    _PLAIN | dict.fromkeys(map(ord, _INVISIBLE), 0x301) | dict.fromkeys(map(ord, _MIDDLE_DOTS), ord(" "))
)
_MAY_HAVE_VALUE = re.compile(r"[@＠&\\]|%(?:25)?40|at[\])]|\dE\+?\d|\d(?:\D{0,20}\d){6}", re.IGNORECASE)
# A whole number as a cell's format may show it: `13,812,345,678.00`, `4.11111E+15`.
_FORMATTED = re.compile(r"(?:\d{1,3}(?:,\d{3}){2,6}|\d{7,19})(?:\.0+)?|\d(?:\.\d{1,18})?E\+?(?:0?[6-9]|1[0-8])", re.I)
# In a name, any letter or sign may touch a number: `CV-13812345678_2024`. Each pattern finds a part to read alone.
_PARTS_OF_NAME = tuple(map(re.compile, (r"[+(]?\d[\d .()-]*[Xx]?", r"[+(]?\d[\d .()-]*\d", r"\+?\d+[Xx]?", r"\d+")))
_GROUPED_BY_UNDERSCORES = re.compile(r"(?<!\d)\d{3,4}(?:[_ -]\d{4}){2,3}(?!\d)")
# Elsewhere an underscore or a slash separates two numbers.
_ODDLY_GROUPED_MOBILE = re.compile(r"(?<![\d_/])(1[3-9]\d)([_/])(\d{4})\2(\d{4})(?![\d_/])")
LONGEST_PAGE_NUMBER = 3  # digits


def mask_text(text: str) -> str:
    return _masked(text, _find_values(text))


def mask_name(name: str) -> str:
    """Mask a short name, such as a file's without its suffix. Here a number is masked even as part of a code."""
    if not _MAY_HAVE_VALUE.search(name):
        return name
    decoded = unescaped(name)
    values = _find_values(decoded.text)
    for part in (_GROUPED_BY_UNDERSCORES, *_PARTS_OF_NAME):
        rest = _blanked(decoded.text.translate(_PLAIN), values)
        for found in part.finditer(rest):
            at = found.start()
            values += [(kind, at + start, at + end) for kind, start, end in find_numbers(found[0].replace("_", " "))]
        values.sort(key=lambda value: value[1])
    return _masked(name, _in_original(decoded, values))


def is_private(url: str) -> bool:
    """Tell whether a URL has personal data. A masked URL would lead nowhere, so callers drop it whole."""
    return _masked_url(url) != url


def _masked_url(url: str) -> str:
    return "".join(map(mask_name, re.split("([/?#])", mask_text(url))))


def masked_links(links: Sequence[Link], text_of: Callable[[Link], str]) -> tuple[Link, ...]:
    """Keep the links that have no personal data, each at the nearest place of its words in the masked text."""
    kept = []
    for link in (link for link in links if not is_private(link.url)):
        text = text_of(link)
        places = (text.find(link.text, link.start), text.rfind(link.text, 0, link.start + len(link.text)))
        if found := [(abs(at - link.start), at) for at in places if at >= 0]:
            kept.append(replace(link, start=min(found)[1]))
    return tuple(sorted(kept, key=lambda link: (link.row or 0, link.col or 0, link.start)))


def mask_page_label(label: str | None) -> str | None:
    """Mask a page label.

    A PDF appends the page's number to the label's prefix, so the last digits may be no part of it.
    """
    if not label or not _MAY_HAVE_VALUE.search(label):
        return label
    for cut in range(len(label), len(label) - LONGEST_PAGE_NUMBER - 1, -1):
        if (masked := mask_name(label[:cut])) != label[:cut]:
            return masked + label[cut:]
    return label


def count_pii(parsed: ParsedDocument) -> dict[str, int]:
    """Count each kind of personal data. A kind that does not occur is left out."""
    counts: Counter[str] = Counter()
    _masked_blocks(list(parsed.blocks()), counts)
    # A link whose words show the value has been counted with the text.
    urls = (link.url for block in parsed.blocks() for link in block.links if mask_text(link.text) == link.text)
    for masked_url in map(_masked_url, (parsed.url, *urls)):
        counts.update(kind for kind, mask in MASKS.items() if mask in masked_url)
    for page in parsed.pages:
        if page.label and (masked := mask_page_label(page.label)) and masked != page.label:
            counts.update(kind for kind, mask in MASKS.items() if mask in masked)
    return dict(counts)


def mask_document(parsed: ParsedDocument) -> ParsedDocument:
    """Replace each value by its mask. A value that runs over several blocks leaves its mask in the first."""
    blocks = map(_with_masked_links, _masked_blocks(list(parsed.blocks()), Counter()))
    pages = tuple(
        replace(page, blocks=tuple(next(blocks) for _ in page.blocks), label=mask_page_label(page.label))
        for page in parsed.pages
    )
    metadata = {key: mask_text(value) for key, value in parsed.metadata.items()}
    return replace(
        parsed,
        pages=pages,
        layouts={},
        metadata=metadata,
        title=mask_text(parsed.title),
        subject=mask_text(parsed.subject),
        url="" if is_private(parsed.url) else parsed.url,
    )


def _with_masked_links(block: Block) -> Block:
    if not block.links:
        return block
    rows = block.table.all_rows if block.table else ((block.text,),)
    return replace(block, links=masked_links(block.links, lambda link: rows[link.row or 0][link.col or 0]))


def _masked_blocks(blocks: Sequence[Block], counts: Counter[str]) -> list[Block]:
    # All prose is read as one text, so that a value is found across the end of a block or a page.
    text = "\n".join(block.text if block.table is None else "|" for block in blocks)
    starts = list(accumulate((len(block.text if block.table is None else "|") + 1 for block in blocks), initial=0))
    by_block: list[list[Value]] = [[] for _ in blocks]
    for kind, start, end in _find_values(text):
        counts[kind] += 1
        for index in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
            at = starts[index]
            by_block[index].append((kind if start >= at else "", max(start - at, 0), end - at))
    return [
        _with_masked_table(block, block.table, counts) if block.table else replace_spans(block, _masks(values))
        for block, values in zip(blocks, by_block, strict=True)
    ]


def _with_masked_table(block: Block, table: Table, counts: Counter[str]) -> Block:
    """Mask a table, and drop a rounded cell's exact number if either the cell or that number would be masked."""
    masked = _masked_table(table, counts)

    def is_safe(row: int, column: int, number: float) -> bool:
        cells = table.rows[row]
        if masked.rows[row][column] != cells[column]:
            return False
        if not _MAY_HAVE_VALUE.search(whole := str(int(abs(number)))):
            return True
        return not _cell_values(whole, _cell_label(cells[column - 1] if column else "", _label(table.header[column])))

    exact = (
        tuple(number if number is not None and is_safe(row, column, number) else None for row, number in enumerate(own))
        for column, own in enumerate(block.exact)
    )
    return replace(block, table=masked, exact=tuple(exact))


def _masked_table(table: Table, counts: Counter[str]) -> Table:
    def masked_row(row: Sequence[str], labels: Sequence[Label | None]) -> Iterator[str]:
        for left, cell, label in zip(("", *row), row, labels, strict=False):
            values = _cell_values(cell, _cell_label(left, label)) if _MAY_HAVE_VALUE.search(cell) else []
            counts.update(kind for kind, _, _ in values)
            yield _masked(cell, values) if values else cell

    labels = [_label(name) for name in table.header]
    header = tuple(masked_row(table.header, [None] * len(labels)))
    return Table(header, tuple(tuple(masked_row(row, labels)) for row in table.rows))


def _cell_label(left: str, of_column: Label | None) -> Label | None:
    """Return a cell's label: its column's if that is a phone or a card, or else that of the cell to its left."""
    return of_column if of_column in (Label.PHONE, Label.CARD) else _label(left) or of_column


@lru_cache(maxsize=1_024)
def _label(cell: str) -> Label | None:
    return label_of_field(cell.translate(_PLAIN).strip())


def _cell_values(cell: str, label: Label | None) -> list[Value]:
    if label in (Label.PHONE, Label.CARD) and _FORMATTED.fullmatch(cell):
        digits = f"{Decimal(cell.replace(',', '')):.0f}"
        if label is Label.PHONE or len(digits) > SPREADSHEET_DIGITS:
            is_cut_card = label is Label.CARD and "E" in cell.upper()
            kinds = [kind for kind, _, _ in find_numbers(digits, label)] or ["bank_card"] * is_cut_card
            return [(kind, 0, len(cell)) for kind in kinds]
    return _find_values(cell, label)


def _find_values(text: str, label: Label | None = None) -> list[Value]:
    decoded = unescaped(_QUOTE_MARKS.sub(lambda marks: " " * len(marks[0]), text))
    emails = list(find_emails(decoded.text.translate(_PLAIN_FOR_EMAILS)))
    # A phone number in an address is part of the address.
    plain = _ODDLY_GROUPED_MOBILE.sub(r"\1 \3 \4", decoded.text.translate(_PLAIN))
    numbers = find_numbers(_blanked(plain, emails), label)
    return _in_original(decoded, sorted([*emails, *numbers], key=lambda value: value[1]))


def _in_original(decoded: Unescaped, values: Sequence[Value]) -> list[Value]:
    return [(kind, decoded.original_place(start), decoded.original_place(end)) for kind, start, end in values]


def _blanked(text: str, values: Sequence[Value]) -> str:
    return _spliced(text, [("|" * (end - start), start, end) for _, start, end in values])


def _masked(text: str, values: Sequence[Value]) -> str:
    return _spliced(text, _masks(values))


def _masks(values: Sequence[Value]) -> list[tuple[str, int, int]]:
    return [(MASKS.get(kind, ""), start, end) for kind, start, end in values]


def _spliced(text: str, replacements: Sequence[tuple[str, int, int]]) -> str:
    pieces, reached = [], 0
    for replacement, start, end in replacements:
        pieces += [text[reached:start], replacement]
        reached = end
    return "".join([*pieces, text[reached:]])
