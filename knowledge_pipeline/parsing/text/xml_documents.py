"""Parses XML. Records are read like JSON, and prose such as DocBook, DITA or JATS is converted to HTML."""

import re
from collections import defaultdict
from html.entities import name2codepoint
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from knowledge_pipeline.document import Page, ParsedDocument
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import normalize_text, storable
from knowledge_pipeline.parsing.embedded import Embedded
from knowledge_pipeline.parsing.errors import CellCount, check_limit
from knowledge_pipeline.parsing.html import html_document, parse_xhtml, read_html
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.json_blocks import value_blocks
from knowledge_pipeline.parsing.text.json_values import NESTING, JsonObject, Value
from knowledge_pipeline.settings import Limits

DECLARATION = re.compile(r"\A\s*<\?xml\b[^>]*>")
ENTITY = re.compile(r"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)|&(\w+);")
ESCAPED_HTML = re.compile(r"(?i)<br ?/?>|</(?:p|a|div|li|b|strong)>")  # as in a feed
PARAGRAPHS = ("p", "para", "simpara")
SPREADSHEET = "{urn:schemas-microsoft-com:office:spreadsheet}Workbook"
HTML_TAGS = {
    name: tag
    for tag, names in {
        "p": "p para simpara",
        "ul": "ul itemizedlist list choices",
        "ol": "ol orderedlist steps procedure",
        "li": "li listitem list-item step choice",
        "pre": "pre programlisting screen codeblock preformat",
        "table": "table informaltable simpletable",
        "thead": "thead",
        "tr": "tr row strow sthead",
        "td": "td entry stentry cell",
        "th": "th",
        "sup": "sup superscript",
        "del": "del",
        "br": "br break tab",
        "script": "bindata binarydata styles instrtext indexterm",
    }.items()
    for name in names.split()
}
# The `type` of an HTML list, by the names that DocBook and JATS give it.
NUMBERINGS = {"loweralpha": "a", "upperalpha": "A", "lowerroman": "i", "upperroman": "I", "order": "1"}
NUMBERINGS |= {"alpha-lower": "a", "alpha-upper": "A", "roman-lower": "i", "roman-upper": "I"}
CAPTIONED = ("table", "figure", "fig", "caption", "example")
LINKS = ("href", "url", "{http://www.w3.org/1999/xlink}href")


def parse_xml(request: ParseRequest) -> ParsedDocument:
    root = _root(storable(normalize_text(request.text())), request.limits)
    if _name(root).lower() == "html":
        return parse_xhtml(request)
    has_paragraphs = any(_name(each) in PARAGRAPHS and " " in "".join(each.itertext()).strip() for each in root.iter())
    if has_paragraphs or root.tag == SPREADSHEET or any(_name(each) == "para" for each in root.iter()):
        page = Element("page")
        _add_as_html(root, page, level=0, is_inline=False)
        return html_document(read_html(page, request.embedded, keep_hidden=True))
    value = _value(root, request.embedded)
    if isinstance(value, JsonObject) and len(value.pairs) == 1 and len(root) > 1 and len(root[0]):  # a list of records
        value = value.pairs[0][1]
    blocks = value_blocks(value, CellCount(request.limits))
    return ParsedDocument((Page(1, tuple(blocks)),))


def _root(text: str, limits: Limits) -> Any:
    """Parse XML without loading a DTD or any other file. HTML's entities are known anyway."""
    from lxml import etree

    def spelt(entity: re.Match[str]) -> str:
        return f"&#{name2codepoint[entity[1]]};" if entity[1] in name2codepoint else entity[0]

    options = {"no_network": True, "remove_comments": True, "remove_pis": True, "huge_tree": True}
    parser = etree.XMLParser(resolve_entities="internal", **options)  # type: ignore[arg-type]
    try:
        root = etree.fromstring(ENTITY.sub(spelt, DECLARATION.sub("", text)).encode(), parser)
    except etree.XMLSyntaxError as error:
        line, column = error.position
        reason = f"is not valid XML at line {line}, column {column}, or is cut short; correct it, or save it as .txt"
        raise IngestError(ErrorCode.CORRUPT, reason) from None
    depth, elements = 0, [root]
    while elements:
        depth += 1
        check_limit(limits, "max_depth", depth, NESTING)
        elements = [child for element in elements for child in element]
    return root


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _own_text(element: Any) -> str:
    return "".join(each or "" for each in (element.text, *(child.tail for child in element))).strip()


def _value(element: Any, embedded: Embedded) -> Value:
    """Convert an element to a JSON value. Children with the same name become a list, which may become a table."""
    pairs: list[tuple[str, Value]] = [
        (name.rpartition("}")[2], text) for name, text in element.items() if "XMLSchema-instance" not in name
    ]
    if _own_text(element) or not len(element):
        text = normalize_text("".join(element.itertext())).strip()
        if ESCAPED_HTML.search(text):
            text = "\n".join(block.content for block in read_html(text, embedded, keep_hidden=True).blocks)
        return JsonObject([*pairs, *[("text", text)] * bool(text)]) if pairs else text
    by_name: dict[str, list[Value]] = defaultdict(list)
    for child in element:
        by_name[_name(child)].append(_value(child, embedded))
    return JsonObject([*pairs, *((name, values if values[1:] else values[0]) for name, values in by_name.items())])


def _add_as_html(source: Any, parent: Element, level: int, is_inline: bool) -> None:
    name = _name(source).lower()
    tag, above = HTML_TAGS.get(name, "span" if is_inline else "div"), source.getparent()
    if name in ("title", "article-title") and not is_inline:
        tag = "p" if above is None or _name(above) in CAPTIONED else f"h{min(max(level, 1), 6)}"
    url = next(filter(None, map(source.get, LINKS)), "")
    element = SubElement(parent, "a" if url and tag == "span" else tag, {"href": url} if url else {})
    element.attrib |= {key: source.get(key) for key in ("colspan", "rowspan") if source.get(key)}
    if numbering := NUMBERINGS.get(source.get("numeration") or source.get("list-type")):
        element.tag, element.attrib["type"] = "ol", numbering
    elif source.get("ref-type") in ("fn", "table-fn"):  # the mark of a footnote in JATS
        element.tag = "sup"
    element.text, element.tail = source.text, source.tail
    level += any(_name(child) == "title" for child in source)
    is_inline = is_inline or tag == "p" or bool(_own_text(source))
    for child in source:
        _add_as_html(child, element, level, is_inline)
