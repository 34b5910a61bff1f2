"""Finding e-mail addresses. The search starts from each at sign and looks a bounded way to each side."""

import re
from collections.abc import Iterator

LONGEST_NAME = 64  # RFC 5321
LONGEST_LIST = 200  # of authors who share a domain: {ann, bo}@example.org

_AT = re.compile(r"@|\[at\]|\(at\)", re.IGNORECASE)
# Matched against the text read backwards from the sign.
_NAME = re.compile(
    rf"(?P<gap>\s{{0,2}})(?:\}}[\w.,\s|-]{{1,{LONGEST_LIST}}}\{{|[A-Za-zÀ-ɏ\d._%+'-]{{0,{LONGEST_NAME}}}[A-Za-zÀ-ɏ\d])"
)
_PART = r"[a-z\d-]{1,63}"
_COMMON = r"(?:com|cn|org|net|edu|gov|io)(?![a-z])"
_FILE_TYPES = "png|jpe?g|gif|svg|webp|js|css"  # logo@2x.png
_DOMAIN = re.compile(rf"(?:{_PART}\.){{1,8}}(?!(?:{_FILE_TYPES})\b)[a-z]{{2,24}}(?![a-z])", re.IGNORECASE)
# Broken by a line wrap, spaced out, or typed with a Chinese full stop. Only a common ending makes that safe.
_DOT = r"(?:[.。]\s{0,2}|\n\.| ?[\[(]dot[\])] ?)"
_LOOSE_DOMAIN = re.compile(
    rf"\s{{0,2}}(?:{_PART}(?:(?:\n|(?<=-) ){_PART})?{_DOT}){{1,4}}(?-i:{_COMMON}|c\nom|co\nm)", re.IGNORECASE
)


def find_emails(text: str) -> Iterator[tuple[str, int, int]]:
    reached = 0
    for at in _AT.finditer(text):
        name = _NAME.match(text[max(at.start() - LONGEST_LIST - 4, reached) : at.start()][::-1])
        if not name:
            continue
        # A space before the sign and none after it is a mention, as in "thanks @ann.lee".
        is_mention = " " in name["gap"] and at[0] == "@" and not text[at.end() : at.end() + 1].isspace()
        domain = None if name["gap"] else _DOMAIN.match(text, at.end())
        loose = None if is_mention else _LOOSE_DOMAIN.match(text, at.end())
        if ends := [found.end() for found in (domain, loose) if found]:
            # A whole address does not take in the next line, unless it stops in the middle of its own domain.
            reached = domain.end() if domain and re.search(rf"\.{_COMMON}", domain[0]) else max(ends)
            yield "email", at.start() - name.end(), reached
