"""Writes an Office equation as one line of text, such as `x=(-b±√(b^2-4ac))/(2a)`."""

import re
import unicodedata
from collections.abc import Callable

from knowledge_pipeline.parsing.marks import operand
from knowledge_pipeline.parsing.office.ooxml.elements import Element, child, children, name_of, value

STYLED_LETTER = re.compile("[\U0001d400-\U0001d7ff\u210e]")  # PowerPoint saves an italic x as 𝑥
SCRIPTED = frozenset({"sSub", "sSup", "sSubSup"})
DELETED_TAGS = frozenset({"del", "moveFrom"})


def equation_text(element: Element | None) -> str:
    if element is None or (name := name_of(element)) in DELETED_TAGS or name.endswith("Pr"):
        return ""
    if name == "t":
        return STYLED_LETTER.sub(lambda letter: unicodedata.normalize("NFKC", letter[0]), element.text or "")
    if name in STRUCTURES:
        return STRUCTURES[name](element)
    pieces = []
    after_script = False
    for item in children(element):
        if text := equation_text(item):
            # Without a space, a letter would read as part of the subscript or superscript before it.
            pieces.append(" " + text if after_script and text[0].isalnum() else text)
            after_script = name_of(item) in SCRIPTED
    return "".join(pieces)


def _part(element: Element, name: str) -> str:
    return equation_text(child(element, name))


def _operand(element: Element, name: str) -> str:
    return operand(_part(element, name))


def _scripts(element: Element, below: str = "sub", above: str = "sup") -> str:
    marked = (("_", _operand(element, below)), ("^", _operand(element, above)))
    return "".join(mark + text for mark, text in marked if text)


def _sign(element: Element, name: str, default: str) -> str:
    sign = value(element, name_of(element) + "Pr", name)
    return default if sign is None else sign


def _joined(element: Element, name: str, separator: str) -> str:
    return separator.join(map(equation_text, children(element, name)))


def _scripted(element: Element) -> str:
    return _part(element, "e") + _scripts(element)


def _fraction(element: Element) -> str:
    bar = "¦" if _sign(element, "type", "bar") == "noBar" else "/"
    return _operand(element, "num") + bar + _operand(element, "den")


def _root(element: Element) -> str:
    degree = _operand(element, "deg")
    return f"({_part(element, 'e')})^(1/{degree})" if degree else "√" + _operand(element, "e")


def _bracketed(element: Element) -> str:
    inside = _joined(element, "e", _sign(element, "sepChr", "|"))
    return _sign(element, "begChr", "(") + inside + _sign(element, "endChr", ")")


STRUCTURES: dict[str, Callable[[Element], str]] = {
    "f": _fraction,
    "rad": _root,
    "d": _bracketed,
    **dict.fromkeys(SCRIPTED, _scripted),
    "sPre": lambda element: _scripts(element) + _part(element, "e"),
    "nary": lambda element: f"{_sign(element, 'chr', '∫')}{_scripts(element)} {_part(element, 'e')}",
    "func": lambda element: f"{_part(element, 'fName')} {_part(element, 'e')}",
    "limLow": lambda element: _part(element, "e") + _scripts(element, below="lim"),
    "limUpp": lambda element: _part(element, "e") + _scripts(element, above="lim"),
    "acc": lambda element: _operand(element, "e") + _sign(element, "chr", "\u0302"),
    "bar": lambda element: _operand(element, "e") + "\u0305",
    "m": lambda element: f"[{_joined(element, 'mr', '; ')}]",
    "mr": lambda element: _joined(element, "e", ", "),
    "eqArr": lambda element: _joined(element, "e", "; "),
    "oMathPara": lambda element: _joined(element, "oMath", "\n"),
}
