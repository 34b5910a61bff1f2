"""Reads the links of Word's fields, of shapes and of cells."""

import re

from knowledge_pipeline.parsing.links import Anchors, as_link
from knowledge_pipeline.parsing.office.ooxml.elements import Element, attribute, child, children, descendants
from knowledge_pipeline.parsing.office.ooxml.graphics import is_hidden
from knowledge_pipeline.parsing.office.ooxml.package import Package

FIELD = re.compile(r'(?i)\s*HYPERLINK\s+(?:"([^"]*)"|([^\s\\"]+))(?:.*?\\l\s+"([^"]*)")?')
FORMULA = re.compile(r'(?i)\s*=?HYPERLINK\(\s*"([^"]*)"\s*[,;)]')


def with_fragment(url: str, fragment: str | None) -> str:
    """Append the part after `#`, which Office stores apart from the address."""
    return f"{url}#{fragment}" if url and fragment else url


def field_target(instruction: str) -> str:
    found = FIELD.match(instruction)
    return with_fragment(found[1] or found[2] or "", found[3]) if found else ""


def note_drawn_links(package: Package, part: str, root: Element) -> None:
    """Record the links in a slide or a drawing. A link on a shape applies to all of its text."""
    if next(descendants(root, "hlinkClick"), None) is None:
        return

    def target(properties: Element | None) -> str:
        return package.address(part, attribute(child(properties, "hlinkClick"), "id"))

    anchors = Anchors()
    for paragraph in descendants(root, "p"):
        shapes = list(paragraph.iterancestors("{*}sp", "{*}grpSp", "{*}graphicFrame"))
        if package.include_hidden or not any(map(is_hidden, shapes)):
            of_shape = next(filter(None, (target(child(shape, "*", "cNvPr")) for shape in shapes)), "")
            runs = children(paragraph, "r")
            anchors.read([as_link(run.findtext("{*}t") or "", target(child(run, "rPr")) or of_shape) for run in runs])
    package.embedded.link(anchors.found)
