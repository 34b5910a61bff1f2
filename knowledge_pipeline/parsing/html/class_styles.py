"""Applies the layout classes of Bootstrap, Tailwind and Sphinx, since a saved page seldom includes their CSS."""

import re
from functools import lru_cache
from xml.etree.ElementTree import Element

WIDTHS = ("", "xs", "sm", "md", "lg", "xl")  # the class for the widest of these breakpoints wins
AT_WIDTH = re.compile(r"(?:(sm|md|lg|xl):)?(.+?)(?:-(xs|sm|md|lg|xl)(?=-|$)(.*))?")
STYLES = tuple(
    (re.compile(name), style)
    for name, style in (
        (r"hidden|d-none", "display:none"),
        (r"(?:d-)?((?:inline-)?(?:block|flex|grid)|inline|contents|table-row|table-cell)", r"display:\1"),
        (r"hstack|layui-row|el-row|ant-row", "display:flex"),
        (r"row", "display:flex;--bootstrap:row"),
        (r"vstack", "display:grid"),
        (r"grid-cols-subgrid", "grid-template-columns:subgrid"),
        (r"flex-col(?:umn)?(?:-reverse)?", "flex-direction:column"),
        (r"space-x-[\d.]+", "column-gap:1em"),
        (r"flex-row", "flex-direction:row"),
        (r"grid-cols-(\d+)", r"grid-template-columns:repeat(\1,1fr)"),
        (r"grid-cols-\[(.+)\]", r"grid-template-columns:\1"),
        (r"col-(?:span-)?(\d+)", r"grid-column:span \1"),
        (r"badge|btn|chip|tag|col(?:-\d+)?|(?:float|pull)-\w+|[mp][xlrse]?-[1-9][\d.]*", "margin:1em"),
        (r"fixed(?:-top|-bottom)?|position-fixed", "position:fixed"),
        (r"(?:text-decoration-)?line-through", "text-decoration:line-through"),
        (r"align-super", "vertical-align:super"),
        (r"align-(?:text-)?top", "vertical-align:top"),
        (r"(?:list-\[?)?(lower|upper)-?(alpha|roman)\]?", r"list-style-type:\1-\2"),
    )
)


def apply_classes(root: Element) -> None:
    """Prepend the CSS of each element's classes to its `style`, so that the page's own rules override it."""
    for element in root.iter():
        if style := _style_of_classes(element.get("class", "")):
            element.set("style", style + element.get("style", ""))


@lru_cache(maxsize=4_096)
def _style_of_classes(classes: str) -> str:
    found = []
    for each in filter(None, map(AT_WIDTH.fullmatch, classes.split())):
        width, name = WIDTHS.index(each[1] or each[3] or ""), each[2] + (each[4] or "")
        matches = ((pattern.fullmatch(name), style) for pattern, style in STYLES)
        found += [(width, match.expand(style).replace("_", " ")) for match, style in matches if match]
    return "".join(f"{style};" for _, style in sorted(found, key=lambda each: (each[0], each[1] == "display:none")))
