"""Finds the signs that a PDF's symbol and dingbat fonts draw in the place of letters."""

import re
from collections.abc import Mapping
from functools import lru_cache

from knowledge_pipeline.parsing.symbol_fonts import FONTS, PRIVATE_PAGE

_NAMES = {
    "symbol": r"symbol(?:mt|ps|std)?(?:[-,].*)?|standardsym.*",
    "zapfdingbats": r"(?:itc)?zapfdingbats.*|dingbats|zadb",
    "wingdings 2": r"wingdings-?2.*",
    "wingdings": r"wingdings(?:[-,]\D*)?",
    "webdings": r"webdings.*",
}
_DINGBATS = {code: chr(0x2700 + code - 0x20) for code in range(0x21, 0x7F)}  # Unicode copies this font's order


@lru_cache(maxsize=1024)
def symbols_of(font: str) -> Mapping[int, str] | None:
    """Return a table for `str.translate` if the font is a symbol font. Its name may have a subset's prefix."""
    name = font.rpartition("+")[2].replace(" ", "").lower()
    family = next((family for family, pattern in _NAMES.items() if re.fullmatch(pattern, name)), None)
    if family is None:
        return None
    signs = (_DINGBATS if family == "zapfdingbats" else {}) | FONTS[family]
    # A file that maps the Symbol font well gives signs such as × and - their true codes, which must stay.
    plain = {code: sign for code, sign in signs.items() if family != "symbol" or (code < 0x7F and code != ord("-"))}
    return plain | {PRIVATE_PAGE.start - 0x20 + code: sign for code, sign in signs.items()}
