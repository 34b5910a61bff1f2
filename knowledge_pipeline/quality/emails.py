"""Finds e-mail addresses. The search starts from each at sign and looks a bounded way to each side."""

import re
from collections.abc import Iterator

LONGEST_NAME = 64  # RFC 5321
LONGEST_LIST = 200  # this bounds a list of authors who share a domain: {ann, bo}@example.org

_HAN = "\u3400-\u9fff"
# The letters and combining marks of the alphabets from Latin to Armenian, then Hebrew, Arabic and Vietnamese.
_LETTER = "A-Za-zÀ-ÖØ-öø-ʯ\u0370-\u0556\u0561-\u0587\u05d0-\u05ea\u0620-\u064a\u1e00-\u1fbc\ufb00-\ufb06"
_MARK = "\u0300-\u036f"
_NAME_PART = rf"[{_LETTER}{_MARK}\d._%+&'’‘ʼ´-]{{0,{LONGEST_NAME}}}[{_LETTER}\d]"

_AT = re.compile(r"@|\[at\]|\(at\)", re.IGNORECASE)
# Matched against the text read backwards from the sign.
_NAME = re.compile(
    rf"(?P<gap>\s{{0,2}})(?:\}}[\w.,\s|-]{{1,{LONGEST_LIST}}}\{{"
    # A line that ends in a hyphen or an underscore goes on in the next.
    rf"|{_NAME_PART}(?:\n(?=[_-]){_NAME_PART})?"
    # Chinese has no spaces, so only a short name that stands apart can be told from the sentence around it.
    rf"|(?<!\s)[{_HAN}]{{2,4}}(?![{_HAN}]))"
)
_PART = rf"[{_LETTER}{_MARK}\d-]{{1,63}}"
_COMMON = r"(?:com|cn|org|net|edu|gov|io)(?![a-z])"
_FILE_TYPES = "png|jpe?g|gif|svg|webp|js|css"  # logo@2x.png
_ENDING = rf"(?:xn--[a-z\d-]{{2,24}}|[{_LETTER}{_MARK}]{{2,24}}(?![{_LETTER}])|中国|中國|公司|网络|香港|台灣)"
_DOMAIN = re.compile(
    rf"(?:[{_HAN}]{{1,20}}\.|{_PART}\.)(?:{_PART}\.){{0,7}}(?!(?:{_FILE_TYPES})\b){_ENDING}", re.IGNORECASE
)
# A domain may be broken by a line wrap, spaced out, or typed with a Chinese full stop. Such a loose match is safe only
# with a common ending.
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
            # The next line joins the address only if the domain is incomplete without it.
            reached = domain.end() if domain and re.search(rf"\.{_COMMON}", domain[0]) else max(ends)
            yield "email", at.start() - name.end(), reached
