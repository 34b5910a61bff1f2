"""Rewrites a page's tree so that what ARIA roles, icons and styles show is in its tags and text."""

import re
from itertools import islice, pairwise
from xml.etree.ElementTree import Element

from knowledge_pipeline.parsing.html.elements import BLOCKS, PLACEHOLDER_ALT, is_raised, style_of, whole_number
from knowledge_pipeline.parsing.html.tree import clear_content, names_of, walk, words_of

TAGS_BY_ROLE = {"table": "table", "grid": "table", "treegrid": "table", "row": "tr", "cell": "td", "gridcell": "td"}
TAGS_BY_ROLE |= {"columnheader": "th", "rowheader": "th"}
MAX_PARTS = 12  # a cell with more elements shows more than an icon
_ICON = r"(?:\b(?:fa|bi|dashicons|octicon|glyphicon|icon|lucide|mdi|ti|la|ri|ph)-|^)"
SIGNS = (
    (re.compile(rf"{_ICON}(?:circle-|square-)?(?:check(?:mark)?|ok|tick|done|yes)(?![a-z])"), "✓"),
    (re.compile(rf"{_ICON}(?:circle-|square-)?(?:times|xmark|x|close|cross|remove|cancel|clear|no)(?![a-z])"), "✗"),
)
# `clear.gif` and `x.gif` are spacers, and `no-photo.png` is no answer.
ICON_FILE = re.compile(
    r"(?:^|/)(?:(?:icon?|green|red)[-_]?)*(check(?:mark)?|tick|yes|cross|no)(?:[-_]?(?:icon|green|red))*\."
)
ICON_FONT = re.compile(r"material-(?:icons|symbols)")  # these fonts draw the word `check` as a tick
FOR_SCREEN_READERS = re.compile(r"sr-only|offscreen|visually-?hidden|screen-reader")
SHOWN_CONTENT = re.compile(r"""(["'])([^\\\ue000-\uf8ff]+)\1""")
GAP = re.compile(r"(?<![-\d.])(?:[3-9]|[1-9]\d+)(?:\.\d+)?p[xt]|(?<![-\d.])(?:[1-9][\d.]*|0?\.[2-9]\d*)(?:r?em|%|ch)")
CURRENCY = r"(?:[$€£¥￥₹₩₽]|\b(?:USD|EUR|GBP|CHF|CNY|RMB|kr|zł)\b|元)"
PRICE = re.compile(rf"({CURRENCY})?\s?(\d+(?:[.,' ]\d{{3}})*)([.,]?)\s*$")
CENTS = re.compile(rf"\s*([.,€]?)(\d\d)\s*({CURRENCY})?\s*")
CENTS_NAME = re.compile(r"(?i)(?<![a-z])(?:cents?|pence|fraction|decimals?)(?![a-z])")
PRICE_PIECES = 4  # a currency, the whole number and the point may each have a tag


def apply_appearance(root: Element) -> None:
    for parent in list(root.iter()):
        for element in parent:
            if "role" in element.attrib:
                _tag_by_role(element)
            if element.attrib:
                _label_picture(element, is_control=parent.tag in ("a", "button"))
    for element in root.iter():
        if element.tag == "ol" and "reversed" in element.attrib:
            element.attrib.setdefault("start", str(len(element.findall("li"))))
        if element.tag == "li" and len(element):
            _mark_item(element)
        if len(element):
            _label_icons(element)
            _space_neighbours(element)
    _join_cents(root)


def _tag_by_role(element: Element) -> None:
    role = element.attrib["role"]
    if role == "heading" and element.tag in ("div", "span", "p"):
        element.tag = f"h{min(max(whole_number(element.attrib, 'aria-level', 2), 1), 6)}"
    elif role in ("listitem", "paragraph") and element.tag == "span":
        element.tag = "div"
    elif role in TAGS_BY_ROLE and element.tag not in TAGS_BY_ROLE.values():
        element.tag = TAGS_BY_ROLE[role]
        if role == "row" and not any(
            each.get("role") in TAGS_BY_ROLE for each in element.iter() if each is not element
        ):
            for cell in element:
                cell.tag = "td"
        for name in ("colspan", "rowspan"):
            element.set(name, element.get(f"aria-{name}", "1"))


def _label_picture(element: Element, is_control: bool) -> None:
    """Replace an icon with its `aria-label`. The word that an icon font draws becomes a class."""
    if ICON_FONT.search(element.get("class", "")):
        element.set("class", f"icon-{words_of(element).replace('_', '-')}")
        clear_content(element)
    label = element.get("aria-label", "").strip()
    if not label or is_control or element.get("aria-hidden") == "true" or PLACEHOLDER_ALT.fullmatch(label):
        return
    is_icon = element.tag in ("i", "svg") or (element.get("role") == "img" and element.tag != "img")
    if is_icon and (not words_of(element) or (element.tag == "svg" and element.find(".//text") is None)):
        clear_content(element)
        element.text = f" {label} "


def _mark_item(item: Element) -> None:
    """Write the tick or cross that begins a list item, which says whether a feature is included."""
    icon = item[0]
    if icon.tag in ("i", "svg", "span") and not ((item.text or "").strip() or words_of(icon)):
        item.text = next((f"{sign} " for part in islice(icon.iter(), MAX_PARTS) if (sign := _sign(part))), "")


