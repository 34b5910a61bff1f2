"""Classifies HTML elements: shown or hidden, and a block or part of a line."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache

Attributes = Mapping[str, str]


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


HEADINGS = {f"h{level}": level for level in range(1, 7)}
PREFORMATTED = _names("pre listing plaintext xmp textarea")
LISTS = _names("ul ol menu dir")
BLOCKS = _names(
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure "
    "footer form header hgroup hr html legend li main nav p search section summary table tbody td tfoot th thead tr"
).union(HEADINGS, PREFORMATTED, LISTS)
BLOCK_DISPLAYS = _names("block flex grid list-item table table-row flow-root")
NEVER_TEXT = _names(
    "annotation annotation-xml audio canvas datalist desc iframe metadata noembed noframes rp rt script select style "
    "template video xml"
)
SPACED_INLINE = _names("button label option text")  # inline, but with a space on each side
VOID = _names("area base br col embed hr img input link meta param source track wbr")
PHRASING = _names(
    "a abbr b bdi bdo big cite code colgroup del dfn em font head i ins kbd mark math noscript object picture q ruby s "
    "samp small span strike strong sub sup svg time title tt u var"
)
KNOWN = BLOCKS | NEVER_TEXT | SPACED_INLINE | VOID | PHRASING

# What documentation generators put beside headings and code: anchors, edit links, line numbers.
DECORATIONS = _names(
    "headerlink header-anchor hash-link mw-editsection mw-jump-link linenos lineno katex-html skip-link"
)
DECLARATION = re.compile(r"([\w-]+)\s*:\s*([^;!]*)")
BOLD_STYLE = re.compile(r"font-weight\s*:\s*(?:bold|[6-9]00)", re.IGNORECASE)
NAVIGATION_ROLES = _names("navigation menu menubar search toolbar")
NAVIGATION_NAME = re.compile(r"(?:^|\s)(?:nav|navbar|navigation|navheader|navfooter|breadcrumbs?)(?:\s|$)", re.I)
MENU_NAME = re.compile(r"(?<![a-z])(?:nav|menu|breadcrumb|sidebar|footer|pagination)|(?:nav|menu)(?![a-z])", re.I)
PLACEHOLDER_ALT = re.compile(
    r"(?:image|img|picture|logo|icon|alt text|图片|在这里插入图片描述)[\W\d]*|cid:.*|.*\.\w{3,4}", re.I
)


class Navigation(Enum):
    DECLARED = auto()
    SUSPECTED = auto()  # it only has a name such as `menu`, as a restaurant's menu does too


def is_decoration(tag: str, attributes: Attributes) -> bool:
    return tag in NEVER_TEXT or not DECORATIONS.isdisjoint(attributes.get("class", "").split())


def is_hidden(tag: str, attributes: Attributes) -> bool:
    if tag in ("html", "body") or attributes.get("role") == "tabpanel" or attributes.get("hidden") == "until-found":
        return False  # a script or a click shows these
    style = style_of(attributes)
    return (
        tag == "noscript"
        or (tag == "dialog" and "open" not in attributes)
        or "hidden" in attributes
        or style.get("display") == "none"
        or style.get("visibility") == "hidden"
    )


def style_of(attributes: Attributes) -> Attributes:
    return _declarations(attributes.get("style", ""))


@lru_cache(maxsize=1_024)
def _declarations(style: str) -> Attributes:
    return {name: value.strip() for name, value in DECLARATION.findall(style.lower())}


def is_raised(tag: str, attributes: Attributes) -> bool:
    return tag == "sup" or style_of(attributes).get("vertical-align") == "super"


@lru_cache(maxsize=1_024)
def text_style(tag: str, style: str, face: str) -> tuple[tuple[str, ...], str]:
    """Return which of "bold", "struck" and "raised" an element's text is, and the name of its font."""
    states = {
        "bold": tag in ("b", "strong") or BOLD_STYLE.search(style),
        "struck": tag in ("del", "s", "strike") or "line-through" in style.lower(),
        "raised": is_raised(tag, {"style": style}),
    }
    font = (_declarations(style).get("font-family") or face).partition(",")[0]
    return tuple(state for state, applies in states.items() if applies), font


def navigation(tag: str, attributes: Attributes) -> Navigation | None:
    if tag == "nav" or attributes.get("role") in NAVIGATION_ROLES:
        return Navigation.DECLARED
    if tag not in ("div", "ul", "ol", "p", "table", "section", "aside", "header", "footer"):
        return None
    return _navigation_by_name(tag, f"{attributes.get('id', '')} {attributes.get('class', '')}")


@lru_cache(maxsize=1_024)
def _navigation_by_name(tag: str, names: str) -> Navigation | None:
    if NAVIGATION_NAME.search(names):
        return Navigation.DECLARED
    return Navigation.SUSPECTED if tag in ("header", "footer") or MENU_NAME.search(names) else None


def attribute_text(tag: str, attributes: Attributes) -> str:
    """Return the text that an element holds in an attribute: a picture's description, a formula, a filled-in field."""
    if tag == "img":
        description = attributes.get("alt", "").strip()
        return "" if PLACEHOLDER_ALT.fullmatch(description) else description
    if tag == "math":
        return attributes.get("alttext", "")
    if tag != "input":
        return ""
    kind = attributes.get("type", "text").lower()
    if kind in ("checkbox", "radio"):
        return "[x]" if "checked" in attributes else ""
    return attributes.get("value", "") if kind in ("text", "number", "date", "email", "tel", "url") else ""


def whole_number(attributes: Attributes, name: str, default: int) -> int:
    number = re.match(r"\s*(\d{1,9})", attributes.get(name, ""))
    return int(number[1]) if number else default
