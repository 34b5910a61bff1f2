"""Reads a chart as its titles and a table of the values saved in it."""

import re
from collections.abc import Iterator
from contextlib import suppress

from knowledge_pipeline.document import Block, Note, Table
from knowledge_pipeline.parsing.grids import GridCell
from knowledge_pipeline.parsing.office.ooxml.drawing_text import plain_text
from knowledge_pipeline.parsing.office.ooxml.elements import (
    Element,
    attribute,
    child,
    children,
    descendants,
    integer,
    is_set,
    name_of,
    switch,
    value,
)
from knowledge_pipeline.parsing.office.ooxml.package import Package
from knowledge_pipeline.parsing.office.ooxml.tables import paragraph, table_blocks
from knowledge_pipeline.parsing.office.sheets.number_formats import shown_number

PIES = ("pieChart", "pie3DChart", "doughnutChart", "ofPieChart")
SHARE, LABEL = "(share)", "(label)"  # these end the names of the columns that come from data labels
NO_VALUES = Note("embedded_objects", "a chart has no saved values; open the file and save it again")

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
    if not (tables or package.main.startswith("xl/")):  # a workbook has the values in its cells
        package.embedded.note(NO_VALUES)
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
        plot = series.getparent()
        labels = next((found for each in (series, plot) if (found := child(each, "dLbls")) is not None), None)
        code = _own_format(labels) or _own_format(child(labels, "dLbl"))
        is_pie = plot is not None and name_of(plot) in PIES
        has_shares = is_pie and any(switch(each, "showPercent") for each in (labels, *children(labels, "dLbl")))
        share_code, code = (code, "") if has_shares and "%" in code else ("0%", code)
        for role in ("val", "yVal"):
            yield name, categories, _points(child(series, role), from_1904, code, _axis_format(root, plot))
        yield f"{name} size", categories, _points(child(series, "bubbleSize"), from_1904)
        if has_shares:
            yield f"{name} {SHARE}".strip(), categories, _shares(child(series, "val"), share_code)
        yield f"{name} {LABEL}".strip(), categories, _typed_labels(series)


def _own_format(item: Element | None) -> str:
    """Return the number format of labels or of an axis, unless they take that of the cells."""
    found = child(item, "numFmt")
    code = "" if is_set(found, "sourceLinked") else attribute(found, "formatCode") or ""
    return "" if code == "General" else code


def _axis_format(root: Element, plot: Element | None) -> str:
    """Return a percent format if the plot's value axis has one. The axis's own format would round the values."""
    axes = [axis.get("val") for axis in children(plot, "axId")][1:2]
    codes = (_own_format(axis) for axis in descendants(root, "valAx") if value(axis, "axId") in axes)
    is_scaled = value(plot, "grouping") == "percentStacked"  # its axis shows shares, and its labels values
    return "0.##%" if not is_scaled and any("%" in re.sub(r'"[^"]*"|\\.', "", code) for code in codes) else ""


def _shares(source: Element | None, code: str) -> Points:
    sizes = {}
    for point in descendants(source, "pt"):
        with suppress(ValueError):
            sizes[integer(point.get("idx"))] = abs(float(point.findtext("{*}v") or ""))
    whole = sum(sizes.values())
    return {at: str(shown_number(repr(size / whole), code)) for at, size in sizes.items()} if whole else {}


def _typed_labels(series: Element) -> Points:
    """Return the labels that were typed over points, or taken from other cells."""
    labels: Points = {}
    for cached in descendants(series, "datalabelsRange"):
        labels |= {integer(pt.get("idx")): pt.findtext("{*}v") or "" for pt in descendants(cached, "pt")}
    for label in children(child(series, "dLbls"), "dLbl"):
        # Fields such as `[VALUE]` are skipped, since the table has their values already.
        lines = ("".join(run.findtext("{*}t") or "" for run in children(line, "r")) for line in descendants(label, "p"))
        if any(map(str.isalnum, text := " ".join(lines).strip() or _name(label))):
            at = integer(value(label, "idx"))
            labels[at] = f"{labels.get(at, '')} {text}".strip()
    return {at: text for at, text in labels.items() if text}


def has_own_labels(table: Table) -> bool:
    """Tell whether a chart's table has more than the values that the chart was made from."""
    return any(name.endswith((SHARE, LABEL)) for name in table.header)


def _points(source: Element | None, from_1904: bool, shown: str = "", usual: str = "") -> Points:
    """Return a series' points. The format is the labels' (`shown`), else the series' own, else the axis's (`usual`).

    A category with several levels is prefixed with its outer levels.
    """
    own = next((item.text for item in descendants(source, "formatCode") if item.text != "General"), None)
    code = shown or own or usual or "General"
    numeric = child(source, "numRef") is not None or child(source, "numLit") is not None
    points: Points = {}
    levels: list[Element | None] = [*descendants(source, "lvl")]
    for level in levels or [source]:
        texts = {integer(pt.get("idx")): pt.findtext("{*}v") or "" for pt in descendants(level, "pt")}
        if not points:
            points = {at: _number(text, code, from_1904) if numeric else text for at, text in texts.items()}
            continue
        outer = ""
        for index in sorted(points):
            outer = texts.get(index, outer)
            points[index] = f"{outer} {points[index]}".strip()
    return points


def _number(saved: str, code: str, from_1904: bool) -> str:
    """Format a point's value. A format that shows nothing, as `0;;` does for zero, hides only the point's label."""
    return str(shown_number(saved, code, from_1904) or shown_number(saved))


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
