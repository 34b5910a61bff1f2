"""Reads the frames of any Office file: a chart, a SmartArt diagram, or a picture's description."""

import re

from knowledge_pipeline.document import Block
from knowledge_pipeline.parsing.office.ooxml.charts import chart_blocks
from knowledge_pipeline.parsing.office.ooxml.drawing_text import plain_text
from knowledge_pipeline.parsing.office.ooxml.elements import (
    Element,
    attribute,
    child,
    children,
    integer,
    is_set,
    name_of,
)
from knowledge_pipeline.parsing.office.ooxml.package import Package
from knowledge_pipeline.parsing.office.ooxml.tables import paragraph

# Descriptions that no author wrote: a file's name or address, or Office's guess at what a picture shows.
AUTOMATIC_DESCRIPTION = re.compile(
    r"\.(png|jpe?g|gif|bmp|tiff?|[ew]mf|svg|webp|pdf)$|^(https?:|[a-z]:\\)|^[\w-]*\d[\w-]*$"
    r"|^(picture|image|图片) ?\d*$|automatically generated|AI-generated content|自动生成|AI 生成",
    re.IGNORECASE | re.ASCII,
)
LONGEST_DESCRIPTION = 2_000  # add-ins keep their own data in this field


def graphic_blocks(package: Package, part: str, graphic: Element) -> list[Block]:
    """Return the blocks for the `chart` or `relIds` element of a frame in `part`."""
    blocks: list[Block] = []
    if name_of(graphic) == "chart":
        with package.optional("a chart"):
            blocks = chart_blocks(package, package.target(part, attribute(graphic, "id")))
    elif name_of(graphic) == "relIds":
        with package.optional("a diagram"):
            blocks = _diagram_blocks(package.xml(package.target(part, attribute(graphic, "dm"))))
    return blocks


def is_hidden(shape: Element) -> bool:
    """Tell whether a shape, a picture or a group is switched off in the selection pane."""
    return is_set(child(shape, "*", "cNvPr"), "hidden")


def description_blocks(properties: Element | None) -> list[Block]:
    """Return the alternative text in a `docPr` or `cNvPr` element."""
    return paragraph(typed_description(attribute(properties, "descr") or ""))


def typed_description(text: str) -> str:
    """Return a picture's description if a person wrote it."""
    return "" if len(text) > LONGEST_DESCRIPTION or AUTOMATIC_DESCRIPTION.search(text.strip()) else text.strip()


def _diagram_blocks(model: Element) -> list[Block]:
    """Return the nodes in outline order, each after its parent."""
    texts = {point.get("modelId"): plain_text(child(point, "t")) for point in children(child(model, "ptLst"), "pt")}
    links = [link for link in children(child(model, "cxnLst"), "cxn") if link.get("type", "parOf") == "parOf"]
    below: dict[str | None, list[str | None]] = {}
    for link in sorted(links, key=lambda link: integer(link.get("srcOrd"))):
        below.setdefault(link.get("srcId"), []).append(link.get("destId"))
    blocks: list[Block] = []
    waiting = list(texts)[::-1]
    while waiting:
        node = waiting.pop()
        blocks += paragraph(texts.pop(node, ""))
        waiting += below.pop(node, [])[::-1]
    return blocks
