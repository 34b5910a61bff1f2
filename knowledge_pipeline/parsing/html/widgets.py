"""Opens a page's tabs and accordions, and removes its cookie banner, as a reader would by clicking."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, zip_longest
from xml.etree.ElementTree import Element

from knowledge_pipeline.parsing.html.elements import HEADINGS, NEVER_TEXT, is_hidden, style_of
from knowledge_pipeline.parsing.html.tree import clear_content, first_descendants, names_of, words_of

LONGEST_LABEL = 80
LONGEST_BANNER = 1_500  # a longer text about cookies is a policy, unless it is an overlay
TARGETS = frozenset(("aria-controls", "data-bs-target", "data-target", "data-tabs-target", "data-tab", "href"))
TAB = re.compile(r"(?i)(?<![a-z])tab(?!le|ular|oola)")
PANEL = re.compile(
    r"(?i)(?<![a-z])(?:tab(?:s|bed)?[-_]{0,2}(?:pane|content|block|body)|tabs?[-_]?\d+\b|layui-tab-item)"
)
COLLAPSIBLE = re.compile(
    r"(?i)(?<![a-z])tabs?(?![a-z])|tab-?(?:pane|content)|accordion|colla(?:ps|-)|expand|toggle|answer|carousel|faq"
)
POP_UP = re.compile(r"(?i)menu|dialog|modal|tooltip|popover|listbox")
BANNER = re.compile(r"(?i)cookie|consent|gdpr|onetrust|didomi|(?<![a-z])(?:cc|cmp|cky)[-_]|cmplz")
SURE_BANNER = re.compile(r"(?i)cookie[-_ ]?(?:banner|bar\b|consent|popup|alert|law-info)")
SKIP = re.compile(r"(?i)\s*(?:(?:skip|jump) to (?:main|content|nav|search)|跳[转至到]+主?要?内容)")
COOKIES = re.compile(r"(?i)cookie|(?:accept|reject|allow) all\b")
CONSENT = re.compile(
    r"(?i)\b(?:accept|agree|allow|reject|decline|deny|dismiss|got it|ok(?:ay)?\b|i understand|close\b|continue\b)|"
    r"akzept|zustimm|einverst|ablehn|accett|acept|aceit|同意|接受|拒绝|拒絕|知道了|允许|^[×✕x]$"
)


def open_widgets(root: Element) -> None:
    controls: dict[str, Element] = {}
    by_id: dict[str, Element] = {}
    for element in list(root.iter()):
        if element.attrib:
            by_id.setdefault(element.get("id", ""), element)
            for target in (
                each for name in TARGETS.intersection(element.attrib) for each in element.attrib[name].split()
            ):
                if target.lstrip("#") not in controls or _is_toggle(element):
                    controls[target.lstrip("#")] = element
            if _is_banner(element) or _is_skip_link(element):
                clear_content(element)
    controls.pop("", None)
    by_id.pop("", None)
    page = _IndexedPage(root, controls, by_id)
    for element in page.parents:
        if element.attrib and is_hidden(element.tag, element.attrib) and page.is_folded(element):
            _unfold(element)
    page.name_tabs()


class _IndexedPage:
    """A page's tree with its parents and ids indexed. `controls` has the button or link that points to each id."""

    def __init__(self, root: Element, controls: dict[str, Element], by_id: dict[str, Element]) -> None:
        self.controls, self.by_id = controls, by_id
        self.parents = {child: parent for parent in root.iter() for child in parent}
        self.previous = {second: first for parent in root.iter() for first, second in pairwise(parent)}

    def is_folded(self, element: Element) -> bool:
        """Tell whether a click shows this hidden element in its place."""
        names, before = f"{names_of(element)} {element.get('role')}", self.previous.get(element)
        control = self.controls.get(element.get("id", ""))
        if POP_UP.search(names) or element.tag in ("noscript", "input", "svg", "dialog"):
            return False
        if COLLAPSIBLE.search(names) or self._is_panel(element) or (control is not None and _is_toggle(control)):
            return True
        if before is None or is_hidden(before.tag, before.attrib):
            return False
        title = words_of(before).rstrip(" +-−▼▾›")
        is_switch = COLLAPSIBLE.search(f"{names_of(before)} {before.get('onclick')}") or any(
            map(_is_toggle, first_descendants(before))
        )
        return len(title) <= 2 * LONGEST_LABEL and bool(is_switch or title.endswith(("?", "？")))

    def _is_panel(self, element: Element) -> bool:
        if element.get("role") == "tabpanel" or PANEL.search(names_of(element)):
            return True
        is_linked = element.tag in ("div", "section") and element.get("id") in self.controls
        return is_linked and "tabs" in names_of(self.parents[element]).split()

    def name_tabs(self) -> None:
        groups = defaultdict(list)
        for element, parent in self.parents.items():
            if element.attrib and self._is_panel(element):
                groups[parent].append(element)
        for parent, panels in groups.items():
            self._name_panels(parent, panels)
        for tab_set in {*groups, *(self.parents.get(parent, parent) for parent in groups)}:
            for box in tab_set.findall("input[@type='radio']"):  # a tab that works with no script
                box.attrib.pop("checked", None)

    def _name_panels(self, parent: Element, panels: Sequence[Element]) -> None:
        """Move the name of each tab from the bar to the top of its panel."""
        for panel, by_place in zip_longest(panels, self._bar(parent, panels)):
            found = (self.by_id.get(panel.get("aria-labelledby", "")), self.controls.get(panel.get("id", "")), by_place)
            tab = next((each for each in found if each is not None), None)
            name, before = "" if tab is None else words_of(tab), self.previous.get(panel)
            if tab is None or not 0 < len(name) <= LONGEST_LABEL or tab.tag in HEADINGS:
                continue
            if before is None or words_of(before) != name:  # otherwise the name already precedes its panel
                clear_content(tab)
                if not f"{words_of(panel)} ".startswith(f"{name} "):
                    label = Element("p")
                    label.text, label.tail, panel.text = name.rstrip(":：") + ":", panel.text, None
                    panel.insert(0, label)

    def _bar(self, parent: Element, panels: Sequence[Element]) -> list[Element]:
        """Return the tabs just before the panels, if there is one for each panel."""
        first = panels[0] if panels[0] in self.previous else parent
        bar = self.previous.get(first)
        if bar is None or len(panels) < 2:
            return []
        tabs = [each for each in parent if each.tag in ("label", "button")]
        while len(bar) == 1:
            bar = bar[0]
        if len(tabs) != len(panels):
            tabs = [each for each in bar if words_of(each)]
        marks = (f"{each.tag} {each.get('role')} {names_of(each)}" for each in (bar, *tabs))
        is_bar = any(TAB.search(mark) or mark.startswith(("button", "label")) for mark in marks)
        return tabs if is_bar and len(tabs) == len(panels) else []


