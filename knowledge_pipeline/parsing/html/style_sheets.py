"""Applies a page's own style sheets, as far as they change what its text says. No linked sheet is fetched."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element

import cssselect2
import tinycss2

PROPERTIES = re.compile(
    r"display|visibility|text-decoration(?:-line)?|font-family|vertical-align|list-style(?:-type)?|content|position|"
    r"flex-(?:direction|flow)|grid-template-columns|grid-column|float|(?:margin|padding)(?:-left|-right|-inline.*)?"
)
SCREEN = re.compile(r"(?:only )?(?:all|screen)?")
WIDTH = re.compile(r"\((?:(min|max)-width ?:|width ?([<>])=?) ?(\d*\.?\d+)(px|r?em)\)")
SCREEN_WIDTH, EM = 1_280, 16  # pixels; a page is read as a desktop shows it


def apply_sheets(root: Element, other_sheets: Iterable[str]) -> None:
    """Prepend the winning declarations to each element's `style`.

    The `content` of its `::before` or `::after` counts as its own.
    """
    own = (style.text or "" for style in root.iter("style") if _is_for_screen(style.get("media", "")))
    matcher, classes = cssselect2.Matcher(), {name for each in root.iter() for name in each.get("class", "").split()}
    for sheet in (*other_sheets, *own):
        for rule in _rules(tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True)):
            if not _may_match(rule.prelude, classes):
                continue
            found = (each for each in tinycss2.parse_blocks_contents(rule.content) if each.type == "declaration")
            if declarations := [each for each in found if PROPERTIES.fullmatch(each.lower_name)]:
                with suppress(cssselect2.SelectorError):
                    for selector in cssselect2.compile_selector_list(rule.prelude):
                        matcher.add_selector(selector, declarations)
    styles = {}
    with suppress(RecursionError):  # thousands of unclosed tags
        for element in cssselect2.ElementWrapper.from_html_root(root).iter_subtree():
            matched = (
                each
                for *_, pseudo, payload in matcher.match(element)
                for each in payload
                if bool(pseudo) == (each.lower_name == "content")
            )
            if won := {each.lower_name: each.value for each in sorted(matched, key=lambda each: each.important)}:
                styles[element.etree_element] = "".join(f"{name}:{tinycss2.serialize(won[name])};" for name in won)
    for styled, style in styles.items():  # this comes last, since a selector may test the `style` attribute
        styled.set("style", style + styled.get("style", ""))


def _may_match(selectors: Sequence[Any], classes: set[str]) -> bool:
    """Tell whether the page has all the classes of one of these selectors. Most rules are for a site's other pages."""
    has_all = True
    for token, following in pairwise([*selectors, None]):
        if token == "," and has_all:
            return True
        has_all = token == "," or (has_all and (token != "." or getattr(following, "value", None) in classes))
    return has_all


def _rules(rules: Iterable[Any]) -> Iterator[Any]:
    for rule in rules:
        keyword = getattr(rule, "lower_at_keyword", "")
        if rule.type == "qualified-rule":
            yield rule
        elif keyword == "layer" or (keyword == "media" and _is_for_screen(tinycss2.serialize(rule.prelude))):
            yield from _rules(tinycss2.parse_rule_list(rule.content or [], skip_comments=True, skip_whitespace=True))


def _is_for_screen(media: str) -> bool:
    queries = " ".join(media.lower().split()).split(",")
    return any(all(_holds(condition.strip()) for condition in query.split(" and ")) for query in queries)


def _holds(condition: str) -> bool:
    if width := WIDTH.fullmatch(condition):
        pixels = float(width[3]) * (1 if width[4] == "px" else EM)
        return (pixels <= SCREEN_WIDTH) == ((width[1] or width[2]) in ("min", ">"))
    return bool(SCREEN.fullmatch(condition))
