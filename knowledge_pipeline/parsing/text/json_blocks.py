"""Parses JSON and JSON Lines into `key: value` lines, tables of like records, and sections for long parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument, Table
from knowledge_pipeline.parsing.errors import CellCount
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.json_values import JsonObject, Value, children, read_json, scalar_text

SHORT_LENGTH = 500  # a part that fits a chunk needs no section of its own
MAX_CELL_LENGTH = 200  # longer values are prose
MAX_TITLE_LENGTH = 120
MIN_FILLED_SHARE = 0.5  # records that fill less of a table have too few keys in common
TITLE_KEYS = ("title", "name", "question", "subject", "标题", "名称", "问题")


def parse_json(request: ParseRequest) -> ParsedDocument:
    value, comments = read_json(request.text(), request.limits)
    blocks = (Block(BlockKind.PARAGRAPH, "\n".join(comments)), *value_blocks(value, CellCount(request.limits)))
    return ParsedDocument((Page(1, blocks),))


def value_blocks(value: Value, cells: CellCount) -> Iterator[Block]:
    return _Writer(cells).blocks(value, "", 1)


@dataclass(slots=True)
class _Writer:
    cells: CellCount

    def blocks(self, value: Value, key: str, level: int) -> Iterator[Block]:
        """Convert a value to blocks. Its long parts get headings of this `level`."""
        if isinstance(value, JsonObject):
            yield from self._object(value, level)
        elif isinstance(value, list) and any(map(children, value)):
            table = self._table(value)
            yield from [Block(BlockKind.TABLE, table=table)] if table else self._items(value, key, level)
        else:
            yield _paragraph([("", value)])

    def _object(self, members: JsonObject, level: int) -> Iterator[Block]:
        short: list[tuple[str, Value]] = []
        long: list[tuple[str, Value]] = []
        for key, value in members.pairs:
            (long if _needs_section(key, value) else short).append((key, value))
        # The short ones go first, or they would stand under the heading of a long one.
        yield _paragraph(short)
        for key, value in long:
            yield Block(BlockKind.HEADING, key, level)
            yield from self.blocks(value, key, level + 1)

    def _items(self, items: Sequence[Value], key: str, level: int) -> Iterator[Block]:
        has_sections = any(_needs_section("", item) for item in items)
        for position, item in enumerate(items, 1):
            if has_sections:
                yield Block(BlockKind.HEADING, _title(item) or f"{key[:MAX_TITLE_LENGTH]} [{position}]".strip(), level)
                yield from self.blocks(item, key, level + 1)
            else:
                yield _paragraph([("", item)])

    def _table(self, items: Sequence[Value]) -> Table | None:
        records = []
        for item in items:
            if (record := _record(item)) is None:
                return None
            records.append(record)
        columns = tuple({column: None for record in records for column in record})
        cells = len(columns) * len(records)
        if len(records) < 2 or len(columns) < 2 or sum(map(len, records)) <= MIN_FILLED_SHARE * cells:
            return None
        self.cells.add(cells)
        rows = tuple(tuple(record.get(column, "") for column in columns) for record in records)
        if all(isinstance(item, list) for item in items):
            return Table(rows[0], rows[1:])
        return Table(columns, rows)


def _record(item: Value) -> dict[str, str] | None:
    """Return an item's cells by column, if it can be a row."""
    if not isinstance(item, JsonObject | list):
        return None
    pairs = item.pairs if isinstance(item, JsonObject) else [(str(index), cell) for index, cell in enumerate(item)]
    if any(_needs_section(key, value) for key, value in pairs):
        return None
    record: dict[str, str] = {}
    for path, text in _fields(pairs):
        record[path] = f"{record[path]}, {text}" if path in record else text
        if len(record[path]) > MAX_CELL_LENGTH:
            return None
    return record


def _needs_section(key: str, value: Value) -> bool:
    """Tell whether a list or an object is too long for one chunk. It stops counting as soon as that is known."""
    room, unread = SHORT_LENGTH - len(key), [value]
    if not isinstance(value, JsonObject | list):
        return False
    while unread and room >= 0:
        part = unread.pop()
        room -= len(part.pairs) if isinstance(part, JsonObject) else len(part) if isinstance(part, str | list) else 1
        if room >= 0:
            room -= sum(len(name) for name, _ in part.pairs) if isinstance(part, JsonObject) else 0
            unread += children(part)
    return room < 0


def _title(item: Value) -> str | None:
    fields = {key.lower(): value for key, value in item.pairs} if isinstance(item, JsonObject) else {}
    titles = (fields.get(key) for key in TITLE_KEYS)
    return next(
        (" ".join(each.split()) for each in titles if isinstance(each, str) and len(each) <= MAX_TITLE_LENGTH), None
    )


def _paragraph(pairs: Sequence[tuple[str, Value]]) -> Block:
    lines = (f"{path}: {text}".rstrip() if path else text for path, text in _fields(pairs))
    return Block(BlockKind.PARAGRAPH, "\n".join(lines).replace("\r\n", "\n").strip())


def _fields(pairs: Sequence[tuple[str, Value]], above: str = "") -> Iterator[tuple[str, str]]:
    """Yield each value with the path to it, such as `address.city` or `orders[2].total`."""
    for key, value in pairs:
        path = above + key
        if isinstance(value, JsonObject):
            yield from _fields(value.pairs, path and f"{path}.") if value.pairs else [(path, "")]
        elif not isinstance(value, list):
            yield path, scalar_text(value).strip()
        elif any(isinstance(item, JsonObject | list) for item in value):
            yield from _fields([(f"[{position}]", item) for position, item in enumerate(value, 1)], path)
        else:
            texts = [scalar_text(item) for item in value]
            is_prose = any("," in text or len(text) > MAX_TITLE_LENGTH for text in texts)
            yield path, ("\n" if is_prose else ", ").join(texts)
