"""Reads the text of shapes, chart titles and diagrams, with its bullets and numbers."""

from collections.abc import Iterator, Sequence

from knowledge_pipeline.parsing.marks import join_runs, strike_out
from knowledge_pipeline.parsing.numerals import numeral, to_superscript
from knowledge_pipeline.parsing.office.ooxml.elements import (
    Element,
    attribute,
    child,
    children,
    contents,
    integer,
    name_of,
)
from knowledge_pipeline.parsing.office.ooxml.equations import equation_text
from knowledge_pipeline.parsing.symbol_fonts import PRIVATE_PAGE, symbol_text

NUMERAL_BY_PREFIX = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
    "circleNum": "decimalEnclosedCircle",
    "ea1": "chineseCounting",
}
PUNCTUATION_BY_SUFFIX = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}."}
BULLETS = ("{*}buNone", "{*}buAutoNum", "{*}buChar", "{*}buBlip")
DEEPEST_LEVEL = 8


def plain_text(body: Element | None) -> str:
    return "\n".join(filter(None, map(_paragraph_text, children(body, "p"))))


def listed_lines(body: Element | None, inherited: Sequence[Element | None] = ()) -> Iterator[str]:
    """Yield each paragraph with its bullet or number. `inherited` has the placeholder's list styles, nearest first."""
    styles = (child(body, "lstStyle"), *inherited)
    counts: dict[int, int] = {}
    for item in children(body, "p"):
        if not (text := _paragraph_text(item)):
            continue
        own = child(item, "pPr")
        level = min(max(integer(attribute(own, "lvl")), 0), DEEPEST_LEVEL)
        bullet = _bullet([own, *(child(style, f"lvl{level + 1}pPr") for style in styles)])
        count = counts.get(level, 0)
        counts = {above: number for above, number in counts.items() if above < level}
        if bullet is None or name_of(bullet) == "buNone":
            yield text
        elif name_of(bullet) == "buAutoNum":
            counts[level] = count + 1
            yield f"{'  ' * level}{_label(bullet, count)} {text}"
        else:
            yield f"{'  ' * level}- {text}"


def _bullet(properties: Sequence[Element | None]) -> Element | None:
    stated = (bullet for item in properties if item is not None for bullet in item.iterchildren(*BULLETS))
    return next(stated, None)


def _label(bullet: Element, earlier: int) -> str:
    scheme = bullet.get("type", "")
    style = next((style for prefix, style in NUMERAL_BY_PREFIX.items() if scheme.startswith(prefix)), "decimal")
    form = next((form for suffix, form in PUNCTUATION_BY_SUFFIX.items() if scheme.endswith(suffix)), "{}")
    return form.format(numeral(integer(bullet.get("startAt"), 1) + earlier, style))


def _paragraph_text(item: Element) -> str:
    return join_runs([*map(_run_text, contents(item))]).strip()


def _run_text(run: Element) -> str:
    name = name_of(run)
    if name == "br":
        return "\n"
    if name == "fld" and run.get("type") == "slidenum":
        return ""
    if name == "m":
        return "".join(map(equation_text, children(run)))
    text = "".join(piece.text or "" for piece in children(run, "t")).replace("_x000B_", "\n")
    properties = child(run, "rPr")
    # The `sym` font is for the private code points only, and `latin` for the rest.
    latin, signs = (attribute(child(properties, script), "typeface") for script in ("latin", "sym"))
    text = "".join(symbol_text((signs if ord(sign) in PRIVATE_PAGE else None) or latin, sign) for sign in text)
    if not (attribute(properties, "baseline") or "0").startswith(("0", "-")):
        text = to_superscript(text)
    return text if attribute(properties, "strike") in (None, "noStrike") else strike_out(text)
