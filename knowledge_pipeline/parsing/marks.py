"""Writes struck-out text and the parts of formulas as plain text."""

import re

STRUCK = "~~"
ATOM = re.compile(r"\d+(\.\d+)?|.?|\([^()]*\)")


def strike_out(text: str) -> str:
    """Mark struck-out text as Markdown does, so that an old price does not run into its replacement."""
    return f"{STRUCK}{text}{STRUCK}" if text else ""


def join_runs(pieces: list[str]) -> str:
    """Join runs of text. Neighbouring struck-out runs share one pair of marks."""
    whole: list[str] = []
    for piece in filter(None, pieces):
        if whole and whole[-1].endswith(STRUCK) and piece.startswith(STRUCK) and piece.strip("~"):
            whole[-1], piece = whole[-1].removesuffix(STRUCK), piece.removeprefix(STRUCK)
        whole.append(piece)
    return "".join(whole)


def operand(text: str) -> str:
    """Put brackets around a part of a formula, unless it is one number or sign."""
    text = text.strip()
    return text if ATOM.fullmatch(text) else f"({text})"
