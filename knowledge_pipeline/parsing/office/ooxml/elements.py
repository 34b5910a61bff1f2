"""Looks up XML by local names, so that one reader serves both strict and transitional OOXML."""

from collections.abc import Iterator
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

OFF = frozenset({"0", "false", "off"})


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def children(element: Element | None, name: str = "*") -> Iterator[Element]:
    return iter(()) if element is None else element.iterchildren("{*}" + name)


def descendants(element: Element | None, name: str) -> Iterator[Element]:
    return iter(()) if element is None else element.iterdescendants("{*}" + name)


def child(element: Element | None, *path: str) -> Element | None:
    for name in path:
        if element is None:
            break
        element = next(element.iterchildren("{*}" + name), None)
    return element


def attribute(element: Element | None, name: str) -> str | None:
    """Return an attribute in any namespace. One with a namespace wins, so `id` means `r:id` if both exist."""
    if element is None:
        return None
    suffix = "}" + name
    for key, text in element.items():
        if str(key).endswith(suffix):
            return str(text)
    return element.get(name)


def value(element: Element | None, *path: str) -> str | None:
    """Return the `val` of the element at `path`, which is how OOXML writes most properties."""
    return attribute(child(element, *path), "val")


def switch(element: Element | None, *path: str) -> bool | None:
    """Return whether a property is on, or None if it is absent and so inherited."""
    found = child(element, *path)
    return None if found is None else attribute(found, "val") not in OFF


def is_set(element: Element | None, name: str) -> bool:
    return attribute(element, name) in ("1", "true", "on")


def integer(text: str | None, default: int = 0) -> int:
    try:
        return int(text) if text else default
    except ValueError:
        return default


def contents(element: Element | None) -> Iterator[Element]:
    """Yield an element's children, taking only the first branch of each `AlternateContent`."""
    for item in children(element):
        if item.tag.endswith("}AlternateContent"):
            yield from contents(child(item, "*"))
        else:
            yield item
