"""Parses HTML into a tree, and walks it with no recursion, so that thousands of unclosed tags lose nothing."""

import re
from collections.abc import Iterator
from itertools import islice
from types import SimpleNamespace
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

from knowledge_pipeline.parsing.characters import normalize_text

MAX_PIECES = 300  # labels and banners have fewer pieces, and the bound keeps the time linear
SELF_CLOSED = re.compile(r"<(?!br\b)([A-Za-z][\w:]*)((?:\s[^<>]*)?)/>")
CDATA = re.compile(r"(?s)<!\[CDATA\[(.*?)(?:\]\]>|\Z)")


def from_xhtml(markup: str) -> str:
    """Rewrite XHTML for an HTML parser, which would take `<title/>` for an opening tag and CDATA for a comment."""
    return SELF_CLOSED.sub(r"<\1\2></\1>", CDATA.sub(lambda text: text[1].replace("<", "&lt;"), markup))


def stream_html(markup: str, target: Any) -> None:
    """Call the `start`, `data`, `end` and `close` methods of `target`. Nothing that the page refers to is loaded."""
    from lxml import etree

    parser = etree.HTMLParser(target=target, encoding="utf-8", no_network=True, huge_tree=True)
    etree.fromstring(normalize_text(markup).encode(errors="replace") or b" ", parser)


def html_tree(markup: str) -> Element:
    tree = TreeBuilder()
    tree.start("page", {})  # one root, even if the parser goes on after `</html>`
    target = SimpleNamespace(
        start=lambda tag, found: tree.start(tag, dict(found)), data=tree.data, end=tree.end, close=int
    )
    stream_html(markup, target)
    tree.end("page")
    return tree.close()


def walk(root: Element) -> Iterator[tuple[Element, bool]]:
    """Yield each element twice: with True where it opens, and with False where it closes."""
    yield root, True
    stack = [(root, iter(root))]
    while stack:
        child = next(stack[-1][1], None)
        if child is None:
            yield stack.pop()[0], False
        else:
            yield child, True
            stack.append((child, iter(child)))


def words_of(element: Element) -> str:
    """Return an element's text on one line, or the start of a long one."""
    return " ".join("".join(islice(element.itertext(), MAX_PIECES)).split())


def first_descendants(element: Element) -> list[Element]:
    """Return an element and its descendants, or the first of very many."""
    return list(islice(element.iter(), MAX_PIECES))


def names_of(element: Element) -> str:
    return f"{element.get('id', '')} {element.get('class', '')}"


def clear_content(element: Element) -> None:
    """Remove all that an element holds. The text after it stays."""
    element.text, element[:] = None, []