def _label_icons(row: Element) -> None:
    """Give a cell that holds only an icon the icon's label, or else the sign that its name stands for."""
    if row.tag != "tr" and style_of(row.attrib).get("display") not in ("flex", "grid", "table-row"):
        return
    for cell in row:
        parts = [] if (cell.text or "").strip() else list(islice(cell.iter(), MAX_PARTS))
        is_bare = not any((each.text or "").strip() and each.tag not in ("title", "desc") for each in parts)
        if not is_bare or any((each.tail or "").strip() for each in parts[1:]):
            continue
        # Outside a table, a lone icon is usually a bullet or a button.
        is_cell = row.tag == "tr" or (len(parts) > 1 and len(row) > 2 and cell is not row[0] and cell.tag != "svg")
        if is_cell and not any(each.tag in ("a", "button", "input") or each.get("alt") for each in parts):
            labels = (
                each.text if each.tag == "title" else each.get("aria-label") or each.get("title") for each in parts
            )
            if label := next(filter(None, labels), "") or next(filter(None, map(_sign, parts)), ""):
                cell.text = label


def _sign(icon: Element) -> str:
    if content := SHOWN_CONTENT.fullmatch(style_of(icon.attrib).get("content", "")):
        return content[2].strip()
    file = ICON_FILE.search(icon.get("src", "").lower())
    names = (
        icon.get("class", ""),
        icon.get("data-icon", ""),
        icon.get("href", "").lstrip("#"),
        file[1] if file else "",
    )
    return next((sign for pattern, sign in SIGNS if any(map(pattern.search, names))), "")


def _space_neighbours(parent: Element) -> None:
    """Put a space between two elements that touch in the source, and that a style sets apart."""
    style = style_of(parent.attrib)
    parts_all = style.get("display") in ("inline-flex", "inline-grid") or "column-gap" in style
    for first, second in pairwise(parent):
        if second.get("aria-hidden") == "true" and not (first.tail or "").strip() and _is_same_price(first, second):
            clear_content(second)
        if first.tail or first.tag in BLOCKS:
            continue
        is_apart = parts_all or _stands_apart(first, "right") or _stands_apart(second, "left")
        # Animations and drop capitals give a letter an element of its own.
        if is_apart and not (
            len(letter := words_of(first)) == 1 and letter.isalpha() and words_of(second)[:1].islower()
        ):
            first.tail = " "


def _is_same_price(spoken: Element, drawn: Element) -> bool:
    """Tell whether both elements show one price. Shops write it whole for screen readers, and again in pieces."""
    digits = re.sub(r"\D", "", words_of(drawn))
    is_spoken = bool(FOR_SCREEN_READERS.search(spoken.get("class", "")))
    return is_spoken and bool(digits) and digits == re.sub(r"\D", "", words_of(spoken))


def _stands_apart(element: Element, side: str) -> bool:
    if not (style := style_of(element.attrib)):
        return False
    gaps = [style.get(f"{box}-{each}", "") for box in ("margin", "padding") for each in (side, "inline")]
    gaps += (" ".join(sides[1::2] or sides) for box in ("margin", "padding") if (sides := style.get(box, "").split()))
    is_box = style.get("display", "").startswith(("inline-", "table-cell")) or style.get("float", "none") != "none"
    return is_box or any(map(GAP.search, gaps))


def _join_cents(root: Element) -> None:
    """Write `$19<sup>99</sup>` as `$19.99`. Without a currency the digits may be a power, and stay raised."""
    candidates = {each for each in root.iter() if each.text and len(each.text) < 9 and _may_be_cents(each)}
    if not candidates:
        return
    lines: list[list[tuple[Element, str]]] = [[]]
    for element, opens in walk(root):
        if lines[-1] and (element.tag in BLOCKS or element.tag == "br"):
            lines.append([])
        if ((element.text if opens else element.tail) or "").strip():
            lines[-1].append((element, "text" if opens else "tail"))
    # Raised digits that also begin a line are the mark of a footnote.
    marks = {(line[0][0].text or "").strip() for line in lines if line and line[0][0] in candidates}
    candidates = {each for each in candidates if (each.text or "").strip() not in marks}
    for line in lines:
        _join_cents_in_line(line, candidates)


def _join_cents_in_line(places: list[tuple[Element, str]], candidates: set[Element]) -> None:
    """Join raised cents to their price in one line. A place is an element with the name "text" or "tail"."""
    for at, (element, name) in enumerate(places):
        if name != "text" or element not in candidates:
            continue
        before = "".join(getattr(*place) or "" for place in places[max(at - PRICE_PIECES, 0) : at])
        after = getattr(*places[at + 1]) if at + 1 < len(places) else ""
        price, cents = PRICE.search(" ".join(before[-99:].split())), CENTS.fullmatch(element.text or "")
        if price and cents and (price[1] or cents[3] or cents[1] == "€" or re.match(rf"\s*{CURRENCY}(?!\s?\d)", after)):
            point = "" if price[3] else cents[1].replace("€", ",") or ("," if "." in price[2] else ".")
            unit = cents[3] or " €" * (cents[1] == "€")  # French shops write 19€99
            whole = (getattr(*places[at - 1]) or "").rstrip()
            setattr(*places[at - 1], f"{whole}{point}{cents[2]}{unit}")
            element.text = ""


def _may_be_cents(element: Element) -> bool:
    if len(element) or not CENTS.fullmatch(element.text or ""):
        return False
    alignment = style_of(element.attrib).get("vertical-align", "")
    is_high = element.tag == "small" or is_raised(element.tag, element.attrib) or "top" in alignment
    return element.tag not in BLOCKS and (is_high or bool(CENTS_NAME.search(names_of(element))))
