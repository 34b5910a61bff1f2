"""Applies a page's own style sheets, as far as they change what its text says. No linked sheet is fetched."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element

import cssselect2
import tinycss2

PROPERTIES = ("display", "visibility", "text-decoration", "text-decoration-line", "font-family", "vertical-align")
SCREEN = re.compile(r"\s*(?:only )?(?:all|screen)?\s*", re.IGNORECASE)
# A style sheet hides these until the reader clicks, so their text is part of the page.
UNFOLDS = re.compile(
    r"(?<![a-z])tabs?(?![a-z])|tab-?(?:pane|content)|accordion|collaps|expand|toggle|answer|carousel", re.I
)


def styles_of(root: Element, other_sheets: Iterable[str]) -> dict[int, str]:
    """Return the declarations that win for each element that has any, by its place in document order."""
    own = (style.text or "" for style in root.iter("style") if SCREEN.fullmatch(style.get("media", "")))
    matcher, styles = cssselect2.Matcher(), {}
    for sheet in (*other_sheets, *own):
        for rule in _rules(tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True)):
            found = tinycss2.parse_blocks_contents(rule.content)
            if declarations := [each for each in found if each.type == "declaration" and each.lower_name in PROPERTIES]:
                with suppress(cssselect2.SelectorError):
                    for selector in cssselect2.compile_selector_list(rule.prelude):
                        matcher.add_selector(selector, declarations)
    with suppress(RecursionError):  # thousands of unclosed tags
        for number, element in enumerate(cssselect2.ElementWrapper.from_html_root(root).iter_subtree()):
            matched = (each for *_, pseudo, payload in matcher.match(element) if not pseudo for each in payload)
            won = {each.lower_name: each.value for each in sorted(matched, key=lambda each: each.important)}
            if won and UNFOLDS.search(f"{element.id} {element.etree_element.get('class')}"):
                won.pop("display", None)
            if won:
                styles[number] = "".join(f"{name}:{tinycss2.serialize(value)};" for name, value in won.items())
    return styles


def _rules(rules: Iterable[Any]) -> Iterator[Any]:
    for rule in rules:
        if rule.type == "qualified-rule":
            yield rule
        elif getattr(rule, "lower_at_keyword", "") == "media" and SCREEN.fullmatch(tinycss2.serialize(rule.prelude)):
            yield from _rules(tinycss2.parse_rule_list(rule.content or [], skip_comments=True, skip_whitespace=True))
