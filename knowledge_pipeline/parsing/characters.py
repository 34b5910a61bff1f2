"""Character classes for Chinese and Japanese, and functions that normalize text for storing and comparing."""

import re
import unicodedata

# Scripts that put no space between words, with their punctuation.
UNSPACED = "\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff"
IS_UNSPACED = re.compile(f"[{UNSPACED}]")
HAN_NUMBER = "[〇零一二三四五六七八九十百千两]+"
NUMBER = rf"(?:{HAN_NUMBER}|\d+)"  # of a chapter, as in 第一百零一章 or 第101章
# The start of a numbered caption. `Table 2 shows` and `表2给出了…。` begin ordinary sentences.
_CAPTION_NUMBER = rf"\s*(?:[A-Z][-.]?)?(?:\d+(?:[-–.]\d+)*[a-z]?|[IVX]+|{HAN_NUMBER})"
_LATIN_CAPTION = rf"{_CAPTION_NUMBER}(?:\s*$|\s*[:.|–—-](?!\d)|\s+[^\sa-z])"
_HAN_CAPTION = rf"{_CAPTION_NUMBER}(?:\s*[:：]|[^。，]*$)"
TABLE_CAPTION = re.compile(rf"(?i:table|tab\.|exhibit){_LATIN_CAPTION}|Table: |[续續附图圖]?表{_HAN_CAPTION}")
FIGURE_CAPTION = re.compile(rf"(?i:figure|fig\.){_LATIN_CAPTION}|[图圖]{_HAN_CAPTION}")
_TRAILING_BYTE = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
MISREAD_UTF8 = re.compile(f"[à-ï]{_TRAILING_BYTE}{{2}}|[Â-ÅÐÑ]{_TRAILING_BYTE}")  # as Windows-1252 shows it
COLOUR_CODE = re.compile("\x1b\\[[0-9;?]*[A-Za-z]")  # or any other command to a terminal
# Postgres refuses NUL and lone surrogates. The other control characters are never text.
NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff\ufeff\ufffe\uffff]")


def letters_of(text: str) -> str:
    """Return only the letters and digits, in one case and width, so that two layouts of a text compare equal."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def normalize_text(text: str) -> str:
    """Compose accents, replace no-break spaces and drop terminal codes, so that the text matches a typed query."""
    return unicodedata.normalize("NFC", COLOUR_CODE.sub("", text)).replace("\xa0", " ").replace("\x00", "")


def storable(text: str) -> str:
    return NOT_TEXT.sub("", COLOUR_CODE.sub("", text))


def one_line(text: str) -> str:
    return " ".join(storable(text).split())