def _is_toggle(element: Element) -> bool:
    toggles = element.get("data-bs-toggle") or element.get("data-toggle")
    if element.get("aria-haspopup", "false") != "false" or toggles in ("dropdown", "modal"):
        return False
    return "aria-expanded" in element.attrib or element.get("role") == "tab" or toggles in ("collapse", "tab", "pill")


def _unfold(element: Element) -> None:
    element.attrib.pop("hidden", None)
    style = re.sub(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden", "", element.get("style", ""))
    element.set("style", style)


def _is_skip_link(element: Element) -> bool:
    return element.tag == "a" and "#" in element.get("href", "") and bool(SKIP.match(element.text or ""))


@lru_cache(maxsize=1_024)  # a page repeats its classes, and the search is slow
def _is_named_banner(names: str) -> bool:
    return bool(BANNER.search(names))


def _is_banner(element: Element) -> bool:
    """Tell a cookie banner by two of three signs: its name, words about cookies, and a button to accept them."""
    lies_over = "dialog" in f"{element.tag} {element.get('role')}" or (
        "fixed" in element.get("style", "") and style_of(element.attrib).get("position") == "fixed"
    )
    names = f"{names_of(element)} {element.get('aria-label')}"
    if not (lies_over or _is_named_banner(names)):
        return False
    parts = first_descendants(element)
    if any(each.tag in ("body", "main", "article") or (each.tag == "h1" and not lies_over) for each in parts):
        return False
    words = " ".join(f"{each.text or ''} {each.tail or ''}" for each in parts if each.tag not in NEVER_TEXT)
    buttons = (
        words_of(each) or each.get("value") or each.get("aria-label", "")
        for each in parts
        if each.tag in ("button", "a", "input") or each.get("role") == "button" or "btn" in each.get("class", "")
    )
    is_brief = lies_over or len(" ".join(words.split())) <= LONGEST_BANNER
    signs = (SURE_BANNER.search(names), COOKIES.search(words), any(map(CONSENT.search, buttons)))
    return is_brief and sum(map(bool, signs)) > 1
