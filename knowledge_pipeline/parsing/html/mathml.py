"""Writes a MathML element as text, such as `3/4` or `x^(n+1)`, given the text of its children."""

from collections.abc import Callable, Mapping, Sequence

from knowledge_pipeline.parsing.marks import operand

Parts = Sequence[str]
SCRIPTS = {"msub": "_", "munder": "_", "msup": "^", "mover": "^", "msubsup": "_^", "munderover": "_^"}
STRUCTURES: Mapping[str, Callable[[Parts], str]] = {
    "mfrac": lambda parts: " " + "/".join(map(operand, parts)) + " ",
    "msqrt": lambda parts: "√" + operand("".join(parts)),
    "mroot": lambda parts: f"({''.join(parts[:1])})^(1/{operand(''.join(parts[1:]))})",
    "mfenced": lambda parts: f"({', '.join(parts)})",
    "mtable": lambda parts: f"[{'; '.join(parts)}]",
    "mtr": ", ".join,
    "mspace": lambda parts: " ",
    "mphantom": lambda parts: "",
}


def math_text(tag: str, parts: Parts) -> str:
    tag = tag.rpartition(":")[2]
    if tag in SCRIPTS and parts:
        scripts = (mark + operand(part) for mark, part in zip(SCRIPTS[tag], parts[1:], strict=False))
        return operand(parts[0]) + "".join(scripts) + " "  # the space keeps what follows out of the script
    return STRUCTURES.get(tag, "".join)(parts)
