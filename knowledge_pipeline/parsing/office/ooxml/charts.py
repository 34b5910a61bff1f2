"""Reads a chart as its titles and a table of the values saved in it."""

from collections.abc import Iterator

from knowledge_pipeline.document import Block
from knowledge_pipeline.parsing.grids import GridCell
from knowledge_pipeline.parsing.office.ooxml.drawing_text import plain_text
from knowledge_pipeline.parsing.office.ooxml.elements import Element, child, children, descendants, integer, switch
from knowledge_pipeline.parsing.office.ooxml.package import Package
from knowledge_pipeline.parsing.office.ooxml.tables import paragraph, table_blocks
from knowledge_pipeline.parsing.office.sheets.number_formats import shown_number

Points = dict[int, str]
Series = tuple[str, Points, Points]  # its name, categories and values


def chart_blocks(package: Package, part: str) -> list[Block]:
    root = package.xml(part)
    titles = [_title(title) for title in descendants(root, "title")]
    for shapes in map(package.xml, package.related(part, "chartUserShapes")):
        titles += map(plain_text, descendants(shapes, "txBody"))
    blocks = [block for title in titles for block in paragraph(title)]

    # Series share a table if they share their categories.
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, Points]]] = {}
    for name, categories, values in (*_series(root), *_extended_series(root)):
        if values:
            tables.setdefault(tuple(categories.items()), []).append((name, values))
    for labels, columns in tables.items():
        rows = {index: {0: label} for index, label in labels}
        for column, (_, values) in enumerate(columns, 1):
            for index, text in values.items():
                rows.setdefault(index, {})[column] = text
        header = {column: name or f"Series {column}" for column, (name, _) in enumerate(columns, 1)}
        lines = enumerate([header, *(rows[index] for index in sorted(rows))])
        cells = [[GridCell(text, range(at, at + 1), range(n, n + 1)) for n, text in row.items()] for at, row in lines]
        blocks += table_blocks(package, cells)
    return blocks


def _title(element: Element) -> str:
    return plain_text(child(element, "tx", "rich")) or _name(element)


def _name(element: Element) -> str:
    return " ".join(text.text or "" for text in descendants(child(element, "tx"), "v"))


def _series(root: Element) -> Iterator[Series]:
    from_1904 = bool(switch(root, "date1904"))
    for series in descendants(root, "ser"):
        name = _name(series)
        categories = _points(child(series, "cat"), from_1904) or _points(child(series, "xVal"), from_1904)
        for role, label in (("val", name), ("yVal", name), ("bubbleSize", f"{name} size")):
            yield label, categories, _points(child(series, role), from_1904)


def _points(source: Element | None, from_1904: bool) -> Points:
    """Return a series' points. A category with several levels is named after the levels around it."""
    code = next((item.text for item in descendants(source, "formatCode")), None) or "General"
    numeric = child(source, "numRef") is not None or child(source, "numLit") is not None
    points: Points = {}
    levels: list[Element | None] = [*descendants(source, "lvl")]
    for level in levels or [source]:
        texts = {integer(pt.get("idx")): pt.findtext("{*}v") or "" for pt in descendants(level, "pt")}
        if not points:
            points = {at: shown_number(text, code, from_1904) if numeric else text for at, text in texts.items()}
            continue
        outer = ""
        for index in sorted(points):
            outer = texts.get(index, outer)
            points[index] = f"{outer} {points[index]}".strip()
    return points


def _extended_series(root: Element) -> Iterator[Series]:
    """Yield the series of an Office 2016 chart, such as a waterfall or a funnel, which keeps its data apart."""
    data = {item.get("id"): item for item in children(child(root, "chartData"), "data")}
    for series in descendants(root, "series"):
        source = next((data.get(item.get("val")) for item in children(series, "dataId")), None)
        categories: Points = {}
        for point in descendants(child(source, "strDim"), "pt"):
            index = integer(point.get("idx"))
            categories[index] = f"{point.text or ''} {categories.get(index, '')}".strip()
        values = descendants(child(source, "numDim"), "pt")
        yield _name(series), categories, {integer(pt.get("idx")): shown_number(pt.text or "") for pt in values}
