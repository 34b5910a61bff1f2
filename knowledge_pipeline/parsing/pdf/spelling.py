"""Turns printed characters into the text that people search for: ligatures, radicals, hyphens and wrapped lines."""

import re
import unicodedata
from collections.abc import Container, Iterable

from knowledge_pipeline.parsing.characters import IS_UNSPACED, NUMBER

SENTENCE_END = re.compile(r"[.!?:;。！？：；…][\"'”’）)」』\]]*$")
BULLETS = "•◦▪▫■□●○◆◇►▶➢➤✓✔✗✘☐☑☒‣⁃∙·§"
LIST_MARKER = re.compile(
    rf"[{BULLETS.removesuffix('§')}]|[-–—*]\s|[(（\[]?(\d{{1,3}}|[a-z]|[ivx]{{2,4}})[)）\]]\s?|\d{{1,3}}(\.\s|[、．])"
    rf"|[①-⑳]|[(（]?[一二三四五六七八九十]{{1,3}}[)）、]|第{NUMBER}[章节条]\s"
    r"|(?:[a-u]\.|[ivx]{2,4}\.|o)\s+[A-Z][a-z ]|[❖➔→⇒❑]\s"
)
LATIN_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
SOFT_HYPHEN = "\xad"
_UNSEEN_HYPHEN = re.compile(r"(?<!\S)\xad+(?=[^\W\d])|(?<=[-\xad])\xad|\xad(?=-)")
_TEX_FF = re.compile(r"(?<=[a-zEO])↵(?=[a-z-])")  # macOS saves TeX's ligature under the code of this sign
_SPACED_LEADER = re.compile(r"\.(?: \.){4,}")
LEADS_TO_PAGE = re.compile(r"(?:\. ?){4}\W*\w{1,5}$")
_ENDING = re.compile(r"(?<=\w\w)(?:ies|es|s|y|e|ed|ing)$")
ENDINGS = ("", "s", "es", "y", "ies", "e", "ed", "ing")
# Words that keep their hyphen when a line ends after them, unless the document spells the whole word without one.
HYPHENATED_PREFIXES = frozenset({"self", "non", "well", "cross", "half", "high", "low", "long", "short", "third"})
HYPHENATED_SUFFIXES = frozenset({"based", "related", "specific", "owned", "term", "time", "scale", "level", "free"})
SUSPENDED = HYPHENATED_PREFIXES | {"pre", "post", "intra", "inter", "micro", "macro", "under", "over", "mid"}
CONJUNCTION = re.compile(r"(?:and|or|nor|to|and/or) (?P<compound>\w+-\w)?|(?P<german>und|oder) ")

# Only look-alikes are folded. NFKC as a whole would also flatten Chinese punctuation, fractions and exponents.
_LOOK_ALIKES = [*range(0xFB00, 0xFB07), *range(0x2E80, 0x2FD6), *range(0xF900, 0xFB00), *range(0x1D400, 0x1D800)]
_FOLDED: dict[int, str | int] = {
    **{code: unicodedata.normalize("NFKC", chr(code)) for code in _LOOK_ALIKES},
    # Radicals that stand for a whole character, for which Unicode has no compatibility mapping.
    **str.maketrans(
        "⺁⺎⺏⺒⺓⺛⺞⺠⻁⻄⻅⻆⻉⻋⻑⻒⻓⻔⻗⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻱⻲⻳",
        "厂兀尣巳幺旡歺民虎西见角贝车長镸长门雨青韦页风飞食马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟",
    ),
    # Word's bullets in the Symbol and Wingdings fonts.
    **dict.fromkeys((0xF0B7, 0xF0A7, 0xF06C, 0xF06E, 0xF075, 0xF076, 0xF0D8, 0xF0FC, 0xF09F), "•"),
    **dict.fromkeys((0x200B, 0xFEFF), ""),
    **dict.fromkeys((0x2010, 0x2011), "-"),
}


def folded(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", _TEX_FF.sub("ff", text).translate(_FOLDED))


def with_close_leaders(text: str) -> str:
    """Spell the dots that lead to a page number in one way, with no spaces between them."""
    return _SPACED_LEADER.sub(lambda dots: dots[0].replace(" ", ""), text)


def vocabulary(lines: Iterable[str]) -> set[str]:
    """Return a document's words in lower case. They tell a compound's hyphen from that of a line break."""
    return set(LATIN_WORD.findall("\n".join(lines).lower()))


def unwrapped(lines: Iterable[str], known: Container[str] = ()) -> str:
    """Join the lines of a paragraph or a cell."""
    parts: list[str] = []
    for line in filter(None, lines):
        if parts:
            parts[-1] = _before(parts[-1], line, known)
        parts.append(line)
    # A soft hyphen that is still inside a word took room on the page: some producers map the visible hyphen to it.
    text = "".join(parts)
    return _UNSEEN_HYPHEN.sub("", text).replace(SOFT_HYPHEN, "-") if SOFT_HYPHEN in text else text


def _before(line: str, following: str, known: Container[str]) -> str:
    """Return `line` with the ending that joins it to the next line: a space, a hyphen or nothing."""
    last, first = line[-1], following[0]
    if last == SOFT_HYPHEN:
        is_compound = line[-2:-1].isalpha() and _spelt_with_hyphen(line[:-1], following, known)
        return line[:-1] + "-" * bool(is_compound)
    if last == "-" and line[-2:-1].isalnum():
        if _is_suspended(line, following):
            return line + " "
        return line[:-1] if _is_broken_word(line[:-1], following, known) else line
    if IS_UNSPACED.match(last) or IS_UNSPACED.match(first) or (last in "—–/" and line[-2:-1].strip()):
        return line
    return line + " "


def _is_suspended(line: str, following: str) -> bool:
    """Tell whether a hyphen waits for a later word, as in `full- and part-time`. That of `dem-and` does not."""
    head = line[:-1].rsplit(maxsplit=1)[-1].lower()
    found = CONJUNCTION.match(following)
    return found is not None and (bool(found["compound"] or found["german"]) or head in SUSPENDED or head.isdecimal())


def _is_broken_word(line: str, following: str, known: Container[str]) -> bool:
    start = line.rsplit(maxsplit=1)[-1]
    heads = LATIN_WORD.findall(start)
    if not (heads and LATIN_WORD.match(following) and line[-1].isalpha()) or "://" in start:
        return False
    if IS_UNSPACED.match(line[-1]):
        return False
    if (has_hyphen := _spelt_with_hyphen(line, following, known)) is not None:
        return not has_hyphen
    if "-" in heads[-1] or heads[-1].lower() in HYPHENATED_PREFIXES:
        return False
    if len(heads[-1]) > 3 and LATIN_WORD.findall(following)[0] in HYPHENATED_SUFFIXES:
        return False
    return following[0].islower() and not heads[-1].isupper()


def _spelt_with_hyphen(line: str, following: str, known: Container[str]) -> bool | None:
    """Tell how the document writes the word that two lines share, be it with another ending. None if it does not."""
    heads, tail = LATIN_WORD.findall(line.rsplit(maxsplit=1)[-1]), LATIN_WORD.match(following)
    if not (heads and tail):
        return None
    head, rest = heads[-1].lower(), tail[0].lower()
    stems = rest, rest.removesuffix("s"), _ENDING.sub("", rest)
    for form in (rest, *(stem + ending for stem in stems for ending in ENDINGS if len(stem) > 2)):
        if head + form in known or f"{head}-{form}" in known:
            return head + form not in known
    return None
